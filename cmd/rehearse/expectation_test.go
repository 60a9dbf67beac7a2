package main

import (
	"net/http"
	"testing"
)

func TestOnlyTheExpectedRedirectIsASuccess(t *testing.T) {
	for _, c := range []struct {
		expected, location string
		status             int
		want               kind
	}{
		{"/order", "/order/7", 303, served},
		{"/order", "order/7", 302, served},
		{"/order", "http://shop.example/order/7", 302, served},
		{"https://pay.example/", "https://pay.example/7", 302, served},
		{"/order", "/login?next=/order", 302, failed},
		{"/order", "https://login.example/order", 302, failed},
		{"/buy", "https://shop.example/buy", 301, failed},
		{"/buy", "/buy", 307, failed},
		{"/buy", "", 302, failed},
	} {
		r := simulate(t, "stampede --visitors 1 --path /buy -H Host:shop.example --expect-redirect "+c.expected, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", c.location)
			w.WriteHeader(c.status)
		})
		if r.Requests.Kinds[c.want] != 1 {
			t.Errorf("%+v: got %v", c, r.Requests.Kinds)
		}
	}
}

func TestTextIsFoundAcrossChunks(t *testing.T) {
	for text, want := range map[string]bool{"Thank you": true, "Thanks": false} {
		f := &finder{text: []byte(text)}
		for _, chunk := range []string{"<h1>Order</h1>Th", "an", "k you", "<p>"} {
			f.Write([]byte(chunk))
		}
		if f.found != want {
			t.Errorf("%q: found is %t", text, f.found)
		}
	}
}
