package deploy

import (
	"path/filepath"
	"strings"
	"testing"
)

// newValues are those that version 1 lacks. `helm upgrade --reuse-values` gives them no default.
const newValues = `state gatewayReplies istio.serviceAccount
	edge.upstreamTLS edge.module edge.redirectHTTP edge.ipv6 edge.proxyProtocol edge.accessLog edge.tracing`

// testdata/v1 holds the chart's examples of version 1.
func TestValuesOfVersion1StillRender(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("testdata/v1/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("there are no examples: %v", err)
	}
	for _, path := range paths {
		render(t, "--values", path).find(t, "Deployment", "seawall")
		render(t, "--values", path, "--set", strings.Join(strings.Fields(newValues), "=null,")+"=null").find(t, "Deployment", "seawall")
	}
}
