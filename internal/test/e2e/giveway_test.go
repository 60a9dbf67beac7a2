package e2e

import (
	"fmt"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

// A slow link stands in for an Envoy whose requests queue. The benchmark shedding has the real thing.
func TestThoseWithoutASessionGiveWay(t *testing.T) {
	t.Parallel()
	opts := sale("capacity: 1", "  - {name: catalog, match: {prefix: /catalog}, cache: {ttl: 1h}}")
	s := rig.Start(t, opts)
	s.Reloading("ok", func() {
		s.Configure(opts.Config + fmt.Sprintf("\ncache: {replay: 'http://%s'}", s.OverSlowLink(40*time.Millisecond).Address))
	})
	inside := arrive(t, s.Client).is("admitted")
	rig.Eventually(t, "the edge takes itself for overloaded", func() bool {
		rig.Crowd(100, func(int) *rig.Response { return s.Get("/catalog") })()
		return s.Metric("seawall_overload_delay_seconds") > 0
	})

	delayed := func(requests ...[]string) float64 {
		before := s.Metric("seawall_overload_delayed_total")
		for _, r := range rig.Crowd(len(requests), func(i int) *rig.Response { return s.Get("/catalog", requests[i]...) })() {
			r.Want(200)
		}
		return s.Metric("seawall_overload_delayed_total") - before
	}
	if n := delayed([]string{"Seawall-Token: " + inside.token}, []string{"Cookie: a=b; seawall_sale=" + inside.token}); n != 0 {
		t.Errorf("%v requests with a session were delayed", n)
	}
	forged := inside.token[:len(inside.token)-4] + "AAAA"
	if n := delayed(nil, []string{"Cookie: seawall_sale=" + forged}, []string{"Seawall-Token: " + forged}); n != 3 {
		t.Errorf("%v of 3 requests without a session were delayed", n)
	}

	if n := delayed([]string{"Cookie: seawall_sale=" + forged + "; seawall_sale=" + inside.token}); n != 0 {
		t.Error("a bad token hid a good one")
	}
	before := s.Metric("seawall_overload_delayed_total")
	s.Do("OPTIONS", "/buy", "", "Origin: https://app.example", "Access-Control-Request-Method: POST").Want(200)
	if s.Metric("seawall_overload_delayed_total") > before {
		t.Error("a preflight was delayed")
	}

	inside.leave()
	s.AwaitMetric("seawall_overload_delay_seconds", 0)
}
