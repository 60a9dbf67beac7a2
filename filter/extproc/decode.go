package extproc

import (
	"net/netip"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"seawall/internal/web"
	"seawall/internal/wire"
)

// The field numbers in this file and in encode.go are those of
// envoy.service.ext_proc.v3. Tests hold both against the generated types.

// A phase is the part of an exchange that a message carries. Its value is the
// number of that field in ProcessingRequest.
type phase protowire.Number

const (
	unknownPhase     phase = 0
	requestHeaders   phase = 2
	responseHeaders  phase = 3
	requestBody      phase = 4
	responseBody     phase = 5
	requestTrailers  phase = 6
	responseTrailers phase = 7
)

// A message is a ProcessingRequest, reduced to what the core needs.
type message struct {
	phase  phase
	head   web.Request // for response headers, only its Header is set
	status int
	chunk  []byte
	end    bool
}

// decode reads a ProcessingRequest. One that is malformed has unknownPhase.
func (m *message) decode(in wire.In) {
	var r wire.Reader
	for number, v := range r.Fields(in) {
		switch p := phase(number); p {
		case requestHeaders, responseHeaders:
			m.phase = p
			m.decodeHeaders(&r, r.Field(v.Bytes, 1).Bytes) // HttpHeaders.headers
			m.end = r.Field(v.Bytes, 3).Uint != 0          // HttpHeaders.end_of_stream
		case requestBody, responseBody:
			m.phase = p
			m.chunk = r.Field(v.Bytes, 1).Bytes   // HttpBody.body
			m.end = r.Field(v.Bytes, 2).Uint != 0 // HttpBody.end_of_stream
		case requestTrailers, responseTrailers:
			m.phase = p
		}
	}
	if m.phase == requestHeaders {
		attributes := r.MapValue(in, 9, "envoy.filters.http.ext_proc") // ProcessingRequest.attributes
		source := r.MapValue(attributes.Bytes, 1, "source.address")    // Struct.fields
		m.head.Client = parseClient(r.Field(source.Bytes, 3).String()) // Value.string_value
		m.head.HasBody = !m.end
	}
	// A request without a method was cut down by forward_rules. It would match
	// no route, and so pass every guard.
	if r.Malformed || m.phase == requestHeaders && (m.head.Method == "" || m.head.Target == "" && m.head.Method != "CONNECT") {
		m.phase = unknownPhase
	}
}

func (m *message) decodeHeaders(r *wire.Reader, headerMap []byte) {
	count := 0
	for range r.Fields(headerMap) {
		count++
	}
	m.head.Header = make(web.Header, 0, count)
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
		m.addHeader(name, value)
	}
}

func (m *message) addHeader(name, value string) {
	switch name {
	case ":method":
		m.head.Method = value
	case ":scheme":
		m.head.Scheme = value
	case ":authority":
		m.head.Host = value
	case ":path":
		m.head.Target = value
	case ":status":
		m.status, _ = strconv.Atoi(value) // zero is stored by no cache
	default:
		m.head.Header.Add(name, value)
	}
}

// parseClient reads source.address, which is an address with a port, or else
// the path of a socket.
func parseClient(source string) netip.Addr {
	addrPort, _ := netip.ParseAddrPort(source)
	return addrPort.Addr().Unmap().WithZone("")
}
