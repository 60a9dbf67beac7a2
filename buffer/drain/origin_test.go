package drain

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"seawall/buffer/internal/record"
	"seawall/internal/web"
)

func startOrigin(t *testing.T, handler http.HandlerFunc) func(target, body string) *answer {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	o := newOrigin(Settings{URL: server.URL, Timeout: time.Minute})
	return func(target, body string) *answer {
		header := web.Header{{Name: "idempotency-key", Value: "k"}}
		return o.send(t.Context(), &record.Write{Method: "POST", Host: "shop.example", Target: target, Header: header, Body: []byte(body)})
	}
}

// net/http would send such a request again by itself.
func TestCutConnectionIsOneAttempt(t *testing.T) {
	for _, body := range []string{"", "x"} {
		var cuts atomic.Int64
		send := startOrigin(t, func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/cut" && r.Header.Get("Idempotency-Key") == "k" {
				cuts.Add(1)
				panic(http.ErrAbortHandler)
			}
		})
		send("/", body) // leaves a connection to be used again
		if a := send("/cut", body); classify(a, false, false) != doubtful || cuts.Load() != 1 {
			t.Errorf("the body %q was sent %d times, and ended in %v", body, cuts.Load(), a)
		}
	}
}

func TestRedirects(t *testing.T) {
	for _, c := range []struct {
		status   int
		location string
		want     verdict
		requests int64
	}{
		{302, "/thanks", accepted, 1}, {303, "/orders", accepted, 1}, {301, "/thanks", accepted, 1},
		{307, "/orders/", accepted, 2}, {308, "https://SHOP.example/orders/?a=1", accepted, 2}, {307, "orders/", accepted, 2},
		{307, "https://elsewhere.example/orders/", refused, 1}, {308, "https://shop.example/orders", refused, 1},
		{307, "https://pay.example/session", accepted, 1}, {307, "bankapp:pay?id=1", accepted, 1}, {307, "/busy", doubtful, 2}, {308, "/orders?done", doubtful, 2},
		{301, "/orders/", refused, 1}, {301, "https://shop.example/orders", refused, 1},
	} {
		var requests atomic.Int64
		a := startOrigin(t, func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1); r.URL.Path == "/busy" {
				w.WriteHeader(503)
			} else if r.URL.Path != "/orders/" || r.ContentLength != 4 {
				w.Header().Set("Location", c.location)
				w.WriteHeader(c.status)
			}
		})("/orders", "seat")
		if got := classify(a, false, false); got != c.want || requests.Load() != c.requests {
			t.Errorf("%d to %s: got the verdict %d after %d requests", c.status, c.location, got, requests.Load())
		}
	}
}

func TestRedirectKeepsItsCookies(t *testing.T) {
	a := startOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/orders" {
			w.Header().Set("Set-Cookie", "order=77")
			http.Redirect(w, r, "/shop/thanks", http.StatusTemporaryRedirect)
			return
		}
		io.WriteString(w, r.Header.Get("Cookie"))
	})("/orders", "seat")
	if kept := a.toKeep(&record.Write{}); string(kept.Body) != "order=77" || kept.Header.Get("set-cookie") != "order=77; Path=/" {
		t.Errorf("got %q with %q", kept.Body, kept.Header)
	}
}

func TestExpiredTokenHaltsNoDrain(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(401) }))
	t.Cleanup(server.Close)
	for expiry, want := range map[string]verdict{"1000000000": declined, "9000000000": refused} {
		token := "eyJhbGciOiJSUzI1NiJ9." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":`+expiry+"}")) + ".c2ln"
		w := &record.Write{Method: "POST", Target: "/", Envelope: record.Envelope{Header: web.Header{{Name: "authorization", Value: "Bearer " + token}}}}
		if got := classify(newOrigin(Settings{URL: server.URL, Timeout: time.Minute}).send(t.Context(), w), false, false); got != want {
			t.Errorf("with the expiry %s, the verdict is %d", expiry, got)
		}
	}
}

// These are the bodies of Envoy's own 503s.
func TestMeshsResetIsInDoubt(t *testing.T) {
	const reset = "upstream connect error or disconnect/reset before headers. reset reason: "
	for body, want := range map[string]verdict{
		reset + "connection termination": doubtful, reset + "remote reset": doubtful, reset + "protocol error": doubtful,
		reset + "remote connection failure, transport failure reason: delayed connect error": busy,
		reset + "overflow": busy, "no healthy upstream": busy,
	} {
		if got := classify(&answer{status: 503, body: []byte(body)}, false, false); got != want {
			t.Errorf("%q has the verdict %d", body, got)
		}
	}
}

func TestKeptResponseWorksAtAnotherURL(t *testing.T) {
	a := &answer{status: 302, target: "/shop/orders/new?a=1", whole: true}
	for _, f := range [][2]string{{"location", "../thanks?n=1"}, {"set-cookie", "a=1; HttpOnly"}, {"set-cookie", "b=2; Path=/"}, {"content-length", "0"}} {
		a.header.Add(f[0], f[1])
	}
	got := a.toKeep(&record.Write{}).Header
	if len(got) != 3 || got[0].Value != "/shop/thanks?n=1" || got[1].Value != "a=1; HttpOnly; Path=/shop/orders" || got[2].Value != "b=2; Path=/" {
		t.Errorf("got %q", got)
	}
}
