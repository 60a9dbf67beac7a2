//go:build slow

package deploy

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"seawall/internal/config"
	"seawall/internal/test/rig"
)

// translate returns the parts of Envoy Gateway's xDS for a release, by the name of their list.
func translate(t *testing.T, r release) map[string][]object {
	input := read(t, "testdata/envoy-gateway.yaml") + "---\n" + captures("(?s)```yaml bypass\n(.*?)```", read(t, "../../../docs/deploy.md"))[0]
	for _, o := range r {
		switch kind := o.text("kind"); {
		case kind == "Service" && o.text("metadata", "name") == "seawall":
			o.child("spec")["clusterIP"] = "127.0.0.1"
			fallthrough
		case kind == "Secret", strings.Contains(o.text("apiVersion"), "gateway"):
			input += "---\n" + o.String()
		}
	}
	path := filepath.Join(t.TempDir(), "in.yaml")
	rig.WriteFile(t, path, input)
	out, err := rig.Output(command("", rig.Tool(t, "egctl"), "experimental", "translate", "--from", "gateway-api", "--to", "gateway-api,xds", "--file", path))
	rig.Must(t, err)
	if refused := regexp.MustCompile(`(?m)(^.*\n){3}.*status: "False"\n.*`).FindAllString(out, -1); refused != nil {
		t.Fatalf("Envoy Gateway refuses:\n%s", refused)
	}
	parts := map[string][]object{}
	for _, dump := range parse(t, out).children("xds", "shop/shop", "configs") {
		for name := range dump {
			parts[name] = dump.children(name)
		}
		if bootstrap := dump.child("bootstrap"); bootstrap != nil {
			parts["bootstrapExtensions"] = bootstrap.children("bootstrapExtensions")
		}
	}
	return parts
}

// staticResources returns what Envoy would be sent piece by piece, for one bootstrap.
func staticResources(xds map[string][]object) object {
	named := func(list, part, key, name string) object {
		found := xds[list][slices.IndexFunc(xds[list], func(o object) bool { return o.text(part, key) == name })].child(part)
		delete(found, "@type")
		return found
	}
	var clusters []object
	for _, c := range xds["dynamicActiveClusters"] {
		c = named("dynamicActiveClusters", "cluster", "name", c.text("cluster", "name"))
		c["type"], c["loadAssignment"] = "STATIC", named("dynamicEndpointConfigs", "endpointConfig", "clusterName", c.text("name"))
		delete(c, "edsClusterConfig")
		clusters = append(clusters, c)
	}
	listener := xds["dynamicListeners"][len(xds["dynamicListeners"])-1].child("activeState", "listener")
	manager := listener.child("defaultFilterChain", "filters", 0, "typedConfig")
	manager["routeConfig"] = named("dynamicRouteConfigs", "routeConfig", "name", manager.text("rds", "routeConfigName"))
	delete(manager, "rds")
	delete(manager, "accessLog")
	delete(listener, "accessLog")
	delete(listener, "@type")
	return object{"listeners": []object{listener}, "clusters": clusters}
}

// onLoopback moves the listener and the shop of a translated bootstrap.
func onLoopback(bootstrap object, listen config.Address, shop *rig.Origin) string {
	return strings.NewReplacer("portValue: 10080", "portValue: "+portOf(listen.Address), "address: 0.0.0.0", "address: 127.0.0.1",
		"portValue: 8080", "portValue: "+portOf(shop.Address().Address)).Replace(bootstrap.String())
}

func TestSlowEnvoyGateway(t *testing.T) {
	r, shop := render(t, append(quick(0), example("envoy-gateway"), "--set", "config.kafka.timeout=2s,config.cors.origins=https://app.example")...), startShop(t)
	p, resources, listen := startSidecar(t, r), staticResources(translate(t, r)), rig.FreeAddress(t)

	client := files(t, r.find(t, "Secret", "shop-seawall-client"))
	secrets := parse(t, `secrets:
  - {name: shop/shop-seawall-client, tls_certificate: {certificate_chain: {inline_string: `+strconv.Quote(client["tls.crt"])+`}, private_key: {inline_string: `+strconv.Quote(client["tls.key"])+`}}}
  - {name: seawall/shop-ca, validation_context: {trusted_ca: {inline_string: `+strconv.Quote(client["ca.crt"])+`}}}`)
	resources["secrets"] = secrets["secrets"]
	bootstrap := onLoopback(object{"static_resources": resources}, listen, shop)
	bootstrap = regexp.MustCompile(`(?m)^ *sdsConfig:\n *ads: \{\}\n *resourceApiVersion: V3$`).ReplaceAllString(bootstrap, "")
	bootstrap = strings.ReplaceAll(bootstrap, "portValue: 9002", "portValue: "+portOf(p.ports[9002].Address))

	s := startEnvoy(t, bootstrap, listen)
	s.isHealthy(p.file(), "--streams", "1100")
	token := s.checksTokens()
	s.caches(shop)
	s.want(403, "GET", "/catalog/slow", "X-Banned: 1")
	s.limits(token)

	p.running[0].Kill()
	s.want(503, "GET", "/checkout")
	s.answersForTheSidecar()
	if a := s.want(200, "POST", "/checkout/callback", "Seawall-Visitor: forged"); a.body != "/checkout/callback " {
		t.Errorf("the origin was told %q", a.body)
	}
}
