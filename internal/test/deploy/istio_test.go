package deploy

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"seawall/internal/app/proc"
	"seawall/internal/config"
	"seawall/internal/test/rig"
)

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

func startEnvoy(t *testing.T, bootstrap string, listen config.Address, header ...string) site {
	t.Helper()
	envoy, err := proc.Envoy{Program: rig.Tool(t, "envoy")}.Start(t.Context(), []byte(bootstrap), listen)
	rig.Must(t, err)
	t.Cleanup(envoy.Kill)
	return newSite(t, "http://"+listen.Address, nil, header...)
}

// merge is protobuf's: lists are appended to.
func merge(into, patch object) {
	for key, value := range patch {
		switch value := value.(type) {
		case []any:
			old, _ := into[key].([]any)
			into[key] = append(old, value...)
		case map[string]any:
			if into[key] == nil {
				into[key] = map[string]any{}
			}
			merge(into.child(key), value)
		default:
			into[key] = value
		}
	}
}

func managerOf(bootstrap object) object {
	return bootstrap.child("static_resources", "listeners", 0, "filter_chains", 0, "filters", 0, "typed_config")
}

func insertBefore(manager object, name string, filter any) {
	i := slices.IndexFunc(manager.children("http_filters"), func(f object) bool { return f.text("name") == name })
	manager["http_filters"] = slices.Insert(manager["http_filters"].([]any), i, filter)
}

// patchesFor returns the patches that istiod would apply to a gateway, in their order.
// An EnvoyFilter in the root namespace applies in every other too.
func (r release) patchesFor(namespace string, labels object) (patches []object) {
	filters := slices.DeleteFunc(slices.Clone(r), func(o object) bool {
		for key, value := range o.child("spec", "workloadSelector", "labels") {
			if labels[key] != value {
				return true
			}
		}
		return o.text("kind") != "EnvoyFilter" || !slices.Contains([]string{namespace, "istio-system"}, o.text("metadata", "namespace"))
	})
	slices.SortFunc(filters, func(a, b object) int {
		return cmp.Compare(a.at("spec", "priority").(float64), b.at("spec", "priority").(float64))
	})
	for _, filter := range filters {
		for _, patch := range filter.children("spec", "configPatches") {
			if cmp.Or(patch.text("match", "proxy", "metadata", "NAMESPACE"), namespace) == namespace {
				patches = append(patches, patch)
			}
		}
	}
	return patches
}

// startGateway does with a release what istiod would, and runs the result in Envoy.
func startGateway(t *testing.T, r release, sidecar string, shop *rig.Origin, filters ...object) site {
	rule, listen := r.find(t, "DestinationRule", "").child("spec"), rig.FreeAddress(t)
	tls, pool := rule.child("trafficPolicy", "tls"), rule.child("trafficPolicy", "connectionPool", "http")
	client := files(t, r.find(t, "Secret", tls.text("credentialName")))
	bootstrap := parse(t, strings.NewReplacer(
		"$LISTEN", portOf(listen.Address), "$ORIGIN", portOf(shop.Address().Address), "$SIDECAR", portOf(sidecar), "$HOST", rule.text("host"),
		"$REQUESTS", sprint(pool["http2MaxRequests"]), "$PENDING", sprint(pool["http1MaxPendingRequests"]), "$SAN", tls.text("subjectAltNames", 0),
		"$CERT", strconv.Quote(client["tls.crt"]), "$KEY", strconv.Quote(client["tls.key"]), "$CA", strconv.Quote(client["ca.crt"]),
	).Replace(read(t, "testdata/gateway.yaml")))

	manager := managerOf(bootstrap)
	for _, filter := range filters {
		insertBefore(manager, "envoy.filters.http.rbac", map[string]any(filter))
	}
	for _, patch := range r.patchesFor("istio-system", r.find(t, "EnvoyFilter", "").child("spec", "workloadSelector", "labels")) {
		switch value, what := patch.child("patch", "value"), sprint(patch["applyTo"], patch.text("patch", "operation")); what {
		case "NETWORK_FILTER MERGE":
			merge(manager, value.child("typed_config"))
		case "ROUTE_CONFIGURATION MERGE":
			merge(manager.child("route_config"), value)
		case "HTTP_FILTER INSERT_BEFORE":
			insertBefore(manager, patch.text("match", "listener", "filterChain", "filter", "subFilter", "name"), map[string]any(value))
		case "HTTP_FILTER REPLACE":
			name := patch.text("match", "listener", "filterChain", "filter", "subFilter", "name")
			i := slices.IndexFunc(manager.children("http_filters"), func(f object) bool { return f.text("name") == name })
			manager["http_filters"].([]any)[i] = map[string]any(value)
		default:
			t.Fatalf("the test cannot do %s", what)
		}
	}
	return startEnvoy(t, bootstrap.String(), listen)
}

func startSidecar(t *testing.T, r release) *pod {
	return node{release: r, names: []string{
		"redis.shop.svc:6379", rig.StartRedis(t).Servers[0].Address.Address, "kafka.shop.svc:9092", rig.FreeAddress(t).Address,
	}}.start(t, "seawall")
}

