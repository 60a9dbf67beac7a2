package filter

import (
	"context"
	"log/slog"
	"time"

	"seawall/internal/page"
	"seawall/internal/web"

	"seawall/internal/stranger"
)

// An Exchange is one request and its response. One goroutine at a time calls its methods.
type Exchange struct {
	call

	next stage                      // the one to run next
	wait func(context.Context) step // the rest of the last stage, if that has to wait

	budget *HoldBudget // nil if nothing bounds the held requests
	charge holdCharge

	// The stages that keep some state. Each can reach the call, and no other stage.
	room    roomStage
	session sessionStage
	app     appStage
	buffer  bufferStage
	hold    holdStage
	cache   cacheStage
	doctor  doctorStage
}

type stage int

// The stages, in their order.
const (
	stageGiveWay stage = iota
	stageEndpoints
	stageRoute
	stageReplay
	stageEarlyLimit
	stageAdmit
	stageLimit
	stageTurnAway
	stageBuffer
	stageHold
	stageCache
	stageForward
)

// runStage is the path of a request. No stage blocks: one that has to wait says so in its step.
func (x *Exchange) runStage(s stage, now time.Time) step {
	visitor := &x.room.admission
	switch s {
	case stageGiveWay:
		return x.giveWay(now)

	case stageEndpoints:
		return x.answerOwnRequest(now)

	case stageRoute:
		x.app.readRequest()
		if refused := x.matchRoute(); refused.decision != nil {
			return refused
		}
		x.cache.noteWrite()
		if x.route == nil {
			return decide(x.forward())
		}

	case stageReplay:
		// The cache's own requests pass every room and limit.
		if x.cache.redeemReplay() {
			d := x.forward()
			d.Edits = stranger.Disguise(x.req, d.Edits)
			return decide(d)
		}
		return x.cache.refuseStrayReplay()

	case stageEarlyLimit:
		return x.refuseEarly(now)

	case stageAdmit:
		return x.room.admit(now)

	case stageLimit:
		// A request that is turned away is still charged to the limits by address. One that is
		// redirected to take a free seat is charged when it comes back with its ticket.
		if !visitor.seatOffered {
			return limitStage{&x.call, visitor}.charge(now)
		}

	case stageTurnAway:
		if visitor.refusal != nil {
			return x.room.lineResponder().turnAway()
		}
		x.session.prepareEnd(now, visitor)

	case stageBuffer:
		return x.buffer.begin(now, visitor) // a buffered write needs no pod

	case stageHold:
		return x.hold.awaitPod()

	case stageCache:
		return x.cache.lookUp()

	case stageForward:
		return decide(x.forward())
	}
	return step{}
}

// Start runs the stages for as long as none has to wait, and never blocks. If it has
// not decided the request, the caller must call Resume.
func (x *Exchange) Start(ctx context.Context) (d Decision, decided bool) {
	s := x.advance(step{})
	if s.wait != nil {
		x.wait = s.wait
		return Decision{}, false
	}

	return x.conclude(ctx, s), true
}

// Resume goes on from the stage at which Start stopped, and waits as often as it must.
// It fails only when ctx ends, and the request must then not be forwarded.
func (x *Exchange) Resume(ctx context.Context) (Decision, error) {
	s, began := step{wait: x.wait}, time.Now()
	for s.wait != nil {
		s = x.advance(s.wait(ctx))
	}
	x.observed.held = time.Since(began)
	if s.err != nil && ctx.Err() != nil {
		x.record(ctx, Decision{}, s.err)
		return Decision{}, s.err
	}
	return x.conclude(ctx, s), nil
}

// Decide is Start, and then Resume if that is needed.
func (x *Exchange) Decide(ctx context.Context) (Decision, error) {
	if d, decided := x.Start(ctx); decided {
		return d, nil
	}
	return x.Resume(ctx)
}

// advance runs the next stages, until one of them decides the request or has to wait.
func (x *Exchange) advance(s step) step {
	for now := time.Now(); s.passes(); x.next++ {
		s = x.runStage(x.next, now)
	}
	if x.budget != nil && s.holds() {
		return x.chargeHold(s)
	}
	return s
}

// conclude turns the request's final step into its Decision, and records that.
func (x *Exchange) conclude(ctx context.Context, s step) Decision {
	var d Decision
	switch {
	case s.err != nil:
		return x.Fail(ctx, s.err)
	case s.cached != nil:
		d = x.replyFromCache(s.cached)
	default:
		d = *s.decision
	}
	d.Notes = x.notes()
	if !d.WantBody {
		x.record(ctx, d, nil)
	}
	return d
}

// Fail returns the refusal for an exchange that cannot be decided.
func (x *Exchange) Fail(ctx context.Context, cause error) Decision {
	x.services.Log.ErrorContext(ctx, "cannot decide a request", "route", x.route.Label(), "reason", internalError.reason, "error", cause)
	why := internalError
	if !web.IsSafe(x.req.Method) {
		why.topic = page.InDoubt // the failure may have come after the form was forwarded
	}
	d := x.refuse(&why, problem{})
	x.record(ctx, d, nil)
	return d
}

// Close releases whatever the exchange holds. It may be called more than once.
func (x *Exchange) Close() {
	x.cache.close()
	x.buffer.close()
	x.hold.close()
	x.session.stopAwaiting()
	x.budget.release(&x.charge)
}

// record counts a request that has been decided. abandoned is set if its client has gone.
func (x *Exchange) record(ctx context.Context, d Decision, abandoned error) {
	metrics, log, route := x.services.Metrics, x.services.Log, x.route.Label()
	outcome := "forwarded"
	switch {
	case abandoned != nil:
		outcome = "abandoned"
	case d.Reason != "":
		outcome = "refused"
		metrics.Refusals.WithLabelValues(route, d.Reason).Inc()
	case d.Reply != nil:
		outcome = "answered"
	default:
		x.hold.countAsLoad()
	}
	if len(x.policy.Edges) > 0 && !x.req.Charged && !x.isPulse() {
		for _, edge := range x.policy.Edges {
			edge.Count()
		}
	}
	metrics.Requests.WithLabelValues(route, outcome).Inc()
	if log.Enabled(ctx, slog.LevelDebug) {
		// The query is left out, since it may hold a secret.
		log.DebugContext(ctx, "request", "method", x.req.Method, "host", x.req.Host, "path", x.req.Path(),
			"client", x.req.Client, "route", route, "outcome", outcome, "reason", d.Reason)
	}
}
