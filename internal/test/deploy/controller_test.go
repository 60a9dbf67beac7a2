//go:build slow

package deploy

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	apps "k8s.io/api/apps/v1"

	"seawall/internal/app/secrets"
	"seawall/internal/config"
	"seawall/internal/test/rig"
)

// podAddress is a second address of the loopback device, since an EndpointSlice may not name 127.0.0.1.
const podAddress = "10.0.0.1"

// inOwnNetwork reports whether the test has a network to itself, which the controller's fixed
// ports call for. If not, it runs the test again in one, and passes the result on.
func inOwnNetwork(t *testing.T) bool {
	const marker = "SEAWALL_TEST_OWN_NETWORK"
	if os.Getenv(marker) != "" {
		for _, args := range []string{"link set lo up", "address add " + podAddress + "/32 dev lo"} {
			_, err := rig.Output(exec.Command("ip", strings.Fields(args)...))
			rig.Must(t, err)
		}
		// This reserves the blocks of the fixed ports, so that rig.FreeAddress gives none of them.
		for _, block := range []string{"18000", "19000"} {
			conn, err := net.ListenPacket("udp", "127.0.0.1:"+block)
			rig.Must(t, err)
			t.Cleanup(func() { _ = conn.Close() })
		}
		return true
	}
	// Nothing can be downloaded in there.
	for _, tool := range []string{"envoy-gateway", "envoy", "envoy-oldest-for-module", "etcd", "kube-apiserver", "helm", "crds", "redis-server", "extproc"} {
		rig.Tool(t, tool)
	}
	cmd := exec.CommandContext(t.Context(), "unshare", "--net", "--map-root-user", os.Args[0], "-test.run", "^"+t.Name()+"$", "-test.v", "-test.timeout", "10m")
	cmd.Env = append(os.Environ(), marker+"=1")
	out, err := cmd.CombinedOutput()
	if t.Logf("%s", out); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatalf("the test has not passed in its own network: %v", err)
	}
	return false
}

// A liveGateway is Envoy Gateway's controller on a real API server, and the Envoy that it
// configures for testdata/live-gateway.yaml.
type liveGateway struct {
	syncer
	shop *rig.Origin
	// caFile vouches for the HTTPS listeners.
	caFile string
	// These reach the listeners.
	https, http, http3, redirect site
	admin                        site
}

func startLiveGateway(t *testing.T, extensionAPIs string) *liveGateway {
	g := &liveGateway{syncer: syncer{startCluster(t), t}, shop: startShop(t)}
	g.apply(parse(t, "{apiVersion: v1, kind: Namespace, metadata: {name: envoy-gateway-system}}"))
	paths, err := filepath.Glob(filepath.Join(rig.Tool(t, "crds"), "gateway*.yaml"))
	rig.Must(t, err)
	for _, path := range paths {
		for _, crd := range split(t, read(t, path)) {
			if crd.text("kind") == "CustomResourceDefinition" {
				g.apply(crd)
			}
		}
	}
	trust := g.startBackends()
	g.apply(split(t, read(t, "testdata/live-gateway.yaml"))...)
	g.startController(extensionAPIs)
	g.startProxy()

	g.https, g.http3 = newSite(t, "https://127.0.0.1:10443", trust), g.newHTTP3Client()
	g.http, g.redirect = newSite(t, "http://127.0.0.1:10080", nil), newSite(t, "http://127.0.0.1:10081", nil)
	g.admin = newSite(t, "http://127.0.0.1:9900", nil)
	rig.Eventually(t, "the gateway answers", func() bool { return g.https.do("GET", "/bank").status == http.StatusOK })
	return g
}

// refusals returns each condition of a route or a policy that is false.
func (g *liveGateway) refusals() (all []string) {
	for _, kind := range []string{
		"gateway.networking.k8s.io/v1/httproutes", "gateway.envoyproxy.io/v1alpha1/securitypolicies",
		"gateway.envoyproxy.io/v1alpha1/envoyextensionpolicies", "gateway.envoyproxy.io/v1alpha1/envoypatchpolicies",
	} {
		for _, o := range g.get("/apis/" + kind).children("items") {
			for _, parent := range append(o.children("status", "parents"), o.children("status", "ancestors")...) {
				for _, c := range parent.children("conditions") {
					if c.text("status") == "False" {
						all = append(all, fmt.Sprintf("%s %s: %.500s", o.text("kind"), o.text("metadata", "name"), c.text("message")))
					}
				}
			}
		}
	}
	return all
}

