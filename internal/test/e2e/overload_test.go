package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
)

// eachEnvoy runs a test on the newest and the oldest Envoy, with flags for
// envoy-config. stats is the address of Envoy's probes and metrics.
func eachEnvoy(t *testing.T, flags []string, test func(t *testing.T, opts rig.Options, stats string)) {
	t.Parallel()
	for envoy, version := range map[string]string{"envoy": "1.40", "envoy-oldest": "1.36"} {
		t.Run(envoy, func(t *testing.T) {
			t.Parallel()
			stats := rig.FreeAddress(t).Address
			common := []string{"--envoy-version", version, "--admin", rig.FreeAddress(t).Address, "--stats", stats}
			test(t, rig.Options{Envoy: envoy, EnvoyFlags: append(common, flags...)}, stats)
		})
	}
}

// maxMemory returns the flag that leaves Envoy so many MiB of its own, with the default cache.memory.
func maxMemory(t *testing.T, mib int) []string {
	if rig.UsesModule(t) {
		mib += 256 + 256 // for the cache, and for the rest of the module
	}
	return []string{"--max-memory", fmt.Sprint(mib, "MiB")}
}

// untilRefused calls send until its answer is not 200, and returns that answer.
func untilRefused(t *testing.T, send func() *rig.Response) (r *rig.Response) {
	t.Helper()
	rig.Eventually(t, "Envoy refuses a request", func() bool {
		r = send()
		return r.Err == nil && r.Status != http.StatusOK
	})
	return r
}

func wantOverloaded(t *testing.T, r *rig.Response) {
	t.Helper()
	r.WantRefusal(503, "overloaded").Want(503, "Retry-After: 1")
	if reason := r.JSON()["reason"]; reason != "overloaded" {
		t.Errorf("the body gives the reason %q", reason)
	}
}

// wantAlarm fails unless Envoy has counted something that the chart's alerts watch.
func wantAlarm(t *testing.T, stats string) {
	t.Helper()
	alerts, err := os.ReadFile("../../../charts/seawall/files/alerts.yaml")
	if err != nil {
		t.Fatal(err)
	}
	names := regexp.MustCompile(`envoy_\w+`).FindAllString(string(alerts), -1)
	watched, metrics := strings.Join(names, "|"), rig.ClientOf(t, stats).Get("/stats/prometheus").Want(200).Body
	for _, name := range names {
		if !strings.Contains(metrics, name+"{") && !strings.Contains(name, "rate_limit") { // that one comes with its filter
			t.Errorf("Envoy has no metric %s", name)
		}
	}
	if !regexp.MustCompile(`(?m)^(` + watched + `)\{.*\} [1-9]`).MatchString(metrics) {
		t.Errorf("none of %s has risen", watched)
	}
}

func TestEnvoyRefusesBeyondItsRate(t *testing.T) {
	eachEnvoy(t, []string{"--max-rate", "2/s"}, func(t *testing.T, opts rig.Options, stats string) {
		opts.Handler, opts.Config = numbered("Content-Type: text/html"), `
routes:
  - {match: {prefix: /callback}, bypass: true}
  - {name: page, cache: {ttl: 1h}}`
		s := rig.Start(t, opts)
		s.Get("/").WantBody("1")
		passed := 0.0
		wantOverloaded(t, untilRefused(t, func() *rig.Response {
			r := s.Get("/")
			if r.Status == http.StatusOK {
				r.Want(200, "Content-Type: text/html").WantBody("1")
				passed++
			}
			return r
		}))
		if seen := s.Metric(`seawall_requests_total{outcome="answered",route="page"}`); seen != passed {
			t.Errorf("the sidecar answered %g requests, and Envoy let %g pass", seen, passed)
		}
		wantAlarm(t, stats)
		for method, want := range map[string]string{"GET": "will try again", "POST": "was not processed"} {
			page := untilRefused(t, func() *rig.Response { return s.Do(method, "/", "", "Accept: text/html,*/*") })
			wantText(t, page.Want(503, "Seawall-Reason: overloaded", "Content-Type: text/html; charset=utf-8").Body, want)
			if strings.Contains(page.Body, `http-equiv="refresh"`) != (method == "GET") {
				t.Errorf("only a GET may be sent again unasked, but a %s got %s", method, page.Body)
			}
		}
		for range 20 {
			s.Get("/callback").Want(200)
		}
		rig.Eventually(t, "requests pass again", func() bool { return s.Get("/").Status == http.StatusOK })
	})
}