func TestIstio(t *testing.T) {
	t.Parallel()
	r, shop := render(t, append(quick(1), example("istio"))...), startShop(t)
	p := startSidecar(t, r)
	s := startGateway(t, r, p.ports[9002].Address, shop)
	// With no CDN in front, the one hop that is trusted is the client's own word.
	rig.WantFindings(t, []string{"--config", p.file(), "--url", s.url, "-H", "Host: shop.example", "--streams", "1100"}, "client address: choose its own")

	s.header = []string{"X-Forwarded-For: 198.51.100.1"}
	s.doesFourJobs(shop)
	s.header = []string{"X-Forwarded-For: 198.51.100.2"}
	s.want(200, "GET", "/catalog/slow")
	s.want(403, "GET", "/catalog/slow", "X-Banned: 1")
	for _, host := range []string{"SHOP.example", "shop.example:8443", "shop.example:x", "a.b.shop.example"} {
		s.want(403, "GET", "/checkout", "Host: "+host)
	}

	p.running[0].Kill()
	s.want(503, "GET", "/checkout")
	for _, a := range []answer{s.want(200, "GET", "/checkout", "Host: other.example", "Seawall-Visitor: x"), s.want(200, "POST", "/checkout/callback/1?a", "Seawall-Room: x")} {
		if !strings.HasSuffix(a.body, " ") {
			t.Errorf("the origin was told %q", a.body)
		}
	}
}

func TestIstioPatchesOnlyTheGatewayThatWasMeant(t *testing.T) {
	t.Parallel()
	labels := object{"istio": "ingressgateway"}
	for _, name := range []string{"istio", "istio-ext-authz"} {
		r := split(t, template(t, example(name)))
		if ours, theirs := r.patchesFor("istio-system", labels), r.patchesFor("blog", labels); len(ours) == 0 || len(theirs) > 0 {
			t.Errorf("%s: our gateway gets %d patches, and one in another namespace %d", name, len(ours), len(theirs))
		}
	}
}

func TestIstiosGatewayGetsARightOnlyIfItNeedsOne(t *testing.T) {
	t.Parallel()
	const made = `istio.selector.gateway\.networking\.k8s\.io/gateway-name=shop`
	for values, want := range map[string]string{
		"logLevel=info": "", made: "shop-istio", made + ",grpc.tls=server": "", made + ",istio.serviceAccount=edge": "edge",
	} {
		var got string
		for _, o := range split(t, template(t, example("istio"), "--set", values)) {
			if o.text("kind") == "RoleBinding" && o.text("subjects", 0, "namespace") == "istio-system" {
				got += o.text("subjects", 0, "name")
			}
		}
		if got != want {
			t.Errorf("%s: the right goes to %q, want %q", values, got, want)
		}
	}
}

func TestIstioByExtAuthz(t *testing.T) {
	t.Parallel()
	values := []string{example("istio-ext-authz"), "--set", "config.limits.per-ip.rate=40/d"}
	r, shop := render(t, values...), startShop(t)
	if got := r.find(t, "AuthorizationPolicy", "").child("spec", "rules", 0, "to", 0, "operation"); sprint(got["hosts"], got["notPaths"]) !=
		"[shop.example shop.example:* shop.example. shop.example.:*] [/checkout/callback]" {
		t.Errorf("the policy covers %v", got)
	}
	notes, err := helm(t, append([]string{"install", "seawall", chart, "--dry-run=client"}, values...)...)
	rig.Must(t, err)
	_, notes, _ = strings.Cut(notes, "meshConfig has this:")
	notes, _, _ = strings.Cut(notes, "Then examine")
	provider := parse(t, notes).child("extensionProviders", 0, "envoyExtAuthzGrpc")

	p := startSidecar(t, r)
	s := startGateway(t, r, p.ports[9002].Address, shop, parse(t, fmt.Sprintf(`{name: authz, typed_config: {
  "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz, failure_mode_allow: %v,
  grpc_service: {envoy_grpc: {cluster_name: "outbound|%v||%s", authority: %[3]s}, timeout: %s}}}`, provider["failOpen"], provider["port"], provider["service"], provider["timeout"])))
	s.isHealthy(p.file())
	s.limits(s.checksTokens())
}

// randomFile returns a file whose waits and bypasses are drawn from a few values.
func randomFile(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	text := fmt.Sprintf(`kafka: {brokers: "127.0.0.1:1", %s}
redis: {url: "redis://127.0.0.1:1"}
cache: {%s}
rooms: {sale: {capacity: 5}}
workloads: {shop: {ready: {urls: ["http://127.0.0.1:1"]}, %s}, blind: {per_pod: {rps: 1}}}
routes:
`, pick("", "timeout: 25s"), pick("", "max_waiters: 1000000"), pick("", "hold: 0s", "hold: 1m500ms, max_held: 7"))
	// Longer prefixes come first, so that no route hides another.
	for i, prefix := range []string{"/a/b/C/", "/a/%62", "/a/b", "/A", "/d"} {
		job := pick("room: sale", "cache: {}", "cache: {max_wait: 250ms}, workload: shop", "cache: {fill_timeout: 20s}, workload: blind", "workload: shop",
			pick("buffer: {topic: t}", "buffer: {topic: t, wait: 45s}"))
		if i != 1 && random.IntN(2) == 0 {
			job = "bypass: true"
		}
		methods := pick("", "methods: post", "methods: [GET, PUT]")
		if i == 1 {
			methods = "methods: DELETE"
		}
		text += fmt.Sprintf("  - {match: {prefix: %q, %s %s}, %s}\n", prefix, pick("", "host: SHOP.example,", "host: [a.shop.example, b.shop.example],"), methods, job)
	}
	return text
}

