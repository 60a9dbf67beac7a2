package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

func TestConditionsAndRangesFromTheStore(t *testing.T) {
	const modified = "Wed, 01 Jan 2020 00:00:00 GMT"
	f := startCacheFleet(t, 2, cacheAll("", "ttl: 5m"), saying("0123456789", `ETag: "v1"`, "Last-Modified: "+modified, "Content-Type: video/mp4"))
	f.replicas[0].Get("/", "Range: bytes=0-1").Want(206, "Content-Range: bytes 0-1/10")
	s := f.replicas[1]
	s.Get("/", `If-None-Match: "v0", W/"v1"`).Want(304, `ETag: "v1"`, "Content-Type:", "Content-Length:")
	s.Get("/", "If-Modified-Since: "+modified).Want(304)
	s.Do("HEAD", "/", "", `If-None-Match: "v1"`).Want(304)
	if r := s.Get("/", "Range: bytes=2-4").Want(206, "Content-Range: bytes 2-4/10", "Content-Type: video/mp4"); r.Body != "234" {
		t.Errorf("got %s", r)
	}
	s.Get("/", "Range: bytes=2-4", `If-Range: "v0"`).Want(200).WantBody("0123456789")
	s.Get("/", "Range: bytes=10-").Want(416, "Content-Range: bytes */10")
	s.Get("/", "Cache-Control: no-cache", "Pragma: no-cache").Want(200)
	s.Get("/other", "Cache-Control: only-if-cached").WantRefusal(504, "not_cached")
	f.wantFetches(1)
}

func TestRevalidation(t *testing.T) {
	f := startCacheFleet(t, 2, cacheAll("", "allow_no_cache: true"), saying("body", `ETag: "v1"`, "Cache-Control: max-age=1", "X-Kept: 1", "X-Stock: 9"))
	f.replicas[0].Get("/")
	time.Sleep(time.Second)
	f.origin.Handle(func(w http.ResponseWriter, _ *http.Request) {
		setHeader(w, `ETag: "v1"`, "Cache-Control: max-age=300", "X-Stock: 3")
		w.WriteHeader(http.StatusNotModified)
	})
	s := f.replicas[0]
	s.Get("/", `If-None-Match: "mine"`).Want(200, "X-Kept: 1", "X-Stock: 3", "Content-Length: 4",
		"Cache-Status: seawall; fwd=stale; fwd-status=304; stored").WantBody("body")
	wantForwarded(t, s, `If-None-Match: "v1"`)
	f.replicas[1].Get("/").Want(200, "X-Stock: 3").WantBody("body")
	f.wantFetches(2)

	s.Get("/", "Cache-Control: no-cache").Want(200, "Cache-Status: seawall; fwd=request; fwd-status=304; stored").WantBody("body")
	f.wantFetches(3)
}

func TestCDNCacheControl(t *testing.T) {
	f := startCacheFleet(t, 2, cacheAll("", ""), numbered("Cache-Control: no-store", "CDN-Cache-Control: max-age=300"))
	f.wantEverywhere("/", "1")
	f.replicas[1].Get("/").Want(200, "Cache-Control: no-store", "CDN-Cache-Control: max-age=300")
}

func TestRouteShapesTheKey(t *testing.T) {
	f := startCacheFleet(t, 2, cacheAll("", `ttl: 5m, strip_cookies: true, key: {headers: [X-Shop], cookies: [currency], drop_query: ["utm_*", fbclid]}`), numbered())
	a, b := f.replicas[0], f.replicas[1]
	a.Get("/p?utm_source=mail&id=7&fbclid=x&fbclid2=y", "Cookie: _ga=1; currency=EUR", "Accept-Encoding: deflate, GZIP;q=0.5, br;q=0").WantBody("1")
	wantForwarded(t, a, "Cookie: currency=EUR", "Accept-Encoding: gzip")
	if got := f.origin.Last().RequestURI; got != "/p?id=7&fbclid2=y" {
		t.Errorf("the origin got %s", got)
	}
	b.Get("/p?id=7&fbclid2=y&utm_medium", "Cookie: currency=EUR; _ga=2").WantBody("1")
	b.Get("/p?id=7&fbclid2=y", "Cookie: currency=KRW").WantBody("2")
	b.Get("/p?id=7&fbclid2=y", "Cookie: currency=EUR", "X-Shop: north").WantBody("3")

	a.Get("/?utm_source=mail", "X-Forwarded-Host: evil.example").WantBody("4")
	f.wantEverywhere("/", "5")
}

func TestHitsBesideAGlobalLocalReplyConfig(t *testing.T) {
	for _, envoy := range []string{"envoy", "envoy-oldest"} {
		t.Run(envoy, func(t *testing.T) {
			t.Parallel()
			const indent = "\n            "
			settings := "          local_reply_config:" + indent + `body_format: {json_format: {wrapped: "%LOCAL_REPLY_BODY%"}}` + indent + "mappers:" +
				indent + strings.ReplaceAll(strings.TrimSpace(example(t, "cache.md", "yaml envoy")), "\n", indent) + "\n"
			body := string(noise(100_000))
			opts := rig.Options{
				Config: "routes: [{cache: {ttl: 5m}}]", Handler: saying(body, "Content-Type: image/png", `ETag: "1"`), Envoy: envoy,
				EditEnvoy: edit(t, ` {10}local_reply_config:\n( {12}.*\n)+`, settings),
			}
			if envoy == "envoy-oldest" {
				opts.EnvoyFlags = []string{"--envoy-version", "1.36"}
			}
			s := rig.Start(t, opts)
			s.Get("/")
			wantHit(t, s.Get("/").Want(200, "Content-Type: image/png").WantBody(body))
			s.Get("/", `If-None-Match: "1"`).Want(304)
			s.Origin.Close()
			if r := s.Get("/other"); !strings.Contains(r.Body, "wrapped") {
				t.Errorf("Envoy's own reply has lost the operator's format: %s", r)
			}
		})
	}
}
