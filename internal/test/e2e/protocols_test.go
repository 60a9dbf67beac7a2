package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

// waiting returns a file whose routes wait in each way that needs no broker: /held for a pod,
// /limited for Redis, and /page for a fetch. All other requests are forwarded at once.
func waiting(p *pods, redis *rig.Deployment) string {
	return sharedLimit(redis) + `workloads: {shop: {` + p.ready + `, hold: 1m, settle: 0s}}
routes:
  - {match: {prefix: /held}, workload: shop}
  - {match: {prefix: /limited}, limits: shared}
  - {match: {prefix: /page}, cache: {ttl: 1h, max_wait: 30s}}
`
}

// sharedLimit returns the part of a file with the limit "shared", whose checks outwait slowDown.
func sharedLimit(redis *rig.Deployment) string {
	return strings.Replace(redis.Config, "}", ", timeout: 1s}", 1) + "limits: {shared: {key: global, rate: 1000/d}}\n"
}

// slowDown makes the next checks of a limit wait for Redis, though not for so long that they give up.
func slowDown(t *testing.T, redis *rig.Deployment) {
	rig.Must(t, redis.Servers[0].ClientPause(t.Context(), 200*time.Millisecond).Err())
}

// startPodFor gives the workload a pod, once so many requests wait for it.
func startPodFor(s *rig.Stack, p *pods, requests int) {
	s.AwaitMetric(gauge("held_here"), float64(requests))
	p.Store(1)
}

// echoBody answers with the request's body, after all of that has come.
func echoBody(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

// one is rig.Crowd for one request.
func one(send func() *rig.Response) (await func() *rig.Response) {
	answers := rig.Crowd(1, func(int) *rig.Response { return send() })
	return func() *rig.Response { return answers()[0] }
}

func TestEachKindOfRequestOverHTTP2(t *testing.T) {
	t.Parallel()
	for name, https := range map[string]bool{"h2c": false, "TLS": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, redis := startPods(t, 0), rig.StartRedis(t)
			page, release := held(numbered(`ETag: "1"`))
			s := rig.Start(t, rig.Options{Config: waiting(p, redis), HTTPS: https, Handler: page})
			miss := one(func() *rig.Response { return s.DoHTTP2("GET", "/page", "") })
			awaitFetches(t, s, 1)
			waiter := one(func() *rig.Response { return s.DoHTTP2("GET", "/page", "") })
			s.AwaitMetric(waiters, 1)
			release()
			wantText(t, miss().WantBody("1").Header.Get("Cache-Status"), "fwd=")
			waiter().WantBody("1")
			wantHit(t, s.DoHTTP2("GET", "/page", "").WantBody("1"))
			s.DoHTTP2("GET", "/page", "", `If-None-Match: "1"`).Want(304)
			s.DoHTTP2("GET", "/.seawall/nothing", "").WantRefusal(404, "not_found")
			wantFetches(t, s, 1)

			s.Origin.Handle(echoBody)
			slowDown(t, redis)
			wantText(t, s.DoHTTP2("POST", "/limited", "a body").WantBody("a body").Header.Get("RateLimit"), "r=999")
			bodies := []string{"", "a body"}
			answers := rig.Crowd(len(bodies), func(i int) *rig.Response { return s.DoHTTP2("POST", "/held", bodies[i]) })
			startPodFor(s, p, len(bodies))
			for i, r := range answers() {
				r.WantBody(bodies[i])
			}
			wantForwarded(t, s, "Seawall-Held: 1")
		})
	}
}

func TestLargeHitOverHTTP2IsLikeAnyOther(t *testing.T) {
	s := start(t, "limits: {all: {key: global, rate: 1000/d}}\nroutes: [{limits: all, cache: {ttl: 1h}}]", func(w http.ResponseWriter, r *http.Request) {
		setHeader(w, "X-Empty: ")
		serveMegabytePage(w, r)
	})
	awaitMegabyteHit(t, s, "/")
	hit := s.DoHTTP2("GET", "/", "").WantBody(megabytePage).Want(200, "Content-Type: text/html", "Content-Length: 1000000", "Link: </a>\n</b>")
	whole := s.Get("/")
	for name, lines := range whole.Header {
		if len(hit.Header[name]) != len(lines) || len(hit.Header) != len(whole.Header) {
			t.Fatalf("the hit has the header %v, and over HTTP/1.1 it has %v", hit.Header, whole.Header)
		}
	}
	if part := s.DoHTTP2("GET", "/", "", "Range: bytes=10-500009").Want(206, "Content-Range: bytes 10-500009/1000000"); part.Body != megabytePage[10:500010] {
		t.Error("the range has other bytes")
	}
	wantFetches(t, s, 1)
}

