//go:build slow

package deploy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestSlowHelmRefusesWhatAGatewayCannotTake(t *testing.T) {
	k := startCluster(t)
	define(t, k, slices.Concat(release{{"kind": "Gateway"}}, render(t, example("istio-ext-authz")), render(t, example("envoy-gateway"))))
	for _, name := range []string{"istio-system", "envoy-gateway-system"} {
		k.Apply("/api/v1/namespaces/"+name, "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+"}}")
	}
	wantRefusal := func(t *testing.T, want string, values ...string) {
		t.Helper()
		_, err := helm(t, append([]string{"template", "seawall", chart, "--dry-run=server", "--kubeconfig", k.Kubeconfig("admin")}, values...)...)
		if (err != nil) != (want != "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("with %s: got %v, want %q", values, err, want)
		}
	}

	t.Run("an AuthorizationPolicy would reach another namespace", func(t *testing.T) {
		wantRefusal(t, "", example("istio-ext-authz"))
		syncer{k, t}.apply(parse(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: other, namespace: default}, spec: {
  selector: {matchLabels: {istio: ingressgateway}}, template: {metadata: {labels: {istio: ingressgateway}}, spec: {containers: [{name: c, image: c}]}}}}`))
		wantRefusal(t, "also matches default/other", example("istio-ext-authz"))
	})

	t.Run("Envoy Gateway would not call Seawall", func(t *testing.T) {
		s := syncer{k, t}
		s.apply(split(t, read(t, "testdata/live-gateway.yaml")).find(t, "Gateway", ""))
		const both = "extensionApis: {enableEnvoyPatchPolicy: true, enableBackend: true}"
		for _, c := range [][4]string{
			{"v1.10.0", both, "logLevel=info", ""},
			{"v1.8.2", both, "logLevel=info", "needs Envoy Gateway 1.9"},
			{"v1.9.1", "kind: EnvoyGateway", "logLevel=info", "enableEnvoyPatchPolicy"},
			{"v1.9.1", "extensionApis: {enableEnvoyPatchPolicy: true}", "logLevel=info", "enableBackend"},
			{"v1.9.1", "extensionApis: {enableEnvoyPatchPolicy: true}", "grpc.tls=server", ""},
			{"v1.9.1", both + "\nruntimeFlags: {enabled: [XDSNameSchemeV2]}", "logLevel=info", "XDSNameSchemeV2"},
			{"v1.9.1", both, "envoyGateway.listeners[0].name=web", "no HTTP or HTTPS listener web"},
			{"v1.9.1", both, "envoyGateway.listeners[0].name=https", "give https sharesPort: {first: blog, protocol: HTTPS}"},
		} {
			s.apply(parse(t, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, data: {envoy-gateway.yaml: %q},
  metadata: {name: envoy-gateway-config, namespace: envoy-gateway-system, labels: {app.kubernetes.io/version: %s}}}`, c[1], c[0])))
			wantRefusal(t, c[3], example("envoy-gateway"), "--set", c[2])
		}
	})
}