// newHTTP3Client returns one that has no connection yet. An open one keeps its listener's old filters.
func (g *liveGateway) newHTTP3Client() site {
	listen := rig.FreeAddress(g.t)
	return startEnvoy(g.t, strings.NewReplacer("$LISTEN", portOf(listen.Address), "$CA", g.caFile).Replace(read(g.t, "testdata/http3-client.yaml")), listen)
}

// startBackends serves the shop on a plain port, and on one that admits only the Gateway's own
// client certificate. It returns what trusts the listeners.
func (g *liveGateway) startBackends() *tls.Config {
	t := g.t
	own := rig.NewCertificate(t, "shop.example")
	server, _, err := secrets.NewCertificates("shop.example", time.Now())
	rig.Must(t, err)
	pair, err := tls.X509KeyPair(server["tls.crt"], server["tls.key"])
	rig.Must(t, err)
	g.caFile = filepath.Join(t.TempDir(), "ca.crt")
	rig.WriteFile(t, g.caFile, own.PEM)
	for _, secret := range []object{
		secretOf("site", map[string]string{"tls.crt": own.PEM, "tls.key": own.KeyPEM}),
		secretOf("backend", map[string]string{"ca.crt": string(server["ca.crt"])}),
	} {
		secret["apiVersion"], secret.child("metadata")["namespace"] = "v1", "shop"
		if secret.at("data", "tls.key") != nil {
			secret["type"] = "kubernetes.io/tls"
		}
		g.apply(secret)
	}

	plain, err := net.Listen("tcp", podAddress+":8000")
	rig.Must(t, err)
	mutual, err := tls.Listen("tcp", podAddress+":8443", &tls.Config{
		Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: own.TLS.RootCAs,
	})
	rig.Must(t, err)
	backend := &http.Server{Handler: httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: g.shop.Address().Address})}
	t.Cleanup(func() { _ = backend.Close() })
	for _, listener := range []net.Listener{plain, mutual} {
		go func() { _ = backend.Serve(listener) }()
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(own.PEM))
	return &tls.Config{RootCAs: roots}
}