// Envoy passes trailers on only if both sides speak HTTP/2.
func TestTrailersPassBothWays(t *testing.T) {
	t.Parallel()
	p, redis := startPods(t, 0), rig.StartRedis(t)
	s := rig.Start(t, rig.Options{
		Config: waiting(p, redis), EditEnvoy: edit(t, `cluster: origin\b(-grpc)?(, |\n +)timeout`, "cluster: origin-grpc${2}timeout"),
		Handler: func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if r.Method == http.MethodGet {
				body = []byte("a page")
			}
			w.Header().Set("Content-Length", fmt.Sprint(len(body)))
			_, _ = w.Write(body)
			w.Header().Set(http.TrailerPrefix+"Seen", "got:"+r.Trailer.Get("Trailer-Sum"))
		},
	})
	wantTrailer := func(r *rig.Response, want string) {
		t.Helper()
		if got := r.Trailer.Get("Seen"); got != want {
			t.Errorf("the trailer is %q, want %q, after %s", got, want, r)
		}
	}
	post := func(target string) *rig.Response { return s.DoHTTP2("POST", target, "a body", "Trailer-Sum: 7") }
	for _, target := range []string{"/", "/page", "/limited"} {
		slowDown(t, redis)
		wantTrailer(post(target).WantBody("a body"), "got:7")
	}
	answer := one(func() *rig.Response { return post("/held") })
	startPodFor(s, p, 1)
	wantTrailer(answer().WantBody("a body"), "got:7")
	s.DoHTTP2("POST", "/.seawall/nothing", "a body", "Trailer-Sum: 7").WantRefusal(404, "not_found")

	// A copy could not repeat the trailers, so each of these reaches the origin.
	before := s.Origin.Count()
	for range 2 {
		wantTrailer(s.DoHTTP2("GET", "/page/a", "").WantBody("a page"), "got:")
	}
	wantFetches(t, s, before+2)
	// The cache asks for the whole page in place of a range or a condition, and then meets the trailers.
	if r := s.DoHTTP2("GET", "/page/b", "", "Range: bytes=2-5"); r.Err != nil || r.Body != map[int]string{200: "a page", 206: "page"}[r.Status] || r.Body == "" {
		t.Errorf("a range got %s", r)
	}
	s.DoHTTP2("GET", "/page/c", "", `If-None-Match: "other"`).WantBody("a page")
}

func TestWebSocketAfterAWait(t *testing.T) {
	t.Parallel()
	p, redis := startPods(t, 0), rig.StartRedis(t)
	s := rig.Start(t, rig.Options{Config: waiting(p, redis), Handler: echoWebSocket})
	upgrade := []string{"Connection: Upgrade", "Upgrade: websocket"}
	slowDown(t, redis)
	limited, cold := s.Begin("GET", "/limited", "", upgrade...), s.Begin("GET", "/held", "", upgrade...)
	wantText(t, wantEchoes(t, limited).Get("RateLimit"), "r=999")
	startPodFor(s, p, 1)
	wantEchoes(t, cold)
	wantForwarded(t, s, "Seawall-Held: 1")
}

func echoWebSocket(w http.ResponseWriter, _ *http.Request) {
	conn, _, _ := http.NewResponseController(w).Hijack()
	defer conn.Close()
	io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	io.Copy(conn, conn)
}

// wantEchoes ends the test unless a call is upgraded, and gets back a short message and a long one.
func wantEchoes(t *testing.T, call *rig.Call) http.Header {
	t.Helper()
	reader := bufio.NewReader(call.Conn)
	resp, err := http.ReadResponse(reader, nil) //nolint:bodyclose // the call hangs up
	if err != nil || resp.StatusCode != http.StatusSwitchingProtocols {
		t.Fatalf("the upgrade got %v, %v", resp, err)
	}
	for _, message := range []string{"ping\n", strings.Repeat("x", 2<<20) + "\n"} {
		go io.WriteString(call.Conn, message)
		if got, err := reader.ReadString('\n'); got != message {
			t.Fatalf("the echo has %d bytes of %d: %v", len(got), len(message), err)
		}
	}
	return resp.Header
}