// The chart works out for gateways what envoy-config does for an edge.
func TestChartAgreesWithEnvoyConfig(t *testing.T) {
	t.Parallel()
	shop := startShop(t)
	for seed := range uint64(8) {
		text, dir := randomFile(rand.New(rand.NewPCG(seed, 9))), t.TempDir()
		file, values := filepath.Join(dir, "seawall.yaml"), filepath.Join(dir, "values.yaml")
		rig.WriteFile(t, filepath.Join(dir, "keys.json"), rig.Extproc(t, "keygen"))
		rig.WriteFile(t, file, "keys_file: keys.json\n"+text)
		rig.WriteFile(t, values, object{"config": parse(t, text), "istio": object{"hosts": []string{"shop.example", "*.shop.example"}, "selector": object{"a": "b"}}}.String())
		pieces := parse(t, rig.Extproc(t, "envoy-config", "--config", file, "--pieces"))
		want, breaker := pieces.child("http_filter", "typed_config"), pieces.at("cluster", "circuit_breakers", "thresholds", 0, "max_requests")
		delete(want, "grpc_service")

		istio := render(t, "--values", values, "--set", "mode=istio")
		patches := istio.find(t, "EnvoyFilter", "").children("spec", "configPatches")
		got := maps.Clone(patches[2].child("patch", "value", "typed_config", "extension_config", "typed_config"))
		delete(got, "grpc_service")
		gateway := render(t, "--values", values, "--set", "mode=envoy-gateway,envoyGateway.gateway=g,envoyGateway.listeners[0].name=l")
		patched := gateway.patchedFilter(t).child("typed_config")
		if patched["xds_matcher"] != nil {
			patched = patched.child("extension_config", "typed_config")
		}
		delete(patched, "grpc_service")
		for what, pair := range map[string][2]any{
			"filter":           {got, want},
			"response headers": {patches[1].child("patch", "value"), pieces.child("route_config")},
			"early mutation":   {patches[0].at("patch", "value", "typed_config", "early_header_mutation_extensions"), pieces.at("http_connection_manager", "early_header_mutation_extensions")},
			"Istio's breaker":  {istio.find(t, "DestinationRule", "").at("spec", "trafficPolicy", "connectionPool", "http", "http2MaxRequests"), breaker},
			"Gateway's policy": {gateway.find(t, "EnvoyExtensionPolicy", "").at("spec", "extProc", 0, "backendSettings", "circuitBreaker", "maxParallelRequests"), breaker},
			"Gateway's filter": {patched, want},
		} {
			if sprint(pair[0]) != sprint(pair[1]) {
				t.Errorf("%s: got %v, want %v, for\n%s", what, pair[0], pair[1], text)
			}
		}
		if want["failure_mode_allow"] == true {
			continue
		}

		// With no sidecar, only a bypass is answered.
		nobody, listen := rig.FreeAddress(t).Address, rig.FreeAddress(t)
		startEnvoy(t, rig.Extproc(t, "envoy-config", "--config", file, "--listen", listen.Address, "--upstream", shop.Address().Address, "--sidecar", nobody), listen)
		mesh := startGateway(t, istio, nobody, shop)
		for _, path := range []string{"/", "/a", "/A/x", "/a/b", "/a/B", "/a/bc", "/a/b/C?q", "/a/b/c", "/a/b/../x", "/a/b/%43", "/d/", "/d//e", "/d;x", "/.seawall/x"} {
			for _, host := range []string{"Host: shop.example:80", "Host: a.shop.example", "Host: c.shop.example"} {
				for _, method := range []string{"GET", "HEAD", "DELETE", "POST"} {
					a := rig.ClientOf(t, listen.Address).Do(method, path, "", host)
					if b := rig.ClientOf(t, strings.TrimPrefix(mesh.url, "http://")).Do(method, path, "", host); a.Status != b.Status {
						t.Fatalf("%s %s, %s: the edge gives %d and the gateway %d, for\n%s", method, path, host, a.Status, b.Status, text)
					}
				}
			}
		}
	}
}

// patchedFilter returns the filter that a release puts into Envoy Gateway's listeners.
func (r release) patchedFilter(t *testing.T) object {
	patches := r.find(t, "EnvoyPatchPolicy", "seawall").children("spec", "jsonPatches")
	i := slices.IndexFunc(patches, func(o object) bool { return strings.Contains(o.text("operation", "jsonPath"), "http_filters") })
	return patches[i].child("operation", "value")
}
