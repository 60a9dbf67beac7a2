// Package relay is what Envoy's configuration and the sidecar agree on about large cache hits.
//
// An answer through ext_proc is one message, which Envoy holds whole until the client has read it.
// A client that asks often and reads nothing would make it hold a copy for each request. So the
// sidecar relays a large hit instead. It has Envoy route the request back to the sidecar's own
// port, and serves the response there over HTTP/2, whose flow control follows the client's pace.
//
// That works only if the request comes back to the process that decided it, so an Envoy says that
// it is set up for this in the metadata of its gRPC calls. A client that speaks HTTP/1 has one
// request open at a time, and gets its hit whole, which costs much less CPU.
package relay

const (
	// Threshold is the largest body that is not relayed. It is also the window of a client's
	// HTTP/2 stream, which is about how much Envoy buffers for a relayed one.
	Threshold = 256 << 10

	// ProtocolKey names the gRPC metadata in which an Envoy that can fetch a relayed hit gives its client's protocol.
	ProtocolKey = "seawall-relay"
	// MetadataKey is set in the dynamic metadata of a request whose hit is relayed. Envoy routes
	// by that, since no client can write there.
	MetadataKey = "relay"
	// Header carries the random marker that names the hit.
	Header = "seawall-relay"
	// Setting is the HTTP/2 setting by which Envoy marks the connections on which it fetches hits.
	// A peer ignores a setting that it does not know (RFC 9113, section 6.5.2).
	Setting = 0xf5ea
)
