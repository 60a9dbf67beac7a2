package extproc

import (
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	pb "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"seawall/filter"
	"seawall/internal/web"
)

func parse[M proto.Message](t testing.TB, m M, text string) M {
	t.Helper()
	if err := prototext.Unmarshal([]byte(text), m); err != nil {
		t.Fatal(err)
	}
	return m
}

func marshal(t testing.TB, m proto.Message) []byte {
	t.Helper()
	data, err := proto.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

const get = `request_headers {
	end_of_stream: true
	headers {
		headers {key: ":method" raw_value: "GET"} headers {key: ":path" raw_value: "/a?b"}
		headers {key: ":scheme" raw_value: "https"} headers {key: ":authority" value: "shop"}
		headers {key: "X-Bytes" raw_value: "\xff"} headers {key: "empty"}
	}
}
protocol_config {}
attributes {key: "other" value {fields {key: "source.address" value {string_value: "10.0.0.1:1"}}}}
attributes {key: "envoy.filters.http.ext_proc" value {fields {key: "source.address" value {string_value: "[2001:db8::1%eth0]:80"}}}}`

func TestDecode(t *testing.T) {
	for text, want := range map[string]message{
		get: {phase: requestHeaders, end: true, source: "[2001:db8::1%eth0]:80", head: web.Request{
			Method: "GET", Scheme: "https", Host: "shop", Target: "/a?b", Client: netip.MustParseAddr("2001:db8::1"),
			Header: web.Header{{Name: "x-bytes", Value: "\xff"}, {Name: "empty"}},
		}},
		`response_headers {headers {headers {key: ":status" raw_value: "404"}}}`: {phase: responseHeaders, status: 404, head: web.Request{Header: web.Header{}}},
		`response_body {body: "\x00\x01" end_of_stream: true}`:                   {phase: responseBody, chunk: []byte{0, 1}, end: true},
		`request_body {}`:       {phase: requestBody},
		`request_trailers {}`:   {phase: requestTrailers},
		`response_trailers {}`:  {phase: responseTrailers},
		`flow_control_init {} `: {},
	} {
		var got message
		if got.decode(marshal(t, parse(t, new(pb.ProcessingRequest), text))); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", text, got, want)
		}
	}
}

func TestEncode(t *testing.T) {
	fields := web.Header{{Name: "a", Value: "1"}, {Name: "a", Value: "\xff"}}
	const first, second = `header {key: "a" raw_value: "1"}`, `header {key: "a" raw_value: "\xff"} append {value: true}`
	for _, c := range []struct {
		phase    phase
		decision filter.Decision
		grpc     bool
		want     string
	}{
		{requestHeaders, filter.Decision{}, false, `request_headers {}`},
		{responseBody, filter.Decision{Watch: true}, false, `response_body {}`},
		{responseTrailers, filter.Decision{}, false, `response_trailers {}`},
		{requestHeaders, filter.Decision{Edits: web.Edits{Remove: []string{"b"}, Set: fields[:1]}, Watch: true}, false,
			`request_headers {response {header_mutation {set_headers {` + first + `} remove_headers: "b"}}} mode_override {response_header_mode: SEND}`},
		{requestHeaders, filter.Decision{Append: fields[:1]}, false,
			`request_headers {} dynamic_metadata {fields {key: "seawall" value {struct_value {fields {key: "a" value {string_value: "1"}}}}}}`},
		{responseHeaders, filter.Decision{Append: fields[1:], Watch: true}, false,
			`response_headers {response {header_mutation {set_headers {` + second + `}}}}
			mode_override {response_header_mode: SEND response_body_mode: STREAMED response_trailer_mode: SEND}`},
		{requestHeaders, filter.Decision{Reply: &web.Response{Status: 200, Header: fields, Body: []byte("b")}}, false,
			`immediate_response {status {code: OK} headers {set_headers {` + first + `} set_headers {` + second + `}} body: "b" details: "seawall_answer"}`},
		{requestHeaders, filter.Decision{Reply: &web.Response{Status: 429, Body: []byte("{}")}, Reason: "r"}, true,
			`immediate_response {status {code: TooManyRequests} headers {} body: "r" details: "seawall_r" grpc_status {status: 8}}`},
	} {
		out, got := encode(c.phase, c.decision, c.grpc), new(pb.ProcessingResponse)
		if err := proto.Unmarshal(append(out.Head, out.Tail...), got); err != nil || !proto.Equal(got, parse(t, new(pb.ProcessingResponse), c.want)) {
			t.Errorf("got %v (%v)\nwant %s", got, err, c.want)
		}
	}
}

// Lengths cross the sizes at which a varint grows.
func TestEncodeAtAnySize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	size := func() int { return max(1<<(7*random.IntN(3))+random.IntN(60)-40, 0) }
	for range 2000 {
		reply := &web.Response{Status: 200, Body: make([]byte, size())}
		for range random.IntN(4) {
			reply.Header.Add("a", strings.Repeat("v", size()))
		}
		out, got := encode(requestHeaders, filter.Decision{Reply: reply}, false), new(pb.ProcessingResponse)
		if err := proto.Unmarshal(append(out.Head, out.Tail...), got); err != nil {
			t.Fatal(err)
		}
		set := got.GetImmediateResponse().GetHeaders().GetSetHeaders()
		if len(got.GetImmediateResponse().GetBody()) != len(reply.Body) || len(set) != len(reply.Header) {
			t.Fatalf("a reply of %d fields and %d bytes came out as %.200v", len(reply.Header), len(reply.Body), got)
		}
		for i, option := range set {
			if !proto.Equal(option.GetHeader(), &core.HeaderValue{Key: "a", RawValue: []byte(reply.Header[i].Value)}) {
				t.Fatalf("field %d is wrong", i)
			}
		}
	}
}
