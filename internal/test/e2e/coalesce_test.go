package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

// patient never changes leader or gives up within a test.
const patient = "routes: [{name: all, cache: {ttl: 1m, fill_timeout: 1m}}]"

func TestColdURLCausesOneFetch(t *testing.T) {
	handler, release := held(numbered())
	s := start(t, patient, handler)
	answers := rig.Crowd(2000, func(int) *rig.Response { return s.Get("/") })
	s.AwaitMetric(waiters, 1999)
	release()
	collapsed := 0
	for _, r := range answers() {
		if r.WantBody("1").Header.Get("Cache-Status") == "seawall; fwd=miss; collapsed" {
			collapsed++
		}
	}
	if wantFetches(t, s, 1); collapsed != 1999 {
		t.Errorf("%d answers say that they were collapsed, want 1999", collapsed)
	}
}

func TestOneWaiterTakesOver(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{"hang-up": patient, "stall": "routes: [{cache: {ttl: 1m, fill_timeout: 3s, max_wait: 1m}}]"} {
		t.Run(name, func(t *testing.T) {
			stuck, _ := held(nil)
			s := rig.Start(t, rig.Options{Config: config, Handler: stuck})
			leader := lead(t, s, "/")
			handler, release := held(numbered())
			s.Origin.Handle(handler)
			answers := follow(s, 100, "/")
			if name == "hang-up" {
				leader.HangUp()
			}
			s.AwaitMetric(waiters, 99)
			release()
			for _, r := range answers() {
				r.WantBody("1")
			}
			wantFetches(t, s, 2)
		})
	}
}

func TestUncacheableAnswerFreesAllWaiters(t *testing.T) {
	s := start(t, patient, nil)
	for i, line := range []string{"Cache-Control: no-store", "Cache-Control: private", "Set-Cookie: session=1"} {
		target, personal := fmt.Sprintf("/%d", i), numbered(line)
		first, releaseFirst := held(personal)
		rest, releaseRest := held(personal)
		s.Origin.Handle(first)
		leader := lead(t, s, target)
		answers := follow(s, 50, target)

		// The origin answers none of the waiters until all of them have come.
		s.Origin.Handle(rest)
		releaseFirst()
		awaitFetches(t, s, (i+1)*51)
		releaseRest()
		seen := map[string]bool{leader.Await().Body: true}
		for _, r := range answers() {
			seen[r.Want(200).Body] = true
		}
		if len(seen) != 51 {
			t.Errorf("%s: 51 clients got %d different bodies", line, len(seen))
		}
	}
}

func TestErrorFreesNobody(t *testing.T) {
	failing, release := held(status(503))
	s := start(t, patient, failing)
	leader := lead(t, s, "/")
	answers := follow(s, 100, "/")
	s.Origin.Handle(numbered())
	release()
	leader.Await().Want(503, "Seawall-Reason:")
	for _, r := range answers() {
		r.WantBody("1")
	}
	wantFetches(t, s, 2)
}

func TestFailingOriginIsSpared(t *testing.T) {
	failing, release := held(status(500))
	s := start(t, patient, failing)
	lead(t, s, "/")
	answers := follow(s, 100, "/")
	release()
	refused := 0
	for _, r := range answers() {
		if r.Status != 500 {
			r.WantRefusal(503, "origin_failing").Want(503, "Retry-After: 1")
			refused++
		}
	}
	if wantFetches(t, s, 3); refused != 98 {
		t.Errorf("%d waiters were refused, want 98", refused)
	}
}

func TestOneClientCannotSwitchCoalescingOff(t *testing.T) {
	s := start(t, "routes: [{cache: {fill_timeout: 1m}}]", numbered("Cache-Control: private"))
	for i := range 10 {
		s.Get("/", fmt.Sprintf("Cookie: debug=%d", i)).Want(200)
		s.Get("/", fmt.Sprintf("X-Debug: %d", i)).Want(200)
	}
	handler, release := held(numbered("Cache-Control: max-age=60"))
	s.Origin.Handle(handler)
	lead(t, s, "/")
	answers := follow(s, 50, "/")
	release()
	for _, r := range answers() {
		r.WantBody("1")
	}
	wantFetches(t, s, 21)
}

func TestWaitersRegroupByVariant(t *testing.T) {
	handler, release := held(func(w http.ResponseWriter, r *http.Request) {
		setHeader(w, "Vary: Accept-Language")
		io.WriteString(w, r.Header.Get("Accept-Language"))
	})
	s := start(t, patient, handler)
	languages := []string{"en", "ko", "fr"}
	answers := rig.Crowd(90, func(i int) *rig.Response { return s.Get("/", "Accept-Language: "+languages[i%3]) })
	s.AwaitMetric(waiters, 89)
	release()
	for i, r := range answers() {
		r.WantBody(languages[i%3])
	}
	wantFetches(t, s, 3)
}