// startController runs the controller in a root folder of its own, since it reads /certs.
func (g *liveGateway) startController(extensionAPIs string) {
	t, root := g.t, g.t.TempDir()
	settings := parse(t, `{apiVersion: gateway.envoyproxy.io/v1alpha1, kind: EnvoyGateway, extensionApis: {enableLua: true, `+extensionAPIs+`},
  gateway: {controllerName: gateway.envoyproxy.io/gatewayclass-controller},
  provider: {type: Kubernetes, kubernetes: {leaderElection: {disable: true}, proxyTopologyInjector: {disabled: true}}}}`).String()
	g.apply(object{"apiVersion": "v1", "kind": "ConfigMap", "data": object{"envoy-gateway.yaml": settings}, "metadata": map[string]any{
		"name": "envoy-gateway-config", "namespace": "envoy-gateway-system", "labels": object{"app.kubernetes.io/version": "v1.9.1"},
	}})
	// The controller makes its own Deployment the owner of some objects.
	g.apply(parse(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: envoy-gateway, namespace: envoy-gateway-system},
  spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: c}]}}}}`))

	certgen := exec.Command(rig.Tool(t, "envoy-gateway"), "certgen", "--disable-topology-injector")
	certgen.Env = []string{"KUBECONFIG=" + g.Kubeconfig("admin"), "ENVOY_GATEWAY_NAMESPACE=envoy-gateway-system"}
	_, err := rig.Output(certgen)
	rig.Must(t, err)
	for name, text := range g.secret("envoy-gateway-system", "envoy-gateway") {
		rig.WriteFile(t, filepath.Join(root, "certs", name), text)
	}
	for name, text := range map[string]string{
		"envoy-gateway": "", "settings.yaml": settings, "kubeconfig": read(t, g.Kubeconfig("admin")), "tls.crt": read(t, filepath.Join(g.Dir, "tls.crt")),
	} {
		rig.WriteFile(t, filepath.Join(root, name), text)
	}
	cmd := exec.Command("unshare", "--mount", "sh", "-c", `mount --bind "$0" "$1/envoy-gateway" && exec unshare --root "$1" /envoy-gateway server -c /settings.yaml`,
		rig.Tool(t, "envoy-gateway"), root)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=/", "KUBECONFIG=/kubeconfig", "ENVOY_GATEWAY_NAMESPACE=envoy-gateway-system"}
	rig.RunCommand(t, cmd, config.Address{Network: "tcp", Address: "127.0.0.1:18000"})
}

// proxy returns the Deployment or the Service that the controller has made for the Gateway.
func (g *liveGateway) proxy(api, plural string) (found object) {
	rig.Eventually(g.t, "the controller has made "+plural, func() bool {
		items := g.get(api + "/namespaces/envoy-gateway-system/" + plural + "?labelSelector=app.kubernetes.io/component=proxy").children("items")
		if len(items) > 0 {
			found = items[0]
		}
		return found != nil
	})
	return found
}

// startProxy runs the command of the proxy's container, with its files and the controller's address made local.
func (g *liveGateway) startProxy() {
	t, root := g.t, g.t.TempDir()
	var deployment apps.Deployment
	g.proxy("/apis/apps/v1", "deployments").into(t, &deployment)
	local := strings.NewReplacer("/certs/", root+"/", "/sds/", root+"/", "envoy-gateway.envoy-gateway-system.svc.cluster.local.", "127.0.0.1",
		"envoy-gateway.envoy-gateway-system.svc.cluster.local", "127.0.0.1", "$(ENVOY_POD_NAME)", "proxy", "$(ENVOY_SERVICE_ZONE)", "a",
		"port_value: 19000", "port_value: 9900", "port_value: 19001", "port_value: 9901") // the controller has those two
	mounted := g.secret("envoy-gateway-system", "envoy")
	maps.Copy(mounted, files(t, g.proxy("/api/v1", "configmaps")))
	for name, text := range mounted {
		rig.WriteFile(t, filepath.Join(root, name), local.Replace(text))
	}
	args := []string{"--concurrency", "1", "--disable-hot-restart"}
	for _, arg := range deployment.Spec.Template.Spec.Containers[0].Args {
		args = append(args, local.Replace(arg))
	}
	cmd := exec.Command(rig.Tool(t, "envoy-oldest-for-module"), args...)
	rig.RunCommand(t, cmd, config.Address{Network: "tcp", Address: "127.0.0.1:10443"})
}

// helm runs Helm against the cluster.
func (g *liveGateway) helm(args ...string) error {
	_, err := helm(g.t, append(args, "--kubeconfig", g.Kubeconfig("admin"))...)
	return err
}

// installed returns the release's objects that its pod needs, as the cluster has them.
func (g *liveGateway) installed() release {
	return release{
		g.get("/apis/apps/v1/namespaces/shop/deployments/seawall"), g.get("/api/v1/namespaces/shop/configmaps/seawall"),
		g.get("/api/v1/namespaces/shop/secrets/seawall-keys"), g.get("/api/v1/namespaces/shop/secrets/seawall-grpc"),
	}
}

// startSeawall runs the release's pod, and lists it as Kubernetes' controllers would.
func (g *liveGateway) startSeawall() *pod {
	t := g.t
	p := node{release: g.installed(), names: []string{
		"0.0.0.0:9002", podAddress + ":9002",
		"redis.shop.svc:6379", rig.StartRedis(t).Servers[0].Address.Address, "kafka.shop.svc:9092", rig.FreeAddress(t).Address,
	}}.start(t, "seawall")
	g.listPod()
	return p
}

func (g *liveGateway) listPod() {
	g.apply(parse(g.t, fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
  metadata: {name: seawall, namespace: shop, labels: {kubernetes.io/service-name: seawall}},
  endpoints: [{addresses: [%s]}], ports: [{name: grpc, port: 9002, appProtocol: kubernetes.io/h2c}]}`, podAddress)))
}