// beginExpecting sends a POST's body only once Envoy has asked for it.
func beginExpecting(t *testing.T, s *rig.Stack, target, body string) *rig.Call {
	t.Helper()
	const leave = "HTTP/1.1 100 Continue\r\n\r\n"
	call, got := s.Begin("POST", target, "", "Expect: 100-continue", fmt.Sprint("Content-Length: ", len(body))), make([]byte, len(leave))
	if _, err := io.ReadFull(call.Conn, got); string(got) != leave {
		t.Fatalf("%s: got %q, %v", target, got, err)
	}
	_, _ = io.WriteString(call.Conn, body) // An early refusal can cut this short.
	return call
}

func TestExpectContinue(t *testing.T) {
	t.Parallel()
	p, redis := startPods(t, 0), rig.StartRedis(t)
	s := rig.Start(t, rig.Options{Config: waiting(p, redis), Handler: echoBody})
	for _, target := range []string{"/", "/page", "/limited"} {
		slowDown(t, redis)
		beginExpecting(t, s, target, "a body").Await().WantBody("a body")
	}
	beginExpecting(t, s, "/.seawall/nothing", "a body").Await().WantRefusal(404, "not_found")
	call := beginExpecting(t, s, "/held", "a body")
	startPodFor(s, p, 1)
	call.Await().WantBody("a body")
}

// A body after the head would be taken for the connection's next response.
func TestHEADGetsNoBody(t *testing.T) {
	t.Parallel()
	p, redis := startPods(t, 0), rig.StartRedis(t)
	s := rig.Start(t, rig.Options{Config: waiting(p, redis), Handler: serveMegabytePage})
	head := func(target string, status int) {
		t.Helper()
		raw, err := io.ReadAll(s.Begin("HEAD", target, "", "Connection: close").Conn)
		fields, rest, _ := strings.Cut(string(raw), "\r\n\r\n")
		if err != nil || rest != "" || !strings.HasPrefix(fields, fmt.Sprint("HTTP/1.1 ", status)) || status == 200 && !strings.Contains(fields, "content-length: 1000000") {
			t.Errorf("%s: got %.500q, %v", target, raw, err)
		}
		if r := s.DoHTTP2("HEAD", target, ""); r.Status != status || r.Body != "" || status == 200 && r.Header.Get("Content-Length") != "1000000" {
			t.Errorf("%s over HTTP/2: got %s", target, r)
		}
	}
	head("/page", 200)
	awaitMegabyteHit(t, s, "/page/stored")
	head("/page/stored", 200)
	wantFetches(t, s, 2)
	head("/limited", 200)
	head("/.seawall/nothing", 404)
	answer := one(func() *rig.Response { return s.Do("HEAD", "/held", "") })
	startPodFor(s, p, 1)
	answer().Want(200, "Content-Length: 1000000")
}

func TestEmptyHeadersAreKept(t *testing.T) {
	s := start(t, "routes: [{cache: {ttl: 1h, key: {headers: [x-empty]}}}]", numbered("X-Empty: ", "X-Twice: ", "X-Twice: b"))
	for _, r := range []*rig.Response{s.Get("/", "X-Empty:"), s.Get("/", "X-Empty:"), s.DoHTTP2("GET", "/", "", "X-Empty:")} {
		if got := fmt.Sprintf("%q %q", r.WantBody("1").Header["X-Empty"], r.Header["X-Twice"]); got != `[""] ["" "b"]` {
			t.Errorf("the client got %s", got)
		}
	}
	if got := s.Origin.Last().Header["X-Empty"]; len(got) != 1 || got[0] != "" {
		t.Errorf("the origin got %q", got)
	}
}

func testWritesByEachProtocol(t *testing.T, top topic) {
	redis := rig.StartRedis(t)
	s := rig.Start(t, rig.Options{HTTPS: true, Config: top.Config + limitedWrites(top, redis, "headers: [x-empty]")})
	var want []string
	for _, target := range []string{"/orders", "/limited"} {
		for name, send := range map[string]func(body string) *rig.Response{
			"HTTP/2":   func(body string) *rig.Response { return s.DoHTTP2("POST", target, body, "X-Empty:") },
			"trailers": func(body string) *rig.Response { return s.DoHTTP2("POST", target, body, "Trailer-Sum: 7") },
			"expect":   func(body string) *rig.Response { return beginExpecting(t, s, target, body).Await() },
		} {
			slowDown(t, redis)
			want = append(want, target+" by "+name)
			if r := send(want[len(want)-1]).Want(202); len(r.Header.Values("RateLimit")) != strings.Count(target, "limited") {
				t.Errorf("%s by %s got %s", target, name, r)
			}
		}
		slowDown(t, redis)
		s.DoHTTP2("DELETE", target, "").Want(202)
		want = append(want, "")
	}
	top.wantStored(t, want)
	wantFetches(t, s, 0)
}
