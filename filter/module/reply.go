package module

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"seawall/filter"
	"seawall/filter/internal/pace"
	"seawall/filter/internal/xds"
	"seawall/internal/loop"
	"seawall/internal/relay"
	"seawall/internal/web"
)

// answer replies to a request that has not been forwarded.
func (s *Stream) answer(d filter.Decision) {
	if r := &s.response; r.phase == amended {
		d.Reply.Header = append(d.Reply.Header, r.appended...)
		if r.private {
			d.Reply.Header = web.OverwriteCDNControls(d.Reply.Header).Apply(d.Reply.Header)
		}
	}
	switch {
	case s.pace(d.Reply):
	case d.Reason == "" && d.Reply.Header.Has("cache-status"):
		s.sendCopy(d.Reply)
	default:
		s.reply(d)
	}
}

// sendCopy sends a stored response as it is. That has the headers which an operator's route adds
// already, and Reply would have Envoy add them again. It also costs less.
func (s *Stream) sendCopy(resp *web.Response) {
	mustBeSendable(resp.Header)
	s.finish()
	body := resp.Body
	if s.head.Method == "HEAD" {
		body = nil
	}
	s.host.Send(resp.Status, withLength(resp), body, true)
}

// withLength returns a response's header, with the Content-Length that Reply would have given it.
func withLength(resp *web.Response) web.Header {
	header := resp.Header
	if header.Has("content-length") {
		header = without(header, "content-length")
	}
	if resp.Status != http.StatusNoContent && resp.Status != http.StatusNotModified {
		header.Add("content-length", strconv.Itoa(len(resp.Body)))
	}
	return header
}

// reply sends a whole response of our own.
func (s *Stream) reply(d filter.Decision) {
	mustBeSendable(d.Reply.Header)
	s.finish()
	if d.Reason != "" && s.head.IsGRPC() {
		s.host.Send(http.StatusOK, grpcRefusal(d), nil, true) // Reply has no way to name a gRPC status.
	} else {
		s.host.Reply(d.Reply, xds.ReplyDetails(d.Reason))
	}
}

// finish comes before a reply is sent, since Envoy may show that to the stream.
func (s *Stream) finish() {
	s.request.phase, s.response.phase = dropping, unseen
	s.request.stopTimers()
	s.closeExchange()
}

func grpcRefusal(d filter.Decision) web.Header {
	return append(web.Header{
		{Name: "content-type", Value: "application/grpc"},
		{Name: "grpc-status", Value: strconv.Itoa(int(xds.GRPCCode(d.Reply.Status)))},
		{Name: "grpc-message", Value: d.Reason},
	}, without(d.Reply.Header, "content-type")...)
}

func without(header web.Header, name string) web.Header {
	return slices.DeleteFunc(slices.Clone(header), func(f web.Field) bool { return f.Name == name })
}

// mustBeSendable is the last defence against a field that would split a message, which only a
// bug of ours can make. Envoy checks what a sidecar sends, but trusts a module.
func mustBeSendable(header web.Header) {
	for _, f := range header {
		if splits(f.Name) || splits(f.Value) {
			panic(fmt.Sprintf("the field %q holds a line break or a NUL", f.Name))
		}
	}
}

// splits costs a tenth of strings.ContainsAny.
func splits(text string) bool {
	return strings.IndexByte(text, '\n') >= 0 || strings.IndexByte(text, '\r') >= 0 || strings.IndexByte(text, 0) >= 0
}

// pace begins to send a large response at its client's pace, or reports false if it is to go
// whole. A client that speaks HTTP/1 has one request open at a time, and Envoy holds no body for a HEAD.
func (s *Stream) pace(resp *web.Response) bool {
	if len(resp.Body) <= relay.Threshold || s.head.Method != "GET" || strings.HasPrefix(s.host.Protocol(), "HTTP/1") {
		return false
	}
	mustBeSendable(resp.Header)
	s.prepareToWait()
	s.host.SetBufferLimit(relay.Threshold) // Envoy reports the client as backed up beyond this.
	reply := s.module.pacer.Admit(resp, s.host.Source())
	if reply == nil {
		return false
	}
	go func() {
		defer s.module.recoverAndLog()
		defer reply.Release()
		if reply.Send(s.ctx, s.sendPiece) != nil {
			s.postUnlessGone(s.host.Reset)
		}
	}()
	s.finish()
	s.host.Send(resp.Status, withLength(resp), nil, false)
	return true
}

// sendPiece runs on a goroutine, and returns when the client can take another piece.
func (s *Stream) sendPiece(piece []byte, last bool) error {
	taken := make(chan struct{}, 1)
	s.postUnlessGone(func() {
		s.caughtUp = taken
		if s.host.SendBody(piece, last); last || s.gone || !s.host.BackedUp() {
			s.CaughtUp()
		}
	})
	ctx, cancel := context.WithTimeout(s.ctx, pace.Stall)
	defer cancel()
	select {
	case <-taken:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// CaughtUp tells the stream that its client is no longer backed up.
func (s *Stream) CaughtUp() { loop.Wake(s.caughtUp) }
