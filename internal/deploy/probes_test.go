package deploy

import (
	"path/filepath"
	"regexp"
	"testing"

	"seawall/internal/rig"
)

func TestFullEnvoyPassesItsProbes(t *testing.T) {
	t.Parallel()
	file, listen, stats := filepath.Join(t.TempDir(), "seawall.yaml"), rig.FreeAddress(t), rig.FreeAddress(t)
	rig.WriteFile(t, file, "{}")
	nobody := rig.FreeAddress(t).Address
	bootstrap := rig.Extproc(t, "envoy-config", "--config", file, "--listen", listen.Address, "--upstream", nobody, "--sidecar", nobody,
		"--admin", rig.FreeAddress(t).Address, "--stats", stats.Address)
	edge := startEnvoy(t, regexp.MustCompile(`(max_active_downstream_connections:) \d+`).ReplaceAllString(bootstrap, "$1 1"), listen)
	rig.Eventually(t, "a client holds the one connection", func() bool { return edge.do("GET", "/").status != 0 })
	newSite(t, edge.url, nil).want(0, "GET", "/")
	newSite(t, "http://"+stats.Address, nil).want(200, "GET", "/ready")
}
