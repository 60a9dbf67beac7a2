package extproc

import (
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"seawall/filter/internal/xds"
	"seawall/internal/web"
	"seawall/internal/wire"
)

// The field numbers in this file and in encode.go are those of
// envoy.service.ext_proc.v3. Tests compare both files with the generated types.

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
	source string      // the client's address and port
	status int
	chunk  []byte
	end    bool
}

// decode reads a ProcessingRequest. One that is malformed has unknownPhase.
//
// It reads by hand for the sake of cost, which BenchmarkDecode compares with that of the
// generated types. Those would also reject a header's name or value that is not UTF-8.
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
		m.source = r.Field(source.Bytes, 3).String()                   // Value.string_value
		m.head.Client = xds.ParseClient(m.source)
		m.head.HasBody = !m.end

		authz := r.MapValue(r.Field(in, 8).Bytes, 1, "envoy.filters.http.ext_authz") // metadata_context.filter_metadata
		m.head.Charged = r.MapValue(authz.Bytes, 1, xds.Charged).Bytes != nil
	}
	if r.Malformed || m.phase == requestHeaders && !xds.HasMethodAndPath(&m.head) {
		m.phase = unknownPhase
	}
}

func (m *message) decodeHeaders(r *wire.Reader, headerMap []byte) {
	count := 0
	for range r.Fields(headerMap) {
		count++
	}
	m.head.Header = make(web.Header, 0, count)
	xds.ReadHeaderMap(r, headerMap, func(name, value string) {
		if name == ":status" {
			m.status, _ = strconv.Atoi(value) // an unreadable status is 0, which is never cached
		} else {
			xds.AddField(&m.head, name, value)
		}
	})
}
