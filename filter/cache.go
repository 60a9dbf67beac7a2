package filter

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"seawall/cache"
	"seawall/internal/stranger"
	"seawall/internal/web"
)

// ambiguousRequest is the reason for skipping the cache when an origin could take the request
// for another route's. For example, the ttl of /catalog must not apply to /catalog/../account.
const ambiguousRequest cache.Reason = "ambiguous_path"

// cacheStage answers a read from the cache, or carries its response there.
type cacheStage struct {
	*call
	fill *cache.Fill // nil unless the response is shown to the cache
	// direct says that the fill's response will not be shared.
	direct bool
	// purges says that the request is a write to a cached URL.
	purges bool
}

func (s *cacheStage) applies() bool { return s.route.Cache != nil && !s.requestOnly }

// lookUp answers from the cache, waits for another request's fetch, or leads one.
func (s *cacheStage) lookUp() step {
	switch {
	case !s.applies():
		return step{}
	case s.ambiguous:
		return s.applyLookup(cache.Result{Outcome: cache.Bypass, Why: ambiguousRequest}, nil)
	}
	result, wait, err := s.services.Cache.TryLookup(s.req, s.route.Cache)
	if wait != nil {
		return step{wait: func(ctx context.Context) step { return s.applyLookup(wait(ctx)) }}
	}
	return s.applyLookup(result, err)
}

// applyLookup turns the result of a lookup into a step: a cached response, a refusal, or a
// request that goes on to the origin.
func (s *cacheStage) applyLookup(result cache.Result, err error) step {
	if err != nil {
		return s.refuseWaiter(err)
	}
	s.noteLookup(result)
	s.fill, s.direct = result.Fill, result.Direct
	switch {
	case result.Response != nil:
		return step{cached: result.Response}
	case result.Fill == nil:
		s.countNotStored(result.Why)
		s.responseHeader.Add("cache-status", result.Why.BypassStatus())
	case !result.Direct:
		s.edits.Add(result.Edits)
	}
	return step{}
}

func (c *call) noteLookup(result cache.Result) {
	c.credentialed, c.observed.cacheResult = result.Private, string(result.Outcome)
	c.services.Metrics.CacheLookups.WithLabelValues(c.route.Name, string(result.Outcome)).Inc()
}

func (s *cacheStage) refuseWaiter(err error) step {
	var why *refusal
	switch {
	case errors.Is(err, cache.ErrTooManyWaiters):
		why = &tooManyWaiters
	case errors.Is(err, cache.ErrWaitExpired):
		why = &waitExpired
	case errors.Is(err, cache.ErrOriginFailing):
		why = &originFailing
	case errors.Is(err, cache.ErrOriginBusy):
		why = &originBusy
	case errors.Is(err, cache.ErrNotCached):
		why = &notCached
	case errors.Is(err, cache.ErrStopped):
		why = &shuttingDown
	default:
		return step{err: err}
	}
	return decide(s.refuse(why, problem{}))
}

// redeemReplay reports whether the request is a background refresh that this cache has sent.
// If it is, the stage takes over its fill, and the request must be forwarded.
func (s *cacheStage) redeemReplay() bool {
	if !s.applies() {
		return false
	}
	result, ours := s.services.Cache.Redeem(s.req)
	if ours {
		s.applyLookup(result, nil)
	}
	return ours
}

// refuseStrayReplay refuses a background refresh that another replica sent, or that this one
// has given up on. Treated as a visitor's request, it would fill the cache with a response
// meant for a local address.
func (s *cacheStage) refuseStrayReplay() step {
	if s.req.Header.Has(cache.ReplayHeader) && stranger.Sent(s.req) {
		return decide(s.refuse(&notCached, problem{}))
	}
	return step{}
}

// noteWrite notes a write to a URL that is cached, whose success purges it.
func (s *cacheStage) noteWrite() {
	s.purges = !web.IsSafe(s.req.Method) && s.policy.CacheOf(s.req) != nil
}

func (s *cacheStage) mayShare() bool      { return s.fill != nil && !s.direct }
func (s *cacheStage) needsResponse() bool { return s.fill != nil || s.purges }

// responseHead returns what to do with the origin's response, or one to send in its place.
func (s *cacheStage) responseHead(status int, header web.Header, end bool) (d Decision, replacement *web.Response) {
	if s.purges && status < http.StatusBadRequest {
		s.purgeOutdated(header)
	}
	if s.fill == nil {
		return Decision{}, nil
	}
	next := s.fill.Head(status, header, end)
	s.credentialed = next.Private
	return Decision{
		Edits: next.Edits, Append: web.Header{{Name: "cache-status", Value: next.Status}},
		Watch: next.Capture, Body: BodyHandling{Buffer: next.Buffer, Rewrite: next.Rewrite},
	}, next.Replace
}

// responseBody is like responseHead, for one chunk of the body.
func (s *cacheStage) responseBody(chunk []byte, end bool) (d Decision, replacement *web.Response) {
	if s.fill == nil {
		return Decision{}, nil
	}
	next := s.fill.Body(chunk, end)
	return Decision{Watch: next.Capture, Body: BodyHandling{Rewrite: next.Rewrite, Chunk: next.Chunk, Replace: next.Sliced}}, next.Replace
}

func (s *cacheStage) responseTrailers() {
	if s.fill != nil {
		s.fill.Trailers()
	}
}

// purgeOutdated drops what a successful write has outdated: its own URL, and those
// on the same host that its response names (RFC 9111, section 4.4).
func (s *cacheStage) purgeOutdated(response web.Header) {
	outdated := []*web.Request{s.req}
	if base, err := url.ParseRequestURI(s.req.Target); err == nil {
		base.Host = s.req.Host
		for _, name := range []string{"location", "content-location"} {
			named, err := base.Parse(response.Get(name))
			if err == nil && response.Has(name) && web.Hostname(named.Host) == web.Hostname(s.req.Host) {
				outdated = append(outdated, &web.Request{Host: s.req.Host, Target: named.RequestURI()})
			}
		}
	}
	for _, req := range outdated {
		if policy := s.policy.CacheOf(req); policy != nil {
			s.services.Cache.PurgeURL(req.Host, req.Target, policy)
		}
	}
}

func (s *cacheStage) close() {
	if s.fill == nil {
		return
	}
	s.countNotStored(s.fill.Close())
	for _, header := range s.fill.SplitBy() {
		s.services.Metrics.CacheSplits.WithLabelValues(s.route.Name, header).Inc()
	}
	s.fill = nil
}

func (s *cacheStage) countNotStored(why cache.Reason) {
	if why != "" {
		s.services.Metrics.CacheNotStored.WithLabelValues(s.route.Name, string(why)).Inc()
	}
}
