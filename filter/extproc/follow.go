package extproc

import "seawall/internal/wire"

// writeFollowOverride asks for the response's trailers and nothing else. Envoy cannot know
// whether there will be any before the response ends, so it keeps the stream open until then,
// without sending a message.
func writeFollowOverride(w *wire.Writer) {
	w.Message(9, func() { // mode_override
		w.Uint(2, modeSkip) // response_header_mode
		w.Uint(6, modeSend) // response_trailer_mode
	})
}

// follow waits for the end of the response. A message is either its trailers, or a sign that
// Envoy has refused the override. Both ways, Envoy goes on alone once the stream has ended well.
func (s *stream) follow(messages <-chan wire.In) error {
	select {
	case <-messages:
	case <-s.filter.Stopped():
	}
	return nil
}
