package module

import (
	"math/rand/v2"
	"testing"

	"seawall/internal/web"
)

// BenchmarkHit is for finding what a limited hit allocates. Its cost inside Envoy is measured in bench.
func BenchmarkHit(b *testing.B) {
	m, _ := startModule(b)
	f := &fakeStream{t: b, rand: rand.New(rand.NewPCG(1, 0)), header: [2]web.Header{
		Request: {
			{Name: ":authority", Value: "shop.example"}, {Name: ":path", Value: "/cached"}, {Name: ":method", Value: "GET"}, {Name: ":scheme", Value: "http"},
			{Name: "x-forwarded-for", Value: "192.0.2.1"}, {Name: "x-forwarded-proto", Value: "http"}, {Name: "x-request-id", Value: "1"},
		},
		Response: {{Name: ":status", Value: "200"}, {Name: "content-type", Value: "text/html"}, {Name: "content-length", Value: "0"}},
	}}
	m.RequestHead(f, true)
	f.stream.ResponseHead(true)
	f.destroy()
	f.stream = nil
	b.ReportAllocs()
	for b.Loop() {
		f.status, f.destroyed = 0, false
		if m.RequestHead(f, true) != Drop || f.status != 200 {
			b.Fatal("it is no hit")
		}
	}
}