// Age makes the first response stale on arrival, so that the test need not wait.
var stale = []string{"Cache-Control: max-age=60", "Age: 61"}

func TestStaleWindowHasOneRefresher(t *testing.T) {
	s := start(t, "routes: [{cache: {stale_while_revalidate: 1m, fill_timeout: 1m}}]", numbered(stale...))
	s.Get("/").WantBody("1")
	handler, release := held(func(w http.ResponseWriter, _ *http.Request) {
		setHeader(w, "Cache-Control: max-age=60")
		io.WriteString(w, "new")
	})
	s.Origin.Handle(handler)
	refresher := lead(t, s, "/")
	for _, r := range rig.Crowd(100, func(int) *rig.Response { return s.Get("/") })() {
		if !strings.HasPrefix(r.WantBody("1").Header.Get("Cache-Status"), "seawall; hit; ttl=-") {
			t.Fatalf("a stale answer does not say so: %s", r)
		}
	}
	release()
	refresher.Await().WantBody("new").Want(200, "Cache-Status: seawall; fwd=stale; fwd-status=200; stored")
	s.Get("/").WantBody("new")
	wantFetches(t, s, 2)
}

func TestWaitersAreCappedAndNeverReleased(t *testing.T) {
	stuck, _ := held(nil)
	s := start(t, "cache: {max_waiters: 30}\nroutes: [{cache: {ttl: 1m, max_wait: 4s, fill_timeout: 1m}}]", stuck)
	lead(t, s, "/")
	answers := follow(s, 30, "/")
	s.Get("/").WantRefusal(503, "too_many_waiters").Want(503, "Retry-After: 1")
	for _, r := range answers() {
		r.WantRefusal(503, "wait_expired")
	}
	wantFetches(t, s, 1)
}

func TestWaiterThatHangsUpLeavesTheQueue(t *testing.T) {
	stuck, _ := held(nil)
	s := start(t, patient, stuck)
	lead(t, s, "/")
	call := s.Begin("GET", "/", "")
	s.AwaitMetric(waiters, 1)
	call.HangUp()
	s.AwaitMetric(waiters, 0)
	s.AwaitMetric(`seawall_requests_total{outcome="abandoned",route="all"}`, 1)
}

// The four jobs, on each Envoy that Seawall supports and over a Unix socket.
func TestSmoke(t *testing.T) {
	t.Parallel()
	for envoy, flags := range map[string][]string{"envoy": nil, "envoy-oldest": {"--envoy-version", "1.36"}} {
		t.Run(envoy, func(t *testing.T) {
			handler, release := held(numbered(stale...))
			s := rig.Start(t, rig.Options{Envoy: envoy, EnvoyFlags: flags, UnixSocket: true, Handler: handler, Config: `
keys_file: keys.json
rooms: {sale: {}}
limits: {per-token: {key: token, rate: 2/h}}
routes:
  - {match: {prefix: /checkout/callback}, bypass: true}
  - {match: {prefix: /checkout}, room: sale, limits: [per-token]}
  - {match: {prefix: /catalog}, cache: {stale_while_revalidate: 1m, fill_timeout: 1m}}`})

			lead(t, s, "/catalog")
			answers := follow(s, 200, "/catalog")
			release()
			for _, r := range answers() {
				r.WantBody("1")
			}
			wantFetches(t, s, 1)

			token := "Seawall-Token: " + s.Pass("sale", "v")
			s.Get("/checkout").WantRefusal(403, "token_missing")
			s.Get("/checkout", token).Want(200, `RateLimit: "per-token";r=1;t=1800`)
			wantForwarded(t, s, "Seawall-Visitor: v")
			wantAdmitted(t, 1, s.Client, "/checkout", token)
			s.Get("/checkout/callback").Want(200)

			// Envoy 1.39 says this of any module whose version of the ABI is not its own.
			complaints := strings.Replace(s.Envoy.Output(), "Dynamic module ABI version v0.2.0 is deprecated", "", 1)
			if strings.Contains(complaints, "[error]") || strings.Contains(complaints, "eprecated") {
				t.Errorf("Envoy finds fault with the bootstrap:\n%s", complaints)
			}

			s.Origin.Close()
			s.Get("/catalog").WantBody("1").Want(200, "Cache-Status: seawall; fwd=stale; fwd-status=503; detail=origin_error", "Seawall-Reason:", "Retry-After:")
		})
	}
}
