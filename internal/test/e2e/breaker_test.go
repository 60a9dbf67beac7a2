package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"seawall/internal/test/rig"
)

// Requests that the doctor went on holding would keep real visitors out of a small breaker.
func TestDoctorLetsGoOfAFullBreaker(t *testing.T) {
	rig.SidecarOnly(t, "the circuit breaker of the sidecar's cluster")
	t.Parallel()
	s := rig.Start(t, rig.Options{Config: "routes: [{cache: {max_wait: 5s}}]", EditEnvoy: edit(t, `max_requests: \d+`, "max_requests: 20", `failure_mode_allow: true`, "failure_mode_allow: false")})
	var heldToTheEnd atomic.Int64
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.Address})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.ModifyResponse = func(resp *http.Response) error {
		if resp.StatusCode == http.StatusOK && strings.Contains(resp.Request.URL.RawQuery, "hold=5s") {
			heldToTheEnd.Add(1)
		}
		return nil
	}
	server := httptest.NewServer(proxy)
	defer server.Close()
	rig.WantFindings(t, []string{"--config", s.File, "--url", server.URL, "--streams", "40"}, "circuit breaker: could not be held")
	if n := heldToTheEnd.Load(); n > 0 {
		t.Errorf("the doctor kept %d requests in a breaker that was full", n)
	}
}
