package filter

import (
	"context"
	"errors"

	"seawall/cache"
	"seawall/internal/web"
	"seawall/scaling"
)

const (
	// HeldHeader marks a request that waited for a pod. Envoy tries such a request
	// again if it cannot connect.
	HeldHeader = "seawall-held"
	// noPodRetry is the Retry-After, in seconds, of a request that found no pod.
	noPodRetry = 5
	// smallWrite is the greatest body that is not taken for an upload, which may last.
	smallWrite = 1 << 20
)

// holdStage counts a request as load on its workload, holds it while that has no pod, and
// follows it while a pod works on it.
type holdStage struct {
	*call
	counted bool
	landed  func() // ends the request's flight; nil unless it is followed
}

// applies reports whether this call counts and holds the request. If Envoy calls through
// both protocols, ext_proc does so for cached routes, and ext_authz for the rest.
func (s *holdStage) applies() bool {
	switch {
	case s.route == nil || s.route.Workload == nil:
		return false
	case s.route.Cache != nil:
		return !s.requestOnly
	}
	return !s.req.Charged
}

func (s *holdStage) awaitPod() step {
	if !s.applies() || !s.route.Workload.Cold() {
		return step{}
	}
	return step{wait: s.hold}
}

// hold answers from the cache if it can, and otherwise waits for a pod.
func (s *holdStage) hold(ctx context.Context) step {
	workload := s.route.Workload
	if s.route.Cache != nil && !s.ambiguous {
		if result, _ := s.services.Cache.Peek(ctx, s.req, s.route.Cache); result.Response != nil {
			if result.Outcome == cache.Stale {
				s.countAsLoad() // with a pod, it would have started a refresh
				workload.Offer(s.services.PodCheck(s.req))
			}
			s.noteLookup(result)
			return step{cached: result.Response}
		}
	}

	s.countAsLoad()
	switch err := workload.Hold(ctx, s.services.PodCheck(s.req)); {
	case err == nil:
		s.edits.Set.Add(HeldHeader, "1")
		return step{}
	case errors.Is(err, scaling.ErrTooManyHeld):
		return decide(s.refuse(&tooManyHeld, problem{RetryAfter: noPodRetry}))
	case errors.Is(err, scaling.ErrNoPod):
		return decide(s.refuse(&noPod, problem{RetryAfter: noPodRetry}))
	case errors.Is(err, scaling.ErrStopped):
		return decide(s.refuse(&shuttingDown, problem{}))
	default:
		return step{err: err}
	}
}

// countAsLoad counts the request, once, for its route's workload.
func (s *holdStage) countAsLoad() {
	if s.applies() && !s.counted {
		s.counted = true
		s.route.Workload.Count()
	}
}

// follow counts a request that is being forwarded as in flight, if its workload wants that.
func (s *holdStage) follow() {
	if s.route == nil || s.route.Workload == nil || s.requestOnly {
		return
	}
	s.landed = s.route.Workload.Follow(requestKind(s.req))
}

func requestKind(req *web.Request) scaling.RequestKind {
	switch {
	case req.IsStream():
		return scaling.Stream
	case web.IsSafe(req.Method), req.IsGRPC(), req.ContentLength() > smallWrite:
		return scaling.Plain
	}
	return scaling.SmallWrite
}

func (s *holdStage) isFollowed() bool { return s.landed != nil }

func (s *holdStage) close() {
	if s.landed != nil {
		s.landed()
		s.landed = nil
	}
}
