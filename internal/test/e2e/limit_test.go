package e2e

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

// admitted sends n requests in turn, and counts those that were not limited.
func admitted(c rig.Client, n int, target string, header ...string) int {
	count := 0
	for range n {
		if r := c.Get(target, header...); r.Status == 429 {
			r.WantRefusal(429, "rate_limited")
		} else {
			r.Want(200)
			count++
		}
	}
	return count
}

func wantAdmitted(t *testing.T, want int, c rig.Client, target string, header ...string) {
	t.Helper()
	if got := admitted(c, want+2, target, header...); got != want {
		t.Fatalf("%s %q: %d were admitted, want %d", target, header, got, want)
	}
}

func TestLimitByAddress(t *testing.T) {
	s := start(t, `
limits: {per-ip: {key: ip, rate: 3/h, exempt: [127.0.9.0/24]}}
routes: [{name: all, limits: [per-ip]}]`, nil)

	s.Get("/").Want(200, `RateLimit-Policy: "per-ip";q=3;w=3600`, `RateLimit: "per-ip";r=2;t=1200`, "Content-Length: 6")
	wantAdmitted(t, 2, s.Client, "/")
	r := s.Get("/", "X-Forwarded-For: 203.0.113.9", "X-Envoy-External-Address: 203.0.113.9", "X-Real-IP: 127.0.9.1").WantRefusal(429, "rate_limited")
	wait, _ := strconv.Atoi(r.Header.Get("Retry-After"))
	if wait < 1100 || wait > 1200 || r.Header.Get("RateLimit") != fmt.Sprintf(`"per-ip";r=0;t=%d`, wait) {
		t.Errorf("the refusal misstates the wait: %s", r)
	}
	wantAdmitted(t, 3, s.From("127.0.0.2"), "/")
	if got := admitted(s.From("127.0.9.1"), 10, "/"); got != 10 {
		t.Errorf("an exempt address got %d of 10", got)
	}
	wantFetches(t, s, 16)
	s.AwaitMetric(`seawall_refusals_total{reason="rate_limited",route="all"}`, 5)
}

func TestLimitBehindATrustedProxy(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, rig.Options{EnvoyFlags: []string{"--trusted-hops", "1"}, Config: `
limits: {per-ip: {key: ip, rate: 2/h}}
routes: [{limits: [per-ip]}]`})
	for _, step := range []struct {
		forwardedFor string
		admitted     int
	}{
		{"2001:db8:0:1::1", 2},
		{"2001:db8:0:1:ffff::2", 0},
		{"2001:db8:0:2::1", 2},
		{"203.0.113.1", 2},
		{"198.51.100.1, 203.0.113.1", 0},
		{"::ffff:203.0.113.1", 0},
		{"64:ff9b::203.0.113.1", 0},
		{"64:ff9b::203.0.113.2", 2},
	} {
		wantAdmitted(t, step.admitted, s.Client, "/", "X-Forwarded-For: "+step.forwardedFor)
	}
}

func TestMissingAddressDodgesNothing(t *testing.T) {
	rig.SidecarOnly(t, extProcSettings)
	t.Parallel()
	s := rig.Start(t, rig.Options{
		Config:    "limits: {per-ip: {key: ip, rate: 2/h}}\nroutes: [{limits: [per-ip]}]",
		EditEnvoy: func(b string) string { return strings.Replace(b, "[source.address]", "[]", 1) },
	})
	wantAdmitted(t, 2, s.Client, "/")
	wantAdmitted(t, 0, s.From("127.0.0.2"), "/")
	if n := strings.Count(s.Sidecar.Output(), "add source.address"); n != 1 {
		t.Errorf("the sidecar warned %d times, want once", n)
	}
}

