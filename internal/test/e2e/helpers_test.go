package e2e

import (
	"fmt"
	"net/http"
	"path"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"seawall/internal/test/rig"
)

const waiters = "seawall_cache_waiters"

// These are subjects that do not exist with the module, for rig.SidecarOnly.
const (
	deadSidecar     = "an Envoy that outlives its sidecar"
	theRelay        = "the relay, from which Envoy fetches a large hit"
	extProcSettings = "the settings of Envoy's ext_proc filter"
)

// start runs a stack for a test that may run beside others.
func start(t *testing.T, config string, handler http.HandlerFunc) *rig.Stack {
	t.Helper()
	t.Parallel()
	return rig.Start(t, rig.Options{Config: config, Handler: handler})
}

// runScenarios runs other tests again, under this one and by their own names.
func runScenarios(t *testing.T, scenarios ...func(*testing.T)) {
	for _, scenario := range scenarios {
		t.Run(path.Ext(runtime.FuncForPC(reflect.ValueOf(scenario).Pointer()).Name())[1:], scenario)
	}
}

// numbered answers "1", "2" and so on, with the given header lines.
func numbered(header ...string) http.HandlerFunc {
	var n atomic.Int64
	return func(w http.ResponseWriter, _ *http.Request) {
		setHeader(w, header...)
		fmt.Fprint(w, n.Add(1))
	}
}

func setHeader(w http.ResponseWriter, lines ...string) {
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		w.Header().Add(name, value)
	}
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

// held returns a handler that answers nothing until release is called.
func held(next http.HandlerFunc) (handler http.HandlerFunc, release func()) {
	released := make(chan struct{})
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-released:
			next(w, r)
		case <-r.Context().Done():
		}
	}, sync.OnceFunc(func() { close(released) })
}

// lead sends a request, and returns once it has reached the origin.
func lead(t *testing.T, s *rig.Stack, target string) *rig.Call {
	t.Helper()
	before := s.Origin.Count()
	call := s.Begin("GET", target, "")
	awaitFetches(t, s, before+1)
	return call
}

// follow sends n requests, and returns once all of them are waiting.
func follow(s *rig.Stack, n int, target string) func() []*rig.Response {
	before := s.Metric(waiters)
	answers := rig.Crowd(n, func(int) *rig.Response { return s.Get(target) })
	s.AwaitMetric(waiters, before+float64(n))
	return answers
}

func awaitFetches(t *testing.T, s *rig.Stack, n int) {
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("the origin has had %d requests", n), func() bool { return s.Origin.Count() >= n })
}

func wantFetches(t *testing.T, s *rig.Stack, n int) {
	t.Helper()
	if got := s.Origin.Count(); got != n {
		t.Fatalf("the origin had %d requests, want %d", got, n)
	}
}

// wantForwarded checks the header lines of the origin's latest request.
func wantForwarded(t *testing.T, s *rig.Stack, lines ...string) {
	t.Helper()
	header := s.Origin.Last().Header
	for _, line := range lines {
		name, want, _ := strings.Cut(line, ":")
		if got := strings.Join(header.Values(name), "\n"); got != strings.TrimSpace(want) {
			t.Errorf("the origin got %s: %q, want %q", name, got, strings.TrimSpace(want))
		}
	}
}
