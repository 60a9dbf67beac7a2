// Package web holds the HTTP vocabulary that the core and the capabilities
// share. It knows no proxy and no transport.
package web

import (
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// A Request is the head of a client's request.
//
// Its strings may all be slices of one large message. Clone any that must
// outlive the request.
type Request struct {
	Method string
	Scheme string
	Host   string // as the client spelled it, with any port
	Target string // the path and query, as the origin will receive them
	Header Header

	// Client is the address that the proxy trusts. It is the zero Addr when
	// the proxy reported none.
	Client  netip.Addr
	HasBody bool
	// FieldsCombined says that the proxy has joined all header lines of one name with commas.
	FieldsCombined bool
	// Charged says that an earlier call about this request has charged its limits.
	Charged bool
}

// Path returns the target without its query.
func (r *Request) Path() string {
	path, _, _ := strings.Cut(r.Target, "?")
	return path
}

// IsStream reports whether the request asks for a WebSocket or for server-sent events, which may never end.
func (r *Request) IsStream() bool {
	return r.Header.Has("upgrade") || strings.Contains(r.Header.Get("accept"), "text/event-stream")
}

// IsGRPC reports whether Envoy may treat the request as a gRPC call, and so
// turn a reply of ours into a gRPC status.
func (r *Request) IsGRPC() bool {
	for value := range r.Header.Values("content-type") {
		if value == "application/grpc" || strings.HasPrefix(value, "application/grpc+") {
			return true
		}
	}
	return false
}

// IsPreflight reports whether the request is a browser's CORS preflight.
func (r *Request) IsPreflight() bool {
	return r.Method == "OPTIONS" && !r.HasBody && !r.Header.Has("upgrade") &&
		r.Header.Has("origin") && r.Header.Has("access-control-request-method")
}

// IsSafe reports whether a method only reads (RFC 9110, section 9.2.1). An unknown
// method is not safe.
func IsSafe(method string) bool {
	return method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "TRACE" || method == "QUERY"
}

// nat64 is the well-known prefix of RFC 6052, behind which one /64 holds every
// IPv4 client.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// Network returns the address under which the client is counted: an IPv4 address, or the /64
// of an IPv6 one, since one subscriber controls at least a /64.
func (r *Request) Network() netip.Addr {
	switch addr := r.Client; {
	case !addr.Is6():
		return addr
	case nat64.Contains(addr):
		bytes := addr.As16()
		return netip.AddrFrom4([4]byte(bytes[12:]))
	default:
		return netip.PrefixFrom(addr, 64).Masked().Addr()
	}
}

// A Response is an answer to a request. Body may be shared, and is read-only.
type Response struct {
	Status int
	Header Header
	Body   []byte
}

// Edits change a request on its way to the origin. Remove applies first, and a
// field in Set replaces all others of its name.
type Edits struct {
	Remove []string
	Set    Header
}

// Seconds rounds a wait up to whole seconds, so that a client never comes back too soon.
func Seconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

// ContentLength returns what the request declares, or -1.
func (r *Request) ContentLength() int64 {
	length, err := strconv.ParseInt(r.Header.Get("content-length"), 10, 64)
	if err != nil {
		return -1
	}
	return length
}

// Add appends other edits.
func (e *Edits) Add(other Edits) {
	e.Remove, e.Set = append(e.Remove, other.Remove...), append(e.Set, other.Set...)
}
