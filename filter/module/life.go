package module

import (
	"context"
	"time"

	"seawall/internal/loop"
)

// A mode says what a Module does with a new request. It only ever goes down this list.
type mode = int32

const (
	standingBy  mode = iota // It holds the request, since another Envoy still has the lines.
	serving                 // It decides the request.
	retired                 // It decides the request, and ends the connection, so that the client moves to the next Envoy.
	sendingBack             // It ends the connection and has the client ask again, since the next Envoy has the lines.
	closed                  // It refuses the request.
)

func (m *Module) advance(to mode) {
	for from := m.mode.Load(); from < to && !m.mode.CompareAndSwap(from, to); {
		from = m.mode.Load()
	}
	m.endStandby()
}

// Serve ends the standby.
func (m *Module) Serve() { m.advance(serving) }

// Retire moves each client to the next Envoy at its next request. With sendBack, that request goes there too.
func (m *Module) Retire(sendBack bool) {
	if sendBack {
		m.advance(sendingBack)
	} else {
		m.advance(retired)
	}
}

// Close refuses every new request. It returns when those that had to wait have got their
// responses, or when ctx ends.
func (m *Module) Close(ctx context.Context) {
	m.advance(closed)
	for m.waited.Load() > 0 {
		if !loop.Sleep(ctx, 10*time.Millisecond) {
			return
		}
	}
}

// awaitServing holds a request until the standby ends. No stage has seen it.
func (s *Stream) awaitServing() Action {
	if refusal, held := s.exchange.HoldUnstarted(context.Background()); !held {
		return s.act(refusal)
	}
	s.prepareToWait()
	go func() {
		defer s.module.recoverAndLog()
		select {
		case <-s.ctx.Done():
		case <-s.module.standby.Done():
			s.postUnlessGone(func() {
				if s.closeExchange(); s.decide() == Pass {
					s.host.Continue()
				}
			})
		}
	}()
	return Hold
}

// stopAwaiting lets Close return without this stream.
func (s *Stream) stopAwaiting() {
	if s.awaited {
		s.awaited = false
		s.module.waited.Add(-1)
	}
}
