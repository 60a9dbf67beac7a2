package filter

import (
	"context"
	"errors"

	"seawall/internal/probe"
	"seawall/internal/web"
)

// A request is held for as long as the sidecar keeps it without being able to act: while a stage
// waits, while its body is on the way, and while its response is watched. Every such request is
// charged to the HoldBudget here, whichever stage holds it.

// HoldWithin makes the exchange count against a budget whenever it is held. Call it before Start.
func (x *Exchange) HoldWithin(budget *HoldBudget) { x.budget = budget }

// HoldUnstarted charges a request that has to wait before any stage may see it. If the budget has no
// room, it returns the refusal. Such an exchange is then closed, and never started.
func (x *Exchange) HoldUnstarted(ctx context.Context) (refusal Decision, held bool) {
	if x.budget.take(&x.charge, heldForRedis, headSize(x.req), x.policy.File) {
		return Decision{}, true
	}
	return x.conclude(ctx, decide(x.refuse(&tooManyWaiters, problem{}))), false
}

// holds reports whether the request is held after a step.
func (s step) holds() bool {
	return s.wait != nil || s.decision != nil && (s.decision.Watch || s.decision.WantBody)
}

// chargeHold returns the step of the last stage if the budget has room for the request,
// and otherwise one that ends the request without delay.
func (x *Exchange) chargeHold(s step) step {
	last, why := x.next-1, &tooManyWaiters
	var kind holdKind
	switch {
	case last == stageGiveWay:
		kind, why = heldForCPU, &overloaded
	case last == stageEarlyLimit, last == stageLimit:
		return s // The check is on its way to Redis, and ends within redis.timeout.
	case last == stageEndpoints && x.isProbe():
		return s // The doctor has proved who it is, and holds many requests on purpose.
	case last == stageCache, x.cache.fill != nil:
		kind = heldForFetch
	case last == stageHold:
		kind, why = heldForPod, &tooManyHeld
	case last == stageBuffer:
		kind, why = heldForWrite, &bufferFull
	case s.wait != nil:
		kind = heldForRedis
	default:
		kind = heldForResponse
	}
	switch {
	case x.budget.take(&x.charge, kind, headSize(x.req), x.policy.File):
		return s
	case last == stageCache, last == stageHold:
		return step{wait: func(ctx context.Context) step { return x.cutShort(ctx, s, why) }}
	case last == stageGiveWay:
		return decide(x.refuse(why, problem{RetryAfter: overloadedRetry}))
	case last == stageBuffer:
		return decide(x.refuse(why, problem{Outcome: "not_stored"}))
	}
	return decide(x.refuse(why, problem{}))
}

// cutShort runs a wait that has no time at all. It must still run, since the request may be
// in a queue already, and since a stale copy may answer it.
func (x *Exchange) cutShort(ctx context.Context, s step, why *refusal) step {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	if s = s.wait(ctx); errors.Is(s.err, context.Canceled) {
		return decide(x.refuse(why, problem{}))
	}
	return s
}

func (x *Exchange) isProbe() bool {
	path, ours := ownPath(x.req)
	return ours && path == probe.Path
}

// headSize returns about how much memory a request's head takes.
func headSize(req *web.Request) int64 {
	const fieldOverhead = 40
	size := len(req.Host) + len(req.Target)
	for _, f := range req.Header {
		size += fieldOverhead + len(f.Name) + len(f.Value)
	}
	return int64(size)
}
