package e2e

import (
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

// isPublic is as strict as the libraries that count the ranges for documentation,
// benchmarks and carriers as private.
func isPublic(text string) bool {
	addr, err := netip.ParseAddr(strings.TrimSpace(text))
	special := []string{"100.64.0.0/10", "192.0.0.0/24", "192.0.2.0/24", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4"}
	return err == nil && addr.IsGlobalUnicast() && !addr.IsPrivate() &&
		!slices.ContainsFunc(special, func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(addr) })
}

// wantStranger checks that a request has the chain of a stranger who came through
// some proxies, and a public address in each of the named headers.
func wantStranger(t *testing.T, r *http.Request, hops int, names ...string) {
	t.Helper()
	chain := strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")
	if len(chain) != hops+1 || r.Header.Get("X-Envoy-Internal") != "" {
		t.Errorf("with %d trusted hops, %s %s has %v", hops, r.Method, r.URL, r.Header)
	}
	for _, name := range names {
		chain = append(chain, strings.Join(r.Header.Values(name), ","))
	}
	if slices.ContainsFunc(chain, func(address string) bool { return !isPublic(address) }) {
		t.Errorf("%s %s passes for a local request: %v", r.Method, r.URL, r.Header)
	}
}

// ownRequest waits for a request of the sidecar's, which alone has no visitor's User-Agent.
func ownRequest(t *testing.T, s *rig.Stack, method, path string, meanwhile func()) *http.Request {
	t.Helper()
	i := -1
	rig.Eventually(t, "the sidecar has asked for "+path, func() bool {
		meanwhile()
		i = slices.IndexFunc(s.Origin.Requests(), func(r *http.Request) bool {
			return r.Method == method && r.URL.Path == path && r.UserAgent() == "seawall"
		})
		return i >= 0
	})
	return s.Origin.Requests()[i]
}

const refreshing = "cache: {" + replay + `}
routes:
  - {match: {prefix: /mine}, cache: {ttl: 200ms, stale_while_revalidate: 5m, max_wait: 5s, key: {headers: [x-real-ip]}}}
  - {cache: {ttl: 200ms, stale_while_revalidate: 5m, max_wait: 5s, preload: ["http://shop.example/front"]}}`

func TestOwnRequestsComeFromAStranger(t *testing.T) {
	for _, c := range []struct {
		envoy string
		hops  int
		https bool
	}{{"envoy", 0, false}, {"envoy", 0, true}, {"envoy", 1, true}, {"envoy", 3, false}, {"envoy-oldest", 0, true}, {"envoy-oldest", 2, false}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			s := rig.Start(t, rig.Options{Config: refreshing, Envoy: c.envoy, HTTPS: c.https, EnvoyFlags: []string{"--trusted-hops", fmt.Sprint(c.hops)}})
			for _, path := range []string{"/front", "/page"} {
				r := ownRequest(t, s, "GET", path, func() { s.Get("/page", "X-Forwarded-For: 10.0.0.7").Want(200) })
				wantStranger(t, r, c.hops, "X-Envoy-External-Address", "X-Real-IP", "True-Client-IP", "CF-Connecting-IP")
				if forwarded := r.Header.Get("Forwarded"); forwarded != "" {
					t.Errorf("Forwarded: %s would hide X-Forwarded-Proto from some origins", forwarded)
				}
			}
		})
	}
}

func TestRefreshKeepsWhatSelectsItsEntry(t *testing.T) {
	s := start(t, refreshing, nil)
	for path, c := range map[string][2]string{
		"/client": {"for=10.0.0.7", "for=192.31.196.1"},
		"/scheme": {"for=10.0.0.7;proto=https, for=10.0.0.8", "proto=https;for=192.31.196.1,for=192.31.196.1"},
	} {
		r := ownRequest(t, s, "GET", path, func() { s.Get(path, "Forwarded: "+c[0]).Want(200) })
		if got := r.Header.Get("Forwarded"); got != c[1] {
			t.Errorf("after a visitor's Forwarded: %s, the refresh has %q, want %q", c[0], got, c[1])
		}
	}
	r := ownRequest(t, s, "GET", "/mine", func() { s.Get("/mine", "X-Real-IP: 10.0.0.7").Want(200) })
	if got := r.Header.Values("X-Real-IP"); !slices.Equal(got, []string{"10.0.0.7"}) {
		t.Errorf("the entry of one address was refreshed for %q", got)
	}
}

// Such an Envoy keeps its own header from the sidecar, and counts loopback as internal.
func TestStrangerBehindAnEnvoyWithoutMutationRules(t *testing.T) {
	rig.SidecarOnly(t, extProcSettings)
	for hops, names := range map[int][]string{0: {"X-Real-IP"}, 1: {"X-Real-IP", "X-Envoy-External-Address"}} {
		t.Run(fmt.Sprint(hops), func(t *testing.T) {
			t.Parallel()
			s := rig.Start(t, rig.Options{Config: refreshing, EnvoyFlags: []string{"--trusted-hops", fmt.Sprint(hops)}, EditEnvoy: func(bootstrap string) string {
				return strings.Replace(regexp.MustCompile(`(?m)^ *mutation_rules:.*\n`).ReplaceAllString(bootstrap, ""), "use_remote_address: true\n",
					"use_remote_address: true\n          internal_address_config: {cidr_ranges: [{address_prefix: 127.0.0.0, prefix_len: 8}]}\n", 1)
			}})
			wantStranger(t, ownRequest(t, s, "GET", "/front", func() {}), hops, names...)
			if hops == 0 {
				rig.WantFindings(t, []string{"--config", s.File, "--url", "http://" + s.Address, "--streams", "0"}, "replay: mutation_rules")
			}
		})
	}
}

func TestCheckForAPodComesFromAStranger(t *testing.T) {
	t.Parallel()
	t.Run("ext_proc", checkForAPodComesFromAStranger)
	t.Run("ext_authz", func(t *testing.T) {
		rig.UseExtAuthz(t)
		checkForAPodComesFromAStranger(t)
	})
}

func checkForAPodComesFromAStranger(t *testing.T) {
	pods := startPods(t, 0)
	s := rig.Start(t, rig.Options{Config: holding(pods, "settle: 0s") + "\ncache: {" + replay + "}"})
	call := s.Begin("GET", "/held", "")
	s.AwaitMetric(gauge("held"), 1)
	pods.Store(1)
	call.Await().WantBody("origin")
	wantStranger(t, ownRequest(t, s, "OPTIONS", "/held", func() {}), 0, "X-Envoy-External-Address", "X-Real-IP")
}

func TestRefreshAtAnotherReplicaFillsNothing(t *testing.T) {
	other := start(t, "routes: [{cache: {ttl: 5m}}]", nil)
	rig.Start(t, rig.Options{Config: strings.Replace(refreshing, "$ENVOY", other.Address, 1)})
	rig.Eventually(t, "the preload has been refused", func() bool {
		return other.Metric(`seawall_refusals_total{reason="not_cached",route="route-1"}`) > 0
	})
	wantFetches(t, other, 0)
}