func TestPageOfAFullEnvoyTriesAgainInChromium(t *testing.T) {
	s := rig.Start(t, rig.Options{Handler: shopPage, EnvoyFlags: []string{"--max-rate", "1/s"}})
	b := browser.Chromium.Open(t, browser.Options{})
	rig.Eventually(t, "the browser is refused", func() bool {
		s.Get("/")
		return b.Visit(s.URL("shop.example")+"/buy?"+rand.Text()+"#map").Eval("document.title") == "The site is busy"
	})
	b.Screenshot("busy")
	wantText(t, b.Shows("The shop got a GET").Eval("location.href"), "/buy?", "#map")
}

func TestDoctorWaitsForAFullEnvoy(t *testing.T) {
	t.Parallel()
	config := strings.Replace(examined, "127.0.0.1:1", rig.FreeAddress(t).Address, 1)
	s := rig.Start(t, rig.Options{Config: config, EnvoyFlags: []string{"--max-rate", "20/s"}})
	args := []string{"--config", s.File, "--url", "http://" + s.Address, "--streams"}
	rig.WantFindings(t, append(args, "40"))
	rig.WantFindings(t, append(args, "600"), "circuit breaker: --max-rate")
}

func TestEnvoyRefusesBeyondItsRateWithExtAuthz(t *testing.T) {
	rig.SidecarOnly(t, "ext_authz")
	t.Parallel()
	s := rig.Start(t, rig.Options{EnvoyFlags: []string{"--filter", "extauthz", "--max-rate", "2/s"}})
	wantOverloaded(t, untilRefused(t, func() *rig.Response { return s.Get("/") }))
}

func TestEnvoyRefusesBeforeItsMemoryEnds(t *testing.T) {
	eachEnvoy(t, maxMemory(t, 128), func(t *testing.T, opts rig.Options, stats string) {
		slow, release := held(numbered())
		defer release()
		opts.Handler = func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/slow" {
				slow(w, r)
			}
		}
		s := rig.Start(t, opts)

		// These connections stay open, as a browser's would.
		ballast, sent := "Ballast: "+strings.Repeat("x", 50<<10), 0
		wantOverloaded(t, untilRefused(t, func() *rig.Response {
			for ; sent < 2000 && sent < s.Origin.Count()+5; sent++ {
				s.Begin("GET", "/slow", "", ballast)
			}
			sent++
			return s.Get("/")
		}))
		rig.ClientOf(t, stats).Get("/ready").Want(200)
		wantAlarm(t, stats)

		release()
		rig.Eventually(t, "requests pass again", func() bool { return s.Get("/").Status == http.StatusOK })
	})
}

func TestAFullEnvoyResetsTheStreamsThatAreNotRead(t *testing.T) {
	eachEnvoy(t, maxMemory(t, 128), func(t *testing.T, opts rig.Options, stats string) {
		opts.Handler = serveMegabytePage
		s := rig.Start(t, opts)
		s.AskWithoutReading("/", 60, 0)
		resets := regexp.MustCompile(`reset_high_memory_stream_count\{.*\} [1-9]`)
		rig.Eventually(t, "Envoy resets a stream", func() bool { return resets.MatchString(rig.ClientOf(t, stats).Get("/stats/prometheus").Body) })
		rig.Eventually(t, "requests pass again", func() bool { return s.Get("/").Body == megabytePage })
	})
}
