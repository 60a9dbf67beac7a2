package filter

import (
	"context"

	"seawall/internal/web"
)

// A Decision says what to do with a request or its response. The zero Decision
// lets it go on, and needs nothing more.
type Decision struct {
	// Reply, if set, goes to the client, and nothing goes further.
	Reply *web.Response
	// Reason is set if Reply is a refusal.
	Reason string
	// Notes are for Envoy's access log and traces. Only the first Decision about a request has any.
	Notes web.Header

	// Edits apply to the request or, when that has gone, to the response.
	Edits web.Edits
	// Append is added to the response, beside the origin's own fields.
	Append web.Header
	// Watch asks to be shown what comes next: after the request, the head of
	// the response, and after that, its body.
	Watch bool
	// Follow asks only that the exchange stay open until the response has ended. Nothing more
	// is shown to it. It is never set together with Watch.
	Follow bool
	// WantBody asks for the whole body of the request, none of which may go on.
	// RequestBody or NoRequestBody then gives the reply.
	WantBody bool
	// Privacy is set for a response that is not watched, and that the proxy has to
	// keep out of shared caches.
	Privacy Privacy
	// Body says how a watched response's body is handled.
	Body BodyHandling
}

// BodyHandling is the part of a Decision that concerns the response's body.
type BodyHandling struct {
	// Buffer asks for the body as one chunk, or for as much as the proxy can hold,
	// while the client gets nothing. A Reply is then still possible.
	Buffer bool
	// Rewrite says that later chunks must not reach the client unseen.
	Rewrite bool
	// Chunk takes the place of the chunk that was shown, if Replace is set.
	Chunk   []byte
	Replace bool
}

// A Privacy says why no cache in front of Envoy, such as a CDN, may store a response.
type Privacy int

const (
	// Shareable leaves the origin's caching headers as they are.
	Shareable Privacy = iota
	// EntrancePage is the response of an entrance, which a CDN would go on serving while
	// visitors should be in line. It is so common that its headers are set without a second
	// call from Envoy.
	EntrancePage
	// Personal is a response that carries a token or a ticket, or that belongs to a
	// credential. The sidecar edits its head where the protocol allows, so that it
	// is safe however Envoy's routes are set up.
	Personal
)

// A step is what one stage makes of a request. At most one field is set. The zero step
// passes the request on to the next stage.
type step struct {
	// decision decides the request.
	decision *Decision
	// cached answers the request with a response from the cache.
	cached *web.Response
	// wait is set if the stage cannot go on without blocking. It does the rest of the stage's
	// work, and returns the stage's real step.
	wait func(context.Context) step
	err  error
}

func decide(d Decision) step { return step{decision: &d} }

func (s step) passes() bool {
	return s.decision == nil && s.cached == nil && s.wait == nil && s.err == nil
}
