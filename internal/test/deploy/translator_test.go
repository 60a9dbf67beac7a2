//go:build slow

package deploy

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"seawall/internal/config"
	"seawall/internal/test/rig"
)

// translate returns the parts of Envoy Gateway's xDS for a release, by the name of their list.
func translate(t *testing.T, r release) map[string][]object {
	input := read(t, "testdata/envoy-gateway.yaml") + "---\n" + captures("(?s)```yaml bypass\n(.*?)```", read(t, "../../../docs/deploy.md"))[0]
	for _, o := range r {
		if strings.Contains(o.text("apiVersion"), "gateway") {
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
