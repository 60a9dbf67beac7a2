package module

import (
	"strconv"

	"seawall/filter"
	"seawall/internal/web"
)

// responseState says what becomes of the origin's response.
type responseState struct {
	phase responsePhase
	// appended and private are what the request's decision asks of a response that is not watched.
	appended web.Header
	private  bool
	// rewriting says that the body must not pass unseen, even if the process is stopping.
	rewriting bool
	held      bool // some of the body is in Envoy's buffer
}

// A response begins in one of the first three phases, and goes down the list from awaited. Every
// phase can go back to unseen, and buffering to streaming.
type responsePhase int

const (
	unseen    responsePhase = iota // It passes as it is.
	amended                        // Its head gains some fields.
	awaited                        // The exchange is to see its head.
	streaming                      // The exchange sees each piece of its body.
	buffering                      // The exchange is to see its body whole, while the client gets nothing.
)

func (r *responseState) expect(d filter.Decision) {
	r.appended, r.private = d.Append, d.Privacy != filter.Shareable
	switch {
	case d.Watch:
		r.phase = awaited
	case len(r.appended) > 0:
		r.phase = amended
	}
}

// ResponseHead shows the stream the head of the origin's response, or of Envoy's own error.
// end says that no body follows.
func (s *Stream) ResponseHead(end bool) (action Action) {
	defer s.recoverAs(&action)
	if s.awaited && s.head.IsStream() {
		s.stopAwaiting() // This is its answer.
	}
	switch {
	case s.response.phase == amended:
		s.amend()
	case s.isWatching():
		status, header := splitStatus(s.host.Header(Response))
		d := s.exchange.ResponseHead(status, header, end)
		if d.Reply == nil {
			s.edit(Response, d.Edits, d.Append)
		}
		return s.actOnResponse(d, end)
	}
	return Pass
}

// splitStatus takes the status out of a response's fields. One that cannot be read is 0, which is never cached.
func splitStatus(fields web.Header) (status int, header web.Header) {
	header = fields[:0]
	for _, f := range fields {
		if f.Name == ":status" {
			status, _ = strconv.Atoi(f.Value)
		} else {
			header = append(header, f)
		}
	}
	return status, header
}

// amend does what the sidecar leaves to Envoy's route.
func (s *Stream) amend() {
	var edits web.Edits
	if s.response.private {
		edits = web.OverwriteCDNControls(s.host.Header(Response))
	}
	s.response.phase = unseen
	s.edit(Response, edits, s.response.appended)
}

// isWatching reports whether the exchange is still to be shown the response.
func (s *Stream) isWatching() bool {
	if s.response.phase < awaited {
		return false
	}
	select {
	case <-s.exchange.StopWatching():
		if !s.response.rewriting && s.response.phase != buffering {
			s.response.phase = unseen
			s.closeExchange()
			return false
		}
	default:
	}
	return true
}

// actOnResponse carries out the decision about a part of the response, apart from its edits.
func (s *Stream) actOnResponse(d filter.Decision, end bool) Action {
	s.response.rewriting = d.Body.Rewrite
	switch {
	case d.Reply != nil:
		s.reply(d)
		return Drop
	case d.Watch && d.Body.Buffer && !end:
		s.response.phase = buffering
		return Hold
	case d.Watch:
		s.response.phase = streaming
	default:
		s.response.phase = unseen
		if !d.Follow {
			s.closeExchange()
		}
	}
	return Pass
}

// ResponseBody shows the stream a piece of the response's body.
func (s *Stream) ResponseBody(end bool) (action Action) {
	defer s.recoverAs(&action)
	if !s.isWatching() {
		return Pass
	}
	if s.response.phase == buffering && !end && s.host.BodySize(Response, s.response.held) <= s.host.BufferLimit() {
		s.response.held = true
		return Hold
	}
	return s.showBody(end)
}

func (s *Stream) showBody(end bool) Action {
	piece := s.module.pieces.Get().(*[]byte)
	defer s.module.pieces.Put(piece)
	*piece, s.response.held = s.host.AppendBody((*piece)[:0], Response, s.response.held), false
	d := s.exchange.ResponseBody(*piece, end)
	if d.Body.Replace {
		s.host.ReplacePiece(d.Body.Chunk)
	}
	return s.actOnResponse(d, end)
}

// ResponseTrailers tells the stream that the response ends in trailers.
func (s *Stream) ResponseTrailers() (action Action) {
	defer s.recoverAs(&action)
	if s.response.phase == buffering && s.showBody(false) == Drop {
		return Drop
	}
	if !s.isWatching() {
		return Pass
	}
	return s.actOnResponse(s.exchange.ResponseTrailers(), true)
}

// edit changes a head. The first line of a name in edits.Set replaces what Envoy has.
func (s *Stream) edit(side Side, edits web.Edits, appended web.Header) {
	mustBeSendable(edits.Set)
	mustBeSendable(appended)
	for _, name := range edits.Remove {
		s.host.RemoveField(side, name)
	}
	for i, f := range edits.Set {
		if edits.Set[:i].Has(f.Name) {
			s.host.AddField(side, f)
		} else {
			s.host.SetField(side, f)
		}
	}
	for _, f := range appended {
		s.host.AddField(side, f)
	}
}
