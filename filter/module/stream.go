package module

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"sync"

	"seawall/filter"
	"seawall/internal/web"
)

// A Stream is one request and its response. Only Envoy's worker calls its exported methods.
type Stream struct {
	module *Module
	host   Host
	head   web.Request
	// exchange is nil while a goroutine has it, and once it has been closed.
	exchange *filter.Exchange
	kept     bool
	awaited  bool // it is counted in Module.waited
	failed   bool // It has been refused after a panic, so nothing that was under way may go on.

	request  requestState
	response responseState

	// hangUp ends the context of the stream's goroutines. It is nil until the stream has had to wait.
	hangUp context.CancelFunc
	ctx    context.Context
	// caughtUp is signalled when the client can take more of a paced reply.
	caughtUp chan struct{}

	mu     sync.Mutex // guards posted, and writes to gone
	posted []func()
	gone   bool // Envoy has destroyed the stream
}

// keep asks for the stream's later events. Most hits and refusals need none.
func (s *Stream) keep() {
	if !s.kept {
		s.kept = true
		s.module.streams.Add(1)
		s.host.Keep(s)
	}
}

// prepareToWait must come before anything is posted.
func (s *Stream) prepareToWait() {
	if s.hangUp == nil {
		s.keep()
		s.host.AllowWake()
		s.ctx, s.hangUp = context.WithCancel(context.Background())
		s.awaited = true
		s.module.waited.Add(1)
	}
}

// lend gives the exchange to a goroutine, for work that blocks, and then acts on its decision.
func (s *Stream) lend(work func(*filter.Exchange) filter.Decision) {
	s.prepareToWait()
	x := s.exchange
	s.exchange = nil
	go func() {
		var d filter.Decision
		defer func() {
			if cause := recover(); cause != nil {
				d = s.module.refusePanic(x, cause)
			}
			if !s.post(func() { s.exchange = x; s.actOnLateDecision(d) }) {
				s.module.close(x)
			}
		}()
		d = work(x)
	}()
}

// post has the worker call f, even if the stream is destroyed first. It reports false, and does
// nothing, if that has happened already.
func (s *Stream) post(f func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.gone {
		return false
	}
	s.posted = append(s.posted, f)
	s.host.Wake()
	return true
}

// postUnlessGone is post for an f that needs the host.
func (s *Stream) postUnlessGone(f func()) {
	s.post(func() {
		if !s.gone && !s.failed {
			f()
		}
	})
}

// Woken runs what has been posted.
func (s *Stream) Woken() {
	s.mu.Lock()
	posted := s.posted
	s.posted = nil
	s.mu.Unlock()
	for _, f := range posted {
		s.run(f)
	}
}

func (s *Stream) run(f func()) {
	defer s.recoverAs(new(Action))
	f()
}

// Destroy is a stream's last event, and the only sign that its client has hung up.
func (s *Stream) Destroy() {
	s.mu.Lock()
	s.gone = true
	s.mu.Unlock()
	s.Woken() // A goroutine may just have given the exchange back.
	s.request.stopTimers()
	s.run(s.abandonBody)
	s.closeExchange()
	if s.hangUp != nil {
		s.hangUp()
		s.stopAwaiting()
	}
	s.module.streams.Add(-1)
}

func (s *Stream) closeExchange() {
	if x := s.exchange; x != nil {
		s.exchange = nil
		s.module.close(x)
	}
}

func (m *Module) close(x *filter.Exchange) {
	defer m.recoverAndLog()
	x.Close()
}

// recoverAs is deferred by each event. A panic would end Envoy, so it ends the one request instead.
func (s *Stream) recoverAs(action *Action) {
	cause := recover()
	if cause == nil {
		return
	}
	*action, s.failed = Drop, true
	defer s.module.recoverAndLog()
	d := s.module.refusePanic(s.exchange, cause)
	s.finish()
	if !s.gone {
		s.host.Reply(d.Reply, "seawall_internal_error")
	}
}

// refusePanic logs a panic, and returns the request's refusal. x may be nil.
func (m *Module) refusePanic(x *filter.Exchange, cause any) (d filter.Decision) {
	// This is the answer if the core cannot make a better one.
	d.Reply = &web.Response{Status: http.StatusServiceUnavailable, Header: web.Header{
		{Name: "seawall-reason", Value: "internal_error"}, {Name: "cache-control", Value: "no-store"},
	}}
	err := fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
	if x == nil {
		m.Log.Error("cannot go on with a request", "error", err)
		return d
	}
	defer m.recoverAndLog()
	return x.Fail(context.Background(), err)
}

func (m *Module) recoverAndLog() {
	if cause := recover(); cause != nil {
		m.Log.Error("cannot go on with a request", "error", fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
	}
}