func TestRefusedRequestsDrainNothing(t *testing.T) {
	s := start(t, `
keys_file: keys.json
rooms: {sale: {}}
limits:
  per-ip:    {key: ip, rate: 5/h}
  per-token: {key: token, rate: 2/h}
  site:      {key: global, rate: 5/h}
routes: [{room: sale, limits: [site, per-ip, per-token]}]`, nil)

	for i := range 8 {
		if r := s.From("127.0.0.66").Get("/"); i < 5 {
			r.WantRefusal(403, "token_missing")
		} else {
			r.WantRefusal(429, "rate_limited")
		}
	}
	wantAdmitted(t, 2, s.Client, "/", "Seawall-Token: "+s.Pass("sale", "a"))
	again := rig.Extproc(t, "token", "-c", s.File, "--room", "sale", "--visitor", "a", "--ttl", "3h")
	wantAdmitted(t, 0, s.From("127.0.0.2"), "/", "Seawall-Token: "+again)
	wantAdmitted(t, 2, s.Client, "/", "Seawall-Token: "+s.Pass("sale", "b"))
	wantAdmitted(t, 1, s.From("127.0.0.3"), "/", "Seawall-Token: "+s.Pass("sale", "c"))
}

func TestShadowLimitOnlyReports(t *testing.T) {
	s := start(t, `
limits: {trial: {key: global, rate: 1/h, shadow: true}, per-ip: {key: ip, rate: 4/h}}
routes: [{limits: [trial, per-ip]}]`, nil)
	s.Get("/").Want(200, `RateLimit-Policy: "per-ip";q=4;w=3600`)
	wantAdmitted(t, 3, s.Client, "/")
	s.AwaitMetric(`seawall_limit_checks_total{limit="trial",result="shadow_over"}`, 5)
}

func TestLimitByHeader(t *testing.T) {
	s := start(t, `
limits: {partners: {key: "header:X-Api-Key", rate: 2/h}}
routes: [{limits: [partners]}]`, nil)
	wantAdmitted(t, 2, s.Client, "/", "X-API-Key: a")
	wantAdmitted(t, 2, s.Client, "/", "X-API-Key: \xff\xfe")
	wantAdmitted(t, 2, s.Client, "/")
	wantAdmitted(t, 0, s.From("127.0.0.2"), "/", "X-API-Key:")
	wantAdmitted(t, 0, s.Client, "/", "X-API-Key: fresh", "X-API-Key: a")
	wantAdmitted(t, 0, s.Client, "/", "X-API-Key: fresh", "X_API_Key: a")
	s.Do("OPTIONS", "/", "", "Origin: https://app.example", "Access-Control-Request-Method: GET").Want(200)
}

func TestAPIKeyTiers(t *testing.T) {
	t.Parallel()
	line := func(key, tier string) string { return fmt.Sprintf("%x: %s\n", sha256.Sum256([]byte(key)), tier) }
	s := rig.Start(t, rig.Options{
		Files: map[string]string{"partners.yaml": line("g1", "gold") + line("g2", "gold") + line("s1", "silver")},
		Config: `
limits:
  partners:
    key: header:x-api-key
    rate: 1/h
    api_keys_file: partners.yaml
    tiers: {gold: {rate: 5/h}, silver: {rate: 1/h, burst: 3}}
routes: [{limits: [partners]}]`,
	})
	wantAdmitted(t, 5, s.Client, "/", "X-API-Key: g1")
	wantAdmitted(t, 5, s.Client, "/", "X-API-Key: g2")
	wantAdmitted(t, 3, s.Client, "/", "X-API-Key: s1")
	wantAdmitted(t, 1, s.Client, "/", "X-API-Key: invented")
	wantAdmitted(t, 0, s.Client, "/", "X-API-Key: new")
	wantAdmitted(t, 0, s.Client, "/")

	s.Reloading("ok", func() { s.Write("partners.yaml", line("g1", "gold")+line("new", "silver")) })
	wantAdmitted(t, 3, s.Client, "/", "X-API-Key: new")
	wantAdmitted(t, 0, s.Client, "/", "X-API-Key: g1")
}

func TestBackoffGrowsToItsCeiling(t *testing.T) {
	s := start(t, `
limits: {per-ip: {key: ip, rate: 1/s, backoff: {max: 8s}}}
routes: [{limits: [per-ip]}]`, nil)
	rig.Eventually(t, "the wait nears its ceiling", func() bool {
		wait, _ := strconv.Atoi(s.Get("/").Header.Get("Retry-After"))
		if wait > 8 {
			t.Fatalf("Retry-After is %d, above the ceiling", wait)
		}
		return wait >= 6
	})
	s.From("127.0.0.2").Get("/").Want(200)
}
