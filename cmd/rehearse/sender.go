package main

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	maxQueued   = 100_000  // requests that wait for a slot; any more go unsent
	maxBodyKept = 16 << 10 // bytes of a body, which is enough for the answer to a poll
)

// A sender makes requests, a bounded number at once.
type sender struct {
	client  *http.Client
	timeout time.Duration
	slots   chan struct{} // holds one value for each request in flight
	queued  atomic.Int64
}

// An exchange is what became of one request.
type exchange struct {
	outcome
	due, ended time.Time
	lag        time.Duration // how late the harness began to send it
	queued     bool          // whether it then had to wait for a slot
	read       bool          // whether its method is one that a cache answers
	status     int           // 0 if no whole answer came
	header     http.Header
	body       []byte
}

// latency counts from when the request was due, and not from when it was sent.
func (x *exchange) latency() time.Duration { return x.ended.Sub(x.due) }

// newTransport sends to the named host and no other, so it knows no proxy. It
// speaks HTTP/1.1, since HTTP/2 would put the whole crowd on one connection,
// and so on one worker of one Envoy.
func newTransport(o *options, t *target) *http.Transport {
	return &http.Transport{
		DialContext:         (&net.Dialer{Timeout: o.timeout}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: t.roots},
		TLSHandshakeTimeout: o.timeout,
		MaxConnsPerHost:     o.inFlight,
		MaxIdleConnsPerHost: o.inFlight,
		DisableCompression:  true,
	}
}

func newSender(o *options, transport http.RoundTripper) *sender {
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &sender{
		client:  &http.Client{Transport: transport, CheckRedirect: noRedirects},
		timeout: o.timeout,
		slots:   make(chan struct{}, o.inFlight),
	}
}

func (s *sender) inFlight() int { return len(s.slots) }

// send makes a request that is due. It returns nil if ctx cut the request
// short, since that says nothing about the target.
func (s *sender) send(ctx context.Context, due time.Time, req *http.Request) *exchange {
	return s.sendExpecting(ctx, due, req, expectation{})
}

// sendExpecting is send for the user's own request.
func (s *sender) sendExpecting(ctx context.Context, due time.Time, req *http.Request, expected expectation) *exchange {
	x := &exchange{due: due, lag: time.Since(due), read: req.Method == http.MethodGet || req.Method == http.MethodHead}
	timed, cancel := context.WithDeadline(ctx, due.Add(s.timeout))
	defer cancel()
	x.outcome = s.attempt(req.WithContext(timed), x, expected)
	x.ended = time.Now()
	if ctx.Err() != nil {
		return nil
	}
	return x
}

func (s *sender) attempt(req *http.Request, x *exchange, expected expectation) outcome {
	if x.lag >= s.timeout {
		return outcome{unsent, tooLate}
	}
	select {
	case s.slots <- struct{}{}:
	default:
		x.queued = true
		if !s.awaitSlot(req.Context()) {
			return outcome{unsent, noSlot}
		}
	}
	defer func() { <-s.slots }()

	resp, err := s.client.Do(req)
	if err != nil {
		return outcomeOfError(err)
	}
	defer resp.Body.Close()
	text := &finder{text: []byte(expected.text)}
	body := io.TeeReader(resp.Body, text)
	x.body, err = io.ReadAll(io.LimitReader(body, maxBodyKept))
	if err == nil {
		_, err = io.Copy(io.Discard, body)
	}
	if err != nil {
		return outcomeOfError(err)
	}
	x.status, x.header = resp.StatusCode, resp.Header
	x.outcome = outcomeOf(resp.StatusCode, resp.Header)
	return expected.apply(req, x, text.found)
}

func (s *sender) awaitSlot(ctx context.Context) bool {
	defer s.queued.Add(-1)
	if s.queued.Add(1) > maxQueued {
		return false
	}
	select {
	case s.slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}
