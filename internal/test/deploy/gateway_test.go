//go:build slow

package deploy

import (
	"context"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"seawall/internal/config"
	"seawall/internal/loop"
	"seawall/internal/probe"
	"seawall/internal/test/rig"
)

const (
	bothAPIs = "enableEnvoyPatchPolicy: true, enableBackend: true"
	// Seawall serves all the Gateway's listeners but blog and wiki.
	ourListeners = `envoyGateway.listeners=[{"name": "http"}, {"name": "redirect"},
		{"name": "https", "sharesPort": {"first": "blog", "protocol": "HTTPS"}}, {"name": "outlet", "sharesPort": {"first": "http", "protocol": "HTTP"}}]`
	patchPolicies = "/apis/gateway.envoyproxy.io/v1alpha1/namespaces/shop/envoypatchpolicies/"
)

func gatewayValues(more ...string) []string {
	return append(append(quick(0), example("envoy-gateway"), "--set-json", ourListeners,
		"--set", "config.kafka.timeout=2s,config.cors.origins=https://app.example",
		// These then ask for the same copy as any other request.
		"--set", "config.routes[0].cache.key.ignore_headers={x-banned,x-attack}"), more...)
}

// doesWhatItDid checks each thing that testdata/live-gateway.yaml has the gateway do.
func (g *liveGateway) doesWhatItDid() {
	g.t.Helper()
	g.https.want(418, "GET", "/catalog/slow", "X-Attack: 1")
	g.http3.want(418, "GET", "/catalog/slow", "X-Attack: 1")
	g.http.want(451, "GET", "/catalog/slow", "X-Attack: 1")
	g.https.want(451, "GET", "/checkout/pay", "X-Attack: 1")
	g.https.want(403, "GET", "/catalog/slow", "X-Banned: 1")
	g.https.want(200, "GET", "/bank")
	g.https.want(302, "GET", "/checkout/moved")
	g.https.want(404, "GET", "/checkout", "Host: unknown.example")
	g.http.want(200, "GET", "/checkout", "Host: wiki.example")
	g.redirect.wantHeaders(g.redirect.want(302, "GET", "/checkout"), "X-Patched: yes")
	g.http.wantHeaders(g.http.do("GET", "/", "Host: wiki.example"), "X-Patched: yes")
	if replicas, balancer := g.proxy("/apis/apps/v1", "deployments").at("spec", "replicas"),
		g.proxy("/api/v1", "services").at("metadata", "annotations", "load-balancer"); sprint(replicas, balancer) != "3 internal" {
		g.t.Errorf("the gateway has %v replicas, and its load balancer is %v", replicas, balancer)
	}
}

// browse loads the home page again and again, until the function that it returns is called. No load may fail.
func (g *liveGateway) browse() (stop func()) {
	ctx, cancel := context.WithCancel(g.t.Context())
	var browsing sync.WaitGroup
	browsing.Go(func() {
		for loads := 0; loads < 100_000 && loop.Sleep(ctx, 5*time.Millisecond); loads++ {
			if a := g.https.do("GET", "/"); a.status != http.StatusOK {
				g.t.Errorf("load %d of the live site gave %d %.200q", loads, a.status, a.body)
				return
			}
		}
	})
	stop = func() { cancel(); browsing.Wait() }
	g.t.Cleanup(stop)
	return stop
}

// awaitFilter waits until Envoy has the chart's patches on new connections, which then drop a forged header.
func (g *liveGateway) awaitFilter() {
	for _, s := range []site{g.https, g.http} {
		rig.Eventually(g.t, "the gateway has the filter", func() bool {
			s.client.CloseIdleConnections()
			return s.do("GET", "/", "Seawall-Visitor: forged").body == "/ "
		})
	}
}

func (g *liveGateway) awaitStatus(status int, s site, path string) {
	g.t.Helper()
	rig.Eventually(g.t, sprint(path, "gives", status), func() bool {
		s.client.CloseIdleConnections()
		return s.do("GET", path).status == status
	})
}

// showsLargeBodies does over HTTP/2 and HTTP/3, whose windows are smaller than a write may be, what the doctor does over HTTP/1.
func (g *liveGateway) showsLargeBodies(p *pod) {
	file, err := config.Load(p.file())
	rig.Must(g.t, err)
	for _, s := range []site{g.https, g.http3} {
		req, err := http.NewRequest("POST", s.url+"/.seawall/doctor", strings.NewReader(strings.Repeat("x", 900_000)))
		rig.Must(g.t, err)
		req.Host = "shop.example"
		req.Header.Set(probe.Header, probe.Proof(file.ProbeSecrets(), time.Now()))
		resp, err := s.client.Do(req)
		rig.Must(g.t, err)
		rig.Must(g.t, resp.Body.Close())
		if report := resp.Header.Get(probe.Header); !strings.Contains(report, `"body_bytes":900000`) {
			g.t.Errorf("%s answered a large write with %s %s", s.url, resp.Status, report)
		}
	}
}

