package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

const heldBytes = "seawall_held_bytes"

// Whatever a request is held for, those with large heads are refused long before their number
// is reached, and a request of the usual size is still held.
func TestHeldRequestsAreBoundedByBytes(t *testing.T) {
	t.Parallel()
	const sent = 450
	for name, c := range map[string]struct{ config, reason string }{
		"for a fetch":    {"routes: [{name: r, cache: {ttl: 1h, max_wait: 2m, fill_timeout: 2m}}]", "too_many_waiters"},
		"for a response": {"routes: [{name: r, cache: {ttl: 1h, bypass_cookies: [large]}}]", "too_many_waiters"},
		"for a pod": {fmt.Sprintf("workloads: {shop: {per_pod: {rps: 10}, ready: {urls: ['http://%s']}, hold: 2m}}\nroutes: [{name: r, workload: shop}]",
			rig.FreeAddress(t).Address), "too_many_held"},
	} {
		t.Run(name, func(t *testing.T) {
			slow, release := held(numbered("Cache-Control: public"))
			defer release()
			s := rig.Start(t, rig.Options{Config: c.config, Handler: slow})
			const streamSize, cookieSize = 24 << 10, 56 << 10
			cookie, calls := "Cookie: large="+strings.Repeat("x", cookieSize), make([]*rig.Call, sent)
			for i := range calls {
				calls[i] = s.Begin("GET", "/", "", cookie)
			}
			refusals := func() int { return int(s.Metric(fmt.Sprintf(`seawall_refusals_total{reason=%q,route="r"}`, c.reason))) }
			rig.Eventually(t, "each request is held or refused", func() bool {
				return refusals() > 0 && int(s.Metric(heldBytes)) >= (sent-refusals())*(streamSize+cookieSize)
			})
			refused, before := refusals(), s.Metric(heldBytes)
			if refused < sent-400 || refused > sent-200 {
				t.Errorf("%d of %d requests are refused", refused, sent)
			}
			s.Get("/", cookie).WantRefusal(http.StatusServiceUnavailable, c.reason)
			calls = append(calls, s.Begin("GET", "/", "", "Cookie: large=no"))
			rig.Eventually(t, "a small request is held", func() bool { return s.Metric(heldBytes) > before })

			for _, call := range calls {
				call.HangUp()
			}
			s.AwaitMetric(heldBytes, 0)
		})
	}
}

func TestAStaleCopyAnswersARequestThatCannotBeHeld(t *testing.T) {
	slow, release := held(numbered())
	defer release()
	first := numbered("Cache-Control: public, max-age=1, stale-if-error=600")
	s := start(t, "routes: [{name: r, cache: {max_wait: 2m, fill_timeout: 2m}}]", first)
	s.Get("/stale").WantBody("1")
	s.Origin.Handle(slow)
	rig.Eventually(t, "a refresh is under way", func() bool {
		s.Begin("GET", "/stale", "")
		return s.Origin.Count() > 1
	})
	cookie := "Cookie: large=" + strings.Repeat("x", 56<<10)
	for range 400 {
		s.Begin("GET", "/cold", "", cookie)
	}
	rig.Eventually(t, "large requests are refused", func() bool {
		return s.Metric(`seawall_refusals_total{reason="too_many_waiters",route="r"}`) > 0
	})
	s.Get("/stale", cookie+"and more").WantBody("1")
}
