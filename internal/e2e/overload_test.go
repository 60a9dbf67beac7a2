package e2e

import (
	"net/http"
	"strings"
	"testing"

	"seawall/internal/rig"
)

// eachEnvoy runs a test on the newest and the oldest Envoy, with flags for envoy-config.
func eachEnvoy(t *testing.T, flags []string, test func(*testing.T, rig.Options)) {
	t.Parallel()
	for envoy, version := range map[string]string{"envoy": "1.40", "envoy-oldest": "1.36"} {
		t.Run(envoy, func(t *testing.T) {
			t.Parallel()
			test(t, rig.Options{Envoy: envoy, EnvoyFlags: append([]string{"--envoy-version", version}, flags...)})
		})
	}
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

func TestEnvoyRefusesBeyondItsRate(t *testing.T) {
	eachEnvoy(t, []string{"--max-rate", "2/s"}, func(t *testing.T, opts rig.Options) {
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
		for range 20 {
			s.Get("/callback").Want(200)
		}
		rig.Eventually(t, "requests pass again", func() bool { return s.Get("/").Status == http.StatusOK })
	})
}

func TestEnvoyRefusesBeforeItsMemoryEnds(t *testing.T) {
	eachEnvoy(t, []string{"--max-memory", "64MiB"}, func(t *testing.T, opts rig.Options) {
		stats := rig.FreeAddress(t)
		opts.EnvoyFlags = append(opts.EnvoyFlags, "--admin", rig.FreeAddress(t).String(), "--stats", stats.String())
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
		rig.ClientOf(t, stats.Address).Get("/ready").Want(200)

		release()
		rig.Eventually(t, "requests pass again", func() bool { return s.Get("/").Status == http.StatusOK })
	})
}
