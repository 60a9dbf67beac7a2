// Package extproc serves Envoy's external processing protocol. It translates
// between that protocol and the core, and decides nothing.
//
// If a stream ends with the status OK and without an answer, Envoy forwards the
// request, even when it is set to fail closed. So every path here either answers
// the request's headers or ends the stream with an error.
package extproc

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"seawall/filter"
	"seawall/internal/loop"
	"seawall/internal/relay"
	"seawall/internal/web"
	"seawall/internal/wire"
)

// Register adds the service to a server that uses wire.Codec.
func Register(server grpc.ServiceRegistrar, f *filter.Filter, budget *filter.HoldBudget, hits *Relay) {
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "envoy.service.ext_proc.v3.ExternalProcessor",
		Streams: []grpc.StreamDesc{{
			StreamName:    "Process",
			ServerStreams: true,
			ClientStreams: true,
			Handler: func(_ any, s grpc.ServerStream) error {
				return (&stream{grpc: s, filter: f, budget: budget, relay: hits}).process()
			},
		}},
	}, nil)
}

// A stream carries the messages about one HTTP request.
type stream struct {
	grpc     grpc.ServerStream
	filter   *filter.Filter
	budget   *filter.HoldBudget
	relay    *Relay
	exchange *filter.Exchange
	first    message
	in       wire.In
}

var errUnexpected = errors.New("a message from Envoy is malformed, incomplete or out of turn")

func (s *stream) process() (err error) {
	if err := s.grpc.RecvMsg(&s.in); err != nil {
		return status.Errorf(codes.Aborted, "no request came: %v", err)
	}
	s.exchange = s.filter.Begin(&s.first.head)
	defer s.exchange.Close()
	s.exchange.HoldWithin(s.budget)
	defer func() {
		if cause := recover(); cause != nil {
			err = s.fail(loop.Report(s.filter.Log(), cause))
		}
	}()

	s.first.decode(s.in)
	switch s.first.phase {
	case requestHeaders:
	case responseHeaders:
		// Envoy refused the request itself before it reached our filter, or it
		// is not set to send us requests. In both cases there is nothing to decide.
		return s.send(responseHeaders, filter.Decision{})
	default:
		return s.fail(errUnexpected)
	}

	d, err := s.exchange.Decide(s.grpc.Context())
	if err != nil {
		return status.FromContextError(err).Err()
	}
	if d.Reply != nil && len(d.Reply.Body) > relay.Threshold {
		if marker := s.offerToRelay(d.Reply); marker != "" {
			return s.grpc.SendMsg(encodeRelay(marker, d.Notes))
		}
	}
	if err := s.send(requestHeaders, d); err != nil {
		return err
	}
	switch {
	case d.WantBody:
		return s.takeBody()
	case d.Watch:
		return s.watch()
	case d.Follow:
		return s.follow(s.receiveAll())
	default:
		return nil
	}
}

// offerToRelay returns the marker under which the relay will send a large reply, or "" if
// the reply must go whole. Envoy holds no body for a HEAD.
func (s *stream) offerToRelay(reply *web.Response) (marker string) {
	protocol := metadata.ValueFromIncomingContext(s.grpc.Context(), relay.ProtocolKey)
	if s.first.head.Method != "GET" || !slices.Contains(protocol, "HTTP/2") && !slices.Contains(protocol, "HTTP/3") {
		return ""
	}
	return s.relay.offer(reply, strings.Clone(s.first.source))
}

// takeBody gives the exchange the request's body. Envoy holds the request until
// we answer or the stream ends, so every path sends a reply.
//
// RecvMsg cannot be interrupted. So if the body is late, another goroutine sends the refusal,
// after which Envoy ends the stream.
func (s *stream) takeBody() error {
	ctx := s.grpc.Context()
	var first sync.Once
	giveUp := func() {
		first.Do(func() { // The stream may have ended, so a failure to send is no news.
			if err := loop.Try(s.filter.Log(), func() { _ = s.send(requestBody, s.exchange.NoRequestBody(ctx)) }); err != nil {
				_ = s.fail(err)
			}
		})
	}
	late, stopAwaiting := time.AfterFunc(filter.BodyTimeout, loop.Guard(s.filter.Log(), giveUp)), s.filter.AfterStop(giveUp)
	var in wire.In
	err := s.grpc.RecvMsg(&in)
	late.Stop()
	stopAwaiting()
	inTime := false
	if first.Do(func() { inTime = true }); !inTime {
		return nil
	}
	if err != nil { // the client has gone
		gone, cancel := context.WithCancel(ctx)
		cancel()
		return s.send(requestBody, s.exchange.NoRequestBody(gone))
	}

	var m message
	switch m.decode(in); m.phase {
	case requestBody:
		return s.send(m.phase, s.exchange.RequestBody(ctx, m.chunk, m.end))
	case requestTrailers: // the request has trailers and no body
		return s.send(m.phase, s.exchange.RequestBody(ctx, nil, true))
	default:
		return s.fail(errUnexpected)
	}
}

// watch shows the exchange the response for as long as it wants to see it. The
// request has been decided by now, so Envoy can go on alone if we stop, unless the
// body is being rewritten. Envoy reports success and a client's hang-up in the
// same way, so the end of the stream says nothing about the response.
func (s *stream) watch() error {
	messages, stopped := s.receiveAll(), s.exchange.StopWatching()
	for {
		var m message
		select {
		case in, open := <-messages:
			if !open {
				return nil
			}
			m.decode(in)
		case <-stopped:
			return nil
		}

		d := filter.Decision{Watch: true}
		switch m.phase {
		case requestBody, requestTrailers:
			// Envoy may be set to send the rest of the request, which passes unchanged.
		case responseHeaders:
			d = s.exchange.ResponseHead(m.status, m.head.Header, m.end)
		case responseBody:
			d = s.exchange.ResponseBody(m.chunk, m.end)
		case responseTrailers:
			d = s.exchange.ResponseTrailers()
		default:
			return s.fail(errUnexpected)
		}
		err := s.send(m.phase, d)
		if err == nil && d.Follow {
			return s.follow(messages)
		}
		if err != nil || !d.Watch {
			return err
		}
		stopped = s.exchange.StopWatching()
		if d.Body.Rewrite {
			stopped = nil
		}
	}
}

// receiveAll receives on another goroutine, since RecvMsg cannot be interrupted.
// That goroutine ends with the stream.
func (s *stream) receiveAll() <-chan wire.In {
	messages := make(chan wire.In)
	go loop.Guard(s.filter.Log(), func() {
		defer close(messages)
		for {
			var in wire.In
			if s.grpc.RecvMsg(&in) != nil {
				return
			}
			select {
			case messages <- in:
			case <-s.grpc.Context().Done():
				return
			}
		}
	})()
	return messages
}

func (s *stream) send(p phase, d filter.Decision) error {
	return s.grpc.SendMsg(encode(p, d, d.Reason != "" && s.first.head.IsGRPC()))
}

// fail answers with a refusal and not with a gRPC error, because an Envoy that
// fails open would forward the request after an error.
func (s *stream) fail(cause error) error {
	return s.send(unknownPhase, s.exchange.Fail(s.grpc.Context(), cause))
}
