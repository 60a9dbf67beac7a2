package module

import (
	"context"
	"errors"
	"time"

	"seawall/filter"
	"seawall/filter/internal/xds"
)

// requestState says what becomes of the rest of a request.
type requestState struct {
	phase requestPhase
	// held says that some of the body is in Envoy's buffer, and ended that no more will come.
	held, ended bool
	maxBody     int64
	// cancelTimers is set while the body is being collected.
	cancelTimers func()
}

// A request goes from deciding to any of the other phases, and from collecting to dropping.
// One that is passing is dropped too if we replace the origin's response.
type requestPhase int

const (
	deciding   requestPhase = iota // It is held until the stages have decided.
	collecting                     // It is held until the body that a stage wants is whole.
	passing                        // It goes to the origin.
	dropping                       // It has been answered, or is about to be.
)

func (r *requestState) stopTimers() {
	if r.cancelTimers != nil {
		r.cancelTimers()
		r.cancelTimers = nil
	}
}

// RequestHead is a stream's first event. end says that no body follows.
func (m *Module) RequestHead(host Host, end bool) (action Action) {
	s := &Stream{module: m, host: host}
	defer s.recoverAs(&action)
	if s.request.ended = end; !end {
		s.keep()
	}
	fields := host.Header(Request)
	s.head.Header = fields[:0]
	for _, f := range fields {
		xds.AddField(&s.head, f.Name, f.Value)
	}
	s.head.Client, s.head.HasBody = xds.ParseClient(host.Source()), !end
	return s.decide()
}

// decide takes the request through the stages, if the module's mode allows that.
func (s *Stream) decide() Action {
	m := s.module
	mode := m.mode.Load()
	if mode == retired || mode == sendingBack {
		s.host.EndConnection()
	}
	ctx, x := context.Background(), m.Filter.Begin(&s.head)
	s.exchange = x
	x.HoldWithin(m.Budget)
	switch {
	case mode == standingBy:
		return s.awaitServing()
	case mode == closed:
		return s.act(x.RefuseAsStopped(ctx))
	case !xds.HasMethodAndPath(&s.head):
		return s.act(x.Fail(ctx, errors.New("a request from Envoy has no method or no path")))
	case mode == sendingBack:
		return s.act(x.SendBack(ctx))
	}
	if d, decided := x.Start(ctx); decided {
		return s.act(d)
	}
	s.lend(func(x *filter.Exchange) filter.Decision {
		d, _ := x.Resume(s.ctx) // It fails only once the stream is gone, and nothing is then acted on.
		return d
	})
	return Hold
}

// act carries out the decision about a request.
func (s *Stream) act(d filter.Decision) Action {
	for _, note := range d.Notes {
		s.host.Note(note)
	}
	switch {
	case d.Reply != nil:
		s.answer(d)
		return Drop
	case d.WantBody:
		s.response.expect(d)
		s.beginCollecting()
		return Hold
	}
	s.edit(Request, d.Edits, nil)
	if s.module.Edge && d.Edits.Set.Has(filter.HeldHeader) {
		s.host.ClearRoute() // A held upload has a route of its own.
	}
	s.request.phase = passing
	switch s.response.expect(d); {
	case s.response.phase == amended && !s.response.private:
		mustBeSendable(d.Append)
		s.host.AddToResponse(d.Append)
		s.response.phase = unseen
	case s.response.phase != unseen:
		s.keep()
	}
	if d.Follow {
		s.keep()
	}
	if !d.Watch && !d.Follow {
		s.closeExchange()
	}
	return Pass
}

func (s *Stream) actOnLateDecision(d filter.Decision) {
	if s.gone || s.failed {
		s.request.phase = dropping
		if d.WantBody && s.gone {
			s.request.phase = collecting // so that it is counted as abandoned
		}
		return
	}
	if s.act(d) == Pass {
		s.host.Continue()
	}
}

// RequestBody shows the stream a piece of the request's body.
func (s *Stream) RequestBody(end bool) (action Action) {
	defer s.recoverAs(&action)
	s.request.ended = end
	if s.request.phase == collecting {
		s.collect()
	}
	switch s.request.phase {
	case passing:
		return Pass
	case dropping:
		return Drop
	default:
		s.request.held = true
		return Hold
	}
}

// RequestTrailers ends the request's body. A buffered write has no use for the trailers themselves.
func (s *Stream) RequestTrailers() Action { return s.RequestBody(true) }

// beginCollecting leaves the body in Envoy's buffer until it is whole, where Envoy's own
// bounds on memory see it.
func (s *Stream) beginCollecting() {
	s.prepareToWait()
	s.request.phase, s.request.maxBody = collecting, s.exchange.MaxBody()
	// An Envoy that has stopped reading goes on only when its buffer is under half of the limit.
	if limit := 2 * (s.request.maxBody + 1); s.host.BufferLimit() < limit {
		s.host.SetBufferLimit(limit)
	}
	if s.collect(); s.request.phase != collecting {
		return
	}
	giveUp := func() {
		defer s.module.recoverAndLog()
		s.postUnlessGone(func() {
			if s.request.phase == collecting {
				s.answer(s.exchange.NoRequestBody(s.ctx))
			}
		})
	}
	late, stopAwaiting := time.AfterFunc(filter.BodyTimeout, giveUp), s.module.Filter.AfterStop(giveUp)
	s.request.cancelTimers = func() { late.Stop(); stopAwaiting() }
}

// collect gives the exchange the body if that is whole, or too large.
func (s *Stream) collect() {
	size, ended := s.host.BodySize(Request, s.request.held), s.request.ended
	if !ended && size <= s.request.maxBody {
		return
	}
	body := s.host.AppendBody(make([]byte, 0, size), Request, s.request.held)
	s.request.phase = dropping
	s.request.stopTimers()
	if s.request.held {
		s.host.DropHeldRequest()
	}
	s.lend(func(x *filter.Exchange) filter.Decision { return x.RequestBody(s.ctx, body, ended) })
}

// abandonBody counts a request whose client has gone before its body was whole.
func (s *Stream) abandonBody() {
	if s.request.phase == collecting {
		s.hangUp()
		s.exchange.NoRequestBody(s.ctx)
	}
}
