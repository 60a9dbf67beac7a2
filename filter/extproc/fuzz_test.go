package extproc

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"testing"

	pb "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/protobuf/proto"

	"seawall/filter"
	"seawall/filter/internal/xds"
	"seawall/internal/web"
)

// Any bytes can be read. What the generated types would send is read as they read it.
func FuzzDecode(f *testing.F) {
	for _, text := range []string{
		get, `response_body {body: "\x00" end_of_stream: true}`, `request_trailers {}`,
		get + ` metadata_context {filter_metadata {key: "envoy.filters.http.ext_authz" value {fields {key: "seawall_charged" value {bool_value: true}}}}}`,
		`response_headers {headers {headers {key: ":status" raw_value: "404"} headers {key: "age" value: "1"}}}`,
	} {
		f.Add(marshal(f, parse(f, new(pb.ProcessingRequest), text)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, want message
		if got.decode(data); got.phase == requestHeaders && !xds.HasMethodAndPath(&got.head) {
			t.Fatalf("a request without a method or path passes: %+v", got)
		}
		m := new(pb.ProcessingRequest)
		if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, m) != nil {
			return
		}
		got = message{}
		got.decode(marshal(t, m))

		if field := m.ProtoReflect().WhichOneof(m.ProtoReflect().Descriptor().Oneofs().ByName("request")); field != nil && field.Number() <= 7 {
			want.phase = phase(field.Number())
		}
		headers, body := cmp.Or(m.GetRequestHeaders(), m.GetResponseHeaders()), cmp.Or(m.GetRequestBody(), m.GetResponseBody())
		for _, h := range headers.GetHeaders().GetHeaders() {
			if name := strings.ToLower(h.GetKey()); name != ":status" {
				xds.AddField(&want.head, name, cmp.Or(string(h.GetRawValue()), h.GetValue()))
			}
		}
		if want.phase == requestHeaders {
			want.head.Client = xds.ParseClient(m.GetAttributes()["envoy.filters.http.ext_proc"].GetFields()["source.address"].GetStringValue())
			_, want.head.Charged = m.GetMetadataContext().GetFilterMetadata()["envoy.filters.http.ext_authz"].GetFields()[xds.Charged]
			if !xds.HasMethodAndPath(&want.head) {
				want.phase = unknownPhase
			}
		}
		parts := func(r web.Request) [6]any { return [...]any{r.Method, r.Scheme, r.Host, r.Target, r.Client, r.Charged} }
		if got.phase != want.phase || parts(got.head) != parts(want.head) || !slices.Equal(got.head.Header, want.head.Header) ||
			got.end != (headers.GetEndOfStream() || body.GetEndOfStream()) || !bytes.Equal(got.chunk, body.GetBody()) {
			t.Errorf("got %+v\nfrom %v", got, m)
		}
	})
}

func FuzzEncodeReply(f *testing.F) {
	f.Add("1", []byte("body"))
	f.Add(strings.Repeat("\xff", 120), []byte{})
	f.Fuzz(func(t *testing.T, value string, body []byte) {
		reply := &web.Response{Status: 200, Header: web.Header{{Name: "a", Value: value}}, Body: body}
		out, m := encode(requestHeaders, filter.Decision{Reply: reply}, false), new(pb.ProcessingResponse)
		err := proto.Unmarshal(slices.Concat(out.Head, out.Tail), m)
		set := m.GetImmediateResponse().GetHeaders().GetSetHeaders()
		if err != nil || len(set) != 1 || string(set[0].GetHeader().GetRawValue()) != value || !bytes.Equal(m.GetImmediateResponse().GetBody(), body) {
			t.Errorf("got %v (%v)", m, err)
		}
	})
}
