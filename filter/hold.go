package filter

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"

	"seawall/cache"
	"seawall/internal/web"
	"seawall/scaling"
)

// heldHeader marks a request that waited for a pod. Envoy tries such a request
// again if it cannot connect.
const heldHeader = "seawall-held"

var errLostCheck = errors.New("the request did not pass through this sidecar")

// awaitPods holds a request while its workload has no pod. If it is settled
// without reaching one, done is set.
func (x *Exchange) awaitPods(ctx context.Context, disputed bool) (d Decision, done bool, err error) {
	w := x.route.workload
	if !x.answersForLoad() || !w.Cold() {
		return Decision{}, false, nil
	}
	if x.route.cache != nil && !disputed {
		if result, _ := x.filter.cache.Peek(ctx, x.req, x.route.cache); result.Response != nil {
			if result.Outcome == cache.Stale {
				x.countForPods() // it would have led a refresh
				w.Offer(x.proxyCheck())
			}
			return x.follow(result), true, nil
		}
	}

	x.countForPods()
	switch err := w.Hold(ctx, x.proxyCheck()); {
	case err == nil:
		x.edits.Set.Add(heldHeader, "1")
		return Decision{}, false, nil
	case errors.Is(err, scaling.ErrTooManyHeld):
		return x.refuse(&tooManyHeld, problem{RetryAfter: coldRetry}), true, nil
	case errors.Is(err, scaling.ErrNoPod):
		return x.refuse(&noPod, problem{RetryAfter: coldRetry}), true, nil
	case errors.Is(err, scaling.ErrStopped):
		return x.refuse(&shuttingDown, problem{}), true, nil
	default:
		return Decision{}, true, err
	}
}

// coldRetry is the Retry-After, in seconds, of a request that found no pod.
const coldRetry = 5

// answersForLoad reports whether this call counts and holds the request. If Envoy
// calls through both protocols, only one does, and on a cached route the later.
func (x *Exchange) answersForLoad() bool {
	switch {
	case x.route == nil || x.route.workload == nil:
		return false
	case x.route.cache != nil:
		return !x.blind
	}
	return !x.req.Charged
}

// countForPods counts the request, once, as load on its route's workload.
func (x *Exchange) countForPods() {
	if x.answersForLoad() && !x.counted {
		x.counted = true
		x.route.workload.Count()
	}
}

// proxyCheck returns a way to ask Envoy whether it has a pod for this request, or
// nil. It sends an OPTIONS for the same path, which Envoy answers with 503 until
// it has.
func (x *Exchange) proxyCheck() scaling.Check {
	replayer, checks := x.policy.replayer, &x.filter.checks
	if replayer == nil {
		return nil
	}
	host, path := strings.Clone(x.req.Host), strings.Clone(x.req.Path())
	return func(ctx context.Context) (bool, error) {
		marker := rand.Text()
		checks.Store(marker, host+path)
		status, err := replayer.exchange(ctx, &web.Request{
			Method: http.MethodOptions, Host: host, Target: path, Header: web.Header{{Name: cache.ReplayHeader, Value: marker}},
		})
		if _, unused := checks.LoadAndDelete(marker); err == nil && unused {
			err = errLostCheck
		}
		return err == nil && (status < http.StatusBadGateway || status > http.StatusGatewayTimeout), err
	}
}

// isOwnCheck reports, once, that the request is one that proxyCheck has sent.
func (x *Exchange) isOwnCheck() bool {
	return x.req.Method == http.MethodOptions && x.filter.checks.CompareAndDelete(x.req.Header.Get(cache.ReplayHeader), x.req.Host+x.req.Target)
}
