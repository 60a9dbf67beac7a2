//go:build slow

package deploy

import (
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	core "k8s.io/api/core/v1"

	"seawall/internal/gen/externalscaler"
	"seawall/internal/test/rig"
)

// startGatewayPod runs the pod that Envoy Gateway would make for a release. Its Envoy has the translated xDS in its bootstrap.
func startGatewayPod(t *testing.T, r release, shop *rig.Origin) (*pod, site) {
	xds, listen := translate(t, r), rig.FreeAddress(t)
	bootstrap := onLoopback(object{"static_resources": staticResources(xds), "bootstrap_extensions": xds["bootstrapExtensions"]}, listen, shop)

	deployment := r.find(t, "EnvoyProxy", "").child("spec", "provider", "kubernetes", "envoyDeployment")
	envoy := parse(t, `{name: envoy, image: "envoyproxy/envoy:distroless-v1.39.1", command: [/usr/local/bin/envoy],
  ports: [{containerPort: 9002}, {name: admin, containerPort: 9003}, {containerPort: 9004}],
  readinessProbe: {httpGet: {path: /readyz, port: admin}}, livenessProbe: {httpGet: {path: /healthz, port: admin}}}`)
	envoy["args"] = []string{"--config-yaml", bootstrap, "--concurrency", "2", "--disable-hot-restart", "--log-level", "warn"}
	envoy["volumeMounts"] = deployment.at("container", "volumeMounts")
	var spec core.PodSpec
	object{"initContainers": deployment["initContainers"], "containers": []object{envoy}, "volumes": deployment.at("pod", "volumes")}.into(t, &spec)

	keys := secretOf("seawall-keys", map[string]string{"keys.json": rig.Extproc(t, "keygen"), "admin.token": strings.Repeat("a", 32)})
	p := node{release: append(r, keys), names: []string{
		"redis.shop.svc:6379", rig.StartRedis(t).Servers[0].Address.Address, "20/s", "40/d", "ttl: 2s", "ttl: 1h, max_wait: 2s, fill_timeout: 2s",
	}}.run(t, spec)
	s := newSite(t, "http://"+listen.Address, nil)
	rig.Eventually(t, "Envoy listens", func() bool { return s.do("GET", "/").status == http.StatusOK })
	return p, s
}

func TestSlowEnvoyGatewayWithTheModule(t *testing.T) {
	r, shop := gatewayExample(t), startShop(t)
	p, s := startGatewayPod(t, r, shop)
	portOfService := func(name string) string {
		return p.ports[int32(r.find(t, "Service", name).at("spec", "ports", 0, "port").(float64))].Address
	}

	s.isHealthy(p.file(), "--streams", "1100", "--client", "127.0.0.1", "--admin", portOfService("seawall-admin"))
	token := s.checksTokens()
	s.caches(shop)
	s.want(403, "GET", "/catalog/slow", "X-Banned: 1")
	s.limits(token)
	s.want(429, "GET", "/catalog/slow", "X-Forwarded-For: 198.51.100.1")

	// The first is a bypass in the file, and the second is the manual's HTTPRoute.
	for _, path := range []string{"/checkout/webhook", "/checkout/callback"} {
		if a := s.want(200, "POST", path, "Seawall-Visitor: forged"); a.body != path+" " {
			t.Errorf("the origin was told %q", a.body)
		}
	}

	conn, err := grpc.NewClient(portOfService("seawall-scaler"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	rig.Must(t, err)
	defer conn.Close()
	rig.Eventually(t, "KEDA is told that the shop is needed", func() bool {
		resp, err := externalscaler.NewExternalScalerClient(conn).IsActive(t.Context(),
			&externalscaler.ScaledObjectRef{ScalerMetadata: map[string]string{"workload": "shop"}})
		return err == nil && resp.Result
	})

	// Only the bootstrap extension tells the module that Envoy is stopping.
	p.terminate()
	if log := p.running[0].Output(); !strings.Contains(log, `"msg":"stopped"`) || strings.Contains(log, "have changed") {
		t.Error("the module has not drained, or the filter and the bootstrap extension have different settings")
	}
}

func TestSlowEnvoyGatewayWithTheModuleBehindACDN(t *testing.T) {
	r := gatewayExample(t)
	policy := r.find(t, "ClientTrafficPolicy", "").child("spec")
	merge(policy, parse(t, captures(`add (clientIPDetection: .*\}),`, read(t, gatewayExamplePath))[0]))
	delete(policy.child("headers", "earlyRequestHeaders"), "set")
	_, s := startGatewayPod(t, r, startShop(t))

	s.header = []string{"X-Forwarded-For: 203.0.113.9, 198.51.100.1"}
	s.limits(s.checksTokens())
	s.header = nil
	s.want(429, "GET", "/catalog", "X-Forwarded-For: 198.51.100.1")
	s.want(200, "GET", "/catalog", "X-Forwarded-For: 203.0.113.9, 198.51.100.2")
}
