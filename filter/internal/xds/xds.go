// Package xds holds what Envoy's protocols have in common.
package xds

import (
	"context"
	"net/http"
	"net/netip"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"seawall/internal/web"
	"seawall/internal/wire"
)

// RegisterUnary adds a service of one method to a server that uses wire.Codec. The
// handler gets the request's bytes, since the generated stubs would reject invalid UTF-8.
func RegisterUnary[Reply proto.Message](
	server grpc.ServiceRegistrar, service, method string, handler func(context.Context, wire.In) (Reply, error),
) {
	server.RegisterService(&grpc.ServiceDesc{ServiceName: service, Methods: []grpc.MethodDesc{{
		MethodName: method,
		Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			var in wire.In
			if err := decode(&in); err != nil {
				return nil, err
			}
			return handler(ctx, in)
		},
	}}}, nil)
}

// ReadHeaderMap gives each field of a HeaderMap to add, with its name in lower case.
func ReadHeaderMap(r *wire.Reader, headerMap []byte, add func(name, value string)) {
	for _, header := range r.Fields(headerMap) {
		var name, value string
		for number, v := range r.Fields(header.Bytes) {
			switch number {
			case 1: // HeaderValue.key
				name = strings.ToLower(v.String())
			case 2, 3: // HeaderValue.value and raw_value, of which one is set
				value = v.String()
			}
		}
		add(name, value)
	}
}

// AddField puts a field where it belongs in a request.
func AddField(req *web.Request, name, value string) {
	switch name {
	case ":method":
		req.Method = value
	case ":scheme":
		req.Scheme = value
	case ":authority":
		req.Host = value
	case ":path":
		req.Target = value
	default:
		req.Header.Add(name, value)
	}
}

// ParseClient reads Envoy's source.address, which is an address with a port, or else
// the path of a socket.
func ParseClient(source string) netip.Addr {
	addrPort, _ := netip.ParseAddrPort(source)
	return addrPort.Addr().Unmap().WithZone("")
}

// ReplyDetails returns how a reply of ours appears in Envoy's access log and local_reply_config.
func ReplyDetails(reason string) string {
	if reason == "" {
		return "seawall_answer"
	}
	return "seawall_" + reason
}

// HasMethodAndPath reports whether a request has the parts that routes are matched on.
// Envoy can be set to leave them out. Such a request would match no route, and so
// would pass every guard.
func HasMethodAndPath(req *web.Request) bool {
	return req.Method != "" && (req.Target != "" || req.Method == "CONNECT")
}

// GRPCCode returns the code that a gRPC caller gets in place of a refusal's status.
func GRPCCode(status int) codes.Code {
	switch status {
	case http.StatusUnauthorized:
		return codes.Unauthenticated
	case http.StatusForbidden:
		return codes.PermissionDenied
	case http.StatusTooManyRequests:
		return codes.ResourceExhausted
	case http.StatusNotFound:
		return codes.Unimplemented
	case http.StatusServiceUnavailable:
		return codes.Unavailable
	default:
		return codes.InvalidArgument
	}
}

// Charged is the key that ext_authz sets in its dynamic metadata, so that
// ext_proc does not charge the same request again. No client can write there.
const Charged = "seawall_charged"
