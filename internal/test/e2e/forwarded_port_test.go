package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

// Azure's gateway writes the client's port after its address.
func TestAPortInForwardedForKeepsClientsApart(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ envoy, behind string }{"one hop": {}, "two hops": {behind: ", 10.0.0.1:443"}, "ext_authz": {}, "oldest": {envoy: "envoy-oldest"}} {
		t.Run(name, func(t *testing.T) {
			if name == "ext_authz" {
				rig.UseExtAuthz(t)
			}
			t.Parallel()
			s := rig.Start(t, rig.Options{
				Config: "limits: {once: {key: ip, rate: 1/h}}\nroutes: [{limits: once}]", Envoy: cmp.Or(c.envoy, "envoy"),
				EnvoyFlags: []string{"--trusted-hops", fmt.Sprint(1 + strings.Count(c.behind, ","))},
			})
			from := func(chain string) *rig.Response { return s.Get("/", "X-Forwarded-For: "+chain+c.behind) }
			for _, client := range []string{"198.51.100.1:50001", "198.51.100.2:50002", "[2001:db8:2::1]:50003", "[2001:db8:3::1]", "2001:db8:4::1"} {
				from(client).Want(200)
			}
			for _, same := range []string{
				"198.51.100.1", "198.51.100.1:60001", "203.0.113.9, 198.51.100.1:1", "203.0.113.9:1,198.51.100.2:2", "\xff\xfe, 198.51.100.2:3",
				"[2001:db8:9::1]:1, [2001:db8:2::1]:9", "2001:db8:3::1", "[2001:db8:4::1]:5",
			} {
				from(same).WantRefusal(429, "rate_limited")
			}
			s.Get("/", "X-Forwarded-For: 203.0.113.10:1", "X-Forwarded-For: 198.51.100.1:7"+c.behind).WantRefusal(429, "rate_limited")
		})
	}
}
