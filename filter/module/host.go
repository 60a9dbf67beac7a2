package module

import "seawall/internal/web"

// A Side is one direction of a stream.
type Side int

// The sides.
const (
	Request Side = iota
	Response
)

// An Action says what Envoy does with the part of a message that it has shown.
type Action int

const (
	// Pass sends it on, after whatever has been held.
	Pass Action = iota
	// Hold keeps it in Envoy's buffer. Envoy reads no more while that is over its limit.
	Hold
	// Drop throws it away.
	Drop
)

// A Host is Envoy's side of one stream. Its methods may be called only on the stream's worker,
// and only until Stream.Destroy. It keeps no argument, and what it returns is a copy.
//
// Continue, Reply, Send, SendBody and Reset may call the Stream before they return, Destroy included.
type Host interface {
	// Keep asks for the stream's later events. Without it, the response passes unseen.
	Keep(*Stream)
	// AllowWake must come before Wake.
	AllowWake()
	// Wake has Envoy call Stream.Woken soon. It alone may be called from any goroutine.
	Wake()

	// Source returns the address and the port of the client.
	Source() string
	// Protocol returns that of the client, such as HTTP/2.
	Protocol() string
	// Header returns a head's fields, with the pseudo-headers.
	Header(Side) web.Header
	SetField(Side, web.Field)
	AddField(Side, web.Field)
	RemoveField(s Side, name string)
	// AddToResponse has fields added to the response when that comes, with no event for the stream.
	AddToResponse(web.Header)
	// Note gives Envoy's access log and traces a value, which is not empty.
	Note(web.Field)
	// ClearRoute has Envoy choose the request's route again.
	ClearRoute()
	// Continue sends on a request that has been held.
	Continue()

	// BodySize and AppendBody read the piece of a body that is being shown, if there is one.
	// With held, they begin with all that has been held.
	BodySize(s Side, held bool) int64
	AppendBody(to []byte, s Side, held bool) []byte
	// DropHeldRequest frees what has been held of the request's body.
	DropHeldRequest()
	// ReplacePiece changes the piece of the response that is being shown.
	ReplacePiece([]byte)
	BufferLimit() int64
	SetBufferLimit(int64)

	// Reply sends a whole response. If the client has part of another already, it resets the stream.
	Reply(resp *web.Response, details string)
	// Send sends a response as it is. Unless end is set, SendBody sends the rest of its body.
	Send(status int, header web.Header, body []byte, end bool)
	SendBody(piece []byte, end bool)
	// BackedUp reports whether the client has fallen behind. Stream.CaughtUp ends that.
	BackedUp() bool
	Reset()
	// EndConnection has Envoy close the client's connection once its requests have been answered.
	EndConnection()
}