// This applies what `helm template` prints, in its order, so the chart sees no cluster and nothing waits for a pod.
func TestSlowEnvoyGatewayOnALiveSite(t *testing.T) {
	if !inOwnNetwork(t) {
		return
	}
	g := startLiveGateway(t, bothAPIs)
	g.doesWhatItDid()
	r := split(t, template(t, gatewayValues("--set-json", `config.routes[3]={"match": {"path": "/hooks/*"}, "bypass": true}`)...))

	stop := g.browse()
	g.apply(r...)
	g.awaitFilter()
	rig.Eventually(t, "the Secrets are filled", func() bool { return g.runJob(r, "fill-secrets") == nil })
	g.wantJobToFail(r, "no pod is available yet")
	g.doesWhatItDid()
	p := g.startSeawall()
	g.awaitStatus(403, g.https, "/checkout")
	g.reportAvailable()
	rig.Must(t, g.runJob(r, "join-gateway"))
	g.apply(r...)
	stop()
	g.http3 = g.newHTTP3Client()

	// The plain listeners have no HTTP/3.
	if refused := g.refusals(); len(refused) != 1 || !strings.Contains(refused[0], "seawall-http3: Unable to find") {
		t.Errorf("the controller refuses %q", refused)
	}
	g.https.isHealthy(p.file(), "--ca-file", g.caFile, "--streams", "1100")
	g.showsLargeBodies(p)
	token := g.https.checksTokens()
	g.https.caches(g.shop)
	g.doesWhatItDid()
	for _, s := range []site{g.https, g.http, g.http3} {
		s.wantHeaders(s.want(403, "GET", "/checkout/pay"), "Seawall-Reason: token_missing")
	}
	g.http.want(403, "GET", "/checkout", "Host: a.outlet.example")
	g.https.limits(token)

	p.running[0].Kill()
	g.https.answersForTheSidecar()
	// The controller makes no cluster for a Service without a pod.
	g.Do(http.MethodDelete, "/apis/discovery.k8s.io/v1/namespaces/shop/endpointslices/seawall", "")
	rig.Eventually(t, "Envoy has lost the cluster", func() bool { return !strings.Contains(g.admin.do("GET", "/clusters").body, "seawall/extproc") })
	g.https.answersForTheSidecar()
	for _, s := range []site{g.https, g.http, g.http3} {
		s.want(503, "GET", "/checkout")
		if a := s.want(200, "POST", "/hooks/paid", "Seawall-Visitor: forged"); a.body != "/hooks/paid " {
			t.Errorf("%s told the origin %q", s.url, a.body)
		}
	}
}

func TestSlowEnvoyGatewayThatCannotTakeSeawall(t *testing.T) {
	if !inOwnNetwork(t) {
		return
	}
	g := startLiveGateway(t, "")
	if err := g.helm(append([]string{"install", "seawall", chart}, gatewayValues()...)...); err == nil || !strings.Contains(err.Error(), "enableEnvoyPatchPolicy") {
		t.Errorf("helm install gave %v", err)
	}

	stop := g.browse()
	for values, want := range map[string]string{"grpc.tls=mutual": "backend shop/seawall not found", "grpc.tls=server": "EnvoyPatchPolicy is disabled"} {
		r := split(t, template(t, gatewayValues("--set", values)...))
		g.apply(r...)
		rig.Eventually(t, "the Secrets are filled", func() bool { return g.runJob(r, "fill-secrets") == nil })
		g.listPod()
		g.reportAvailable()
		g.wantJobToFail(r, want)
	}
	stop()
	g.https.want(418, "GET", "/", "X-Attack: 1")
	g.https.want(200, "GET", "/bank")
}

// The first release had users name its EnvoyProxy in their Gateway.
func TestSlowEnvoyGatewayUpgradesFromTheFirstRelease(t *testing.T) {
	if !inOwnNetwork(t) {
		return
	}
	g, old := startLiveGateway(t, "enableEnvoyPatchPolicy: true"), t.TempDir()
	_, err := rig.Output(exec.Command("sh", "-c", `git -C ../../.. archive 74709d4 charts | tar -x -C "$0"`, old))
	rig.Must(t, err)
	values := []string{"--values", "testdata/v1/envoy-gateway.yaml", "--set", "grpc.tls=server", "--set-json", ourListeners}
	rig.Must(t, g.helm(append([]string{"install", "seawall", filepath.Join(old, "charts/seawall")}, values...)...))
	gateway := split(t, read(t, "testdata/live-gateway.yaml")).find(t, "Gateway", "")
	gateway.child("spec")["infrastructure"] = parse(t, "parametersRef: {group: gateway.envoyproxy.io, kind: EnvoyProxy, name: seawall}")
	g.apply(gateway)
	balancer := func() any { return g.proxy("/api/v1", "services").at("metadata", "annotations", "load-balancer") }
	rig.Eventually(t, "the class's settings are lost", func() bool { return balancer() == nil })

	upgrade := append([]string{"upgrade", "seawall", chart}, values...)
	rig.Must(t, g.helm(upgrade...))
	p := g.startSeawall()
	g.reportAvailable()
	rig.Must(t, g.runJob(split(t, template(t, values...)), "join-gateway"))
	rig.Eventually(t, "the class's annotations are back", func() bool { return balancer() != nil })
	g.awaitStatus(403, g.http, "/checkout")
	g.awaitStatus(403, g.https, "/checkout/pay")
	g.http3 = g.newHTTP3Client()
	g.https.checksTokens()
	g.doesWhatItDid()

	rig.Must(t, g.helm(append(upgrade, "--set", "config.routes[0].cache.max_wait=40s")...))
	if priority := g.get(patchPolicies+"seawall-started").at("spec", "priority"); priority == nil {
		t.Error("an upgrade has undone the Job's work")
	}
	p.running[0].Kill()
	g.awaitStatus(503, g.https, "/checkout")

	rig.Must(t, g.helm("uninstall", "seawall"))
	g.awaitStatus(200, g.https, "/checkout")
	g.http3 = g.newHTTP3Client()
	g.doesWhatItDid()
}
