package filter

import (
	"context"
	"errors"

	"seawall/cache"
	"seawall/internal/web"
)

// disputedPath is the reason that a path is not looked up when another reading
// of it leaves the route. The route's ttl must not reach /catalog/../account.
const disputedPath cache.Reason = "ambiguous_path"

// consultCache answers from the cache, waits for a fill, or leads one.
func (x *Exchange) consultCache(ctx context.Context, disputed bool) (Decision, error) {
	result := cache.Result{Outcome: cache.Bypass, Why: disputedPath}
	if !disputed {
		var err error
		if result, err = x.filter.cache.Lookup(ctx, x.req, x.route.cache); err != nil {
			return x.refuseWaiter(err)
		}
	}
	x.fill = result.Fill
	x.filter.metrics.CacheLookups.WithLabelValues(x.route.Name, string(result.Outcome)).Inc()

	switch {
	case result.Response != nil:
		return x.replyFromCache(result.Response), nil
	case result.Fill != nil:
		// The response may be shared, so the origin is not told who asked. Our
		// own fields wait for the response too, or they would be captured.
		x.edits.Remove = append(x.edits.Remove, result.Edits.Remove...)
		x.edits.Set = append(x.edits.Set, result.Edits.Set...)
		return Decision{Edits: x.edits, Watch: true}, nil
	default:
		x.notStored(result.Why)
		x.extra.Add("cache-status", result.Why.BypassStatus())
		return x.forward(), nil
	}
}

func (x *Exchange) replyFromCache(resp *web.Response) Decision {
	resp.Header = append(resp.Header, x.additions()...)
	return Decision{Reply: resp}
}

func (x *Exchange) refuseWaiter(err error) (Decision, error) {
	switch {
	case errors.Is(err, cache.ErrTooManyWaiters):
		return x.refuse(&tooManyWaiters, problem{}), nil
	case errors.Is(err, cache.ErrWaitExpired):
		return x.refuse(&waitExpired, problem{}), nil
	case errors.Is(err, cache.ErrOriginFailing):
		return x.refuse(&originFailing, problem{}), nil
	case errors.Is(err, cache.ErrStopped):
		return x.refuse(&shuttingDown, problem{}), nil
	}
	return Decision{}, err
}

func (x *Exchange) notStored(why cache.Reason) {
	if why != "" {
		x.filter.metrics.CacheNotStored.WithLabelValues(x.route.Name, string(why)).Inc()
	}
}

// isSafe follows RFC 9110, section 9.2.1. An unknown method is not safe.
func isSafe(method string) bool {
	return method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "TRACE" || method == "QUERY"
}
