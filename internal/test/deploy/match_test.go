package deploy

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"seawall/internal/config"
	"seawall/internal/route"
	"seawall/internal/test/rig"
	"seawall/internal/web"
)

func TestChartKnowsEveryUseOfARoom(t *testing.T) {
	t.Parallel()
	routes := func(job string) string { return `--set-json=config.routes=[{` + job + `}]` }
	for job, failsOpen := range map[string]bool{`"room": "sale"`: false, `"entrance": "sale"`: false, `"ends_session": "sale"`: true} {
		policy := render(t, example("envoy-gateway"), routes(job)).find(t, "EnvoyPatchPolicy", "seawall-started")
		if got := policy.at("spec", "jsonPatches", 1, "operation", "value", "overrides", "failure_mode_allow"); got != failsOpen {
			t.Errorf("%s: failOpen is %v", job, got)
		}
	}
	for value, needsExtProc := range map[string]bool{`true`: true, `"sale"`: true, `false`: false, `"false"`: false, `"No"`: false, `"off"`: false} {
		_, err := helm(t, "template", "seawall", chart, example("istio-ext-authz"), routes(`"ends_session": `+value))
		if refused := err != nil; refused != needsExtProc || refused && !strings.Contains(err.Error(), "use mode: istio") {
			t.Errorf("ends_session: %s under ext_authz: got %v", value, err)
		}
	}
}

func TestBypassesThatAModeCannotMakeAreRefused(t *testing.T) {
	t.Parallel()
	const guard = `{"match": {"query": "buy"}, "room": "sale"}`
	for _, c := range [][4]string{
		{"istio-ext-authz", `{"path": "/*/hook"}`, "", "can bypass only an exact path"},
		{"istio-ext-authz", `{"path": "/hook/**"}`, "", "can bypass only an exact path"},
		{"istio-ext-authz", `{"path": "/hook", "methods": "POST"}`, "", "can bypass only an exact path"},
		{"istio-ext-authz", `{"prefix": "/hook", "host": "*.shop.example"}`, "", "can bypass only an exact path"},
		{"istio-ext-authz", `{"prefix": "/hook"}`, "," + guard, "sees no query"},
		{"istio", `{"paths": "/hook"}`, "", "'paths' not allowed"},
	} {
		routes := fmt.Sprintf(`--set-json=config.routes=[{"match": %s, "bypass": true}%s]`, c[1], c[2])
		if _, err := helm(t, "template", "seawall", chart, example(c[0]), routes); err == nil || !strings.Contains(err.Error(), c[3]) {
			t.Errorf("%s with %s: got %v, want %q", c[0], c[1], err, c[3])
		}
	}
}

func TestAuthorizationPolicyLeavesOutExactPaths(t *testing.T) {
	t.Parallel()
	r := render(t, example("istio-ext-authz"), `--set-json=config.routes=[{"match": {"path": "/{org}/{event}/CART/**"}, "room": "sale"},
		{"match": {"prefix": ["/control", "/a/b/cart"]}, "bypass": true}, {"match": {"path": "/_stripe/webhook/"}, "bypass": true}]`)
	got := r.find(t, "AuthorizationPolicy", "").at("spec", "rules", 0, "to", 0, "operation", "notPaths")
	if want := "[/control /_stripe/webhook]"; sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

// randomPatterns returns a file of bypasses and guards that overlap in many ways.
// It ends with a room, so that Envoy fails closed.
func randomPatterns(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	paths := func() string {
		return pick(`path: "/{x}/b/**"`, `path: "/a/*"`, `path: "/**/*.css"`, `path: ["/A/b/", "/d/**/x*y"]`, `prefix: [/a/b, /d]`, `path: "/*/%62/c"`, `prefix: /a`)
	}
	text := "rooms: {sale: {capacity: 5}}\nlimits: {l: {key: ip, rate: 1/s}}\nroutes:\n"
	for range 5 {
		job, query := pick("bypass: true", "bypass: true", "bypass: true", "room: sale", "limits: l", "cache: {}"), ""
		if job == "limits: l" {
			query = pick("", "query: [add.it, q],")
		}
		hosts := pick("", "", "host: shop.example,", `host: "*.shop.example",`, `host: [a.shop.example, "*.b.shop.example"],`)
		text += fmt.Sprintf("  - {match: {%s, %s %s %s}, %s}\n", paths(), hosts, query, pick("", "", "methods: post", "methods: GET"), job)
	}
	return text + fmt.Sprintf("  - {match: {%s, query: buy}, room: sale}\n", paths())
}

// namesMethod matches the targets in which Envoy has to suspect an override of the method.
var namesMethod = regexp.MustCompile(route.QueryRegexp([]string{route.MethodParameter}))

// With no sidecar, only a bypass is answered. An edge and a gateway must bypass the
// same requests, and only those that the sidecar would have forwarded untouched.
func TestBypassesWithPatterns(t *testing.T) {
	t.Parallel()
	shop, random, dir := startShop(t), rand.New(rand.NewPCG(14, 1)), t.TempDir()
	path, values := filepath.Join(dir, "seawall.yaml"), filepath.Join(dir, "values.yaml")
	rig.WriteFile(t, filepath.Join(dir, "keys.json"), rig.Extproc(t, "keygen"))
	bypassed := 0
	for files := 0; files < 8; {
		text := randomPatterns(random)
		rig.WriteFile(t, path, "keys_file: keys.json\n"+text)
		file, err := config.Load(path)
		if err != nil && strings.Contains(err.Error(), "can be reached") {
			continue
		}
		rig.Must(t, err)
		files++
		var routes []route.Route
		for _, r := range file.Routes {
			routes = append(routes, r.Compile())
		}
		table := route.NewTable(routes)

		nobody, listen := rig.FreeAddress(t).Address, rig.FreeAddress(t)
		startEnvoy(t, rig.Extproc(t, "envoy-config", "--config", path, "--listen", listen.Address, "--upstream", shop.Address().Address, "--sidecar", nobody), listen)
		rig.WriteFile(t, values, object{"config": parse(t, text), "istio": object{"hosts": []string{"shop.example", "*.shop.example"}, "selector": object{"a": "b"}}}.String())
		mesh := startGateway(t, render(t, "--values", values, "--set", "mode=istio"), nobody, shop)
		edge, gateway := rig.ClientOf(t, listen.Address), rig.ClientOf(t, strings.TrimPrefix(mesh.url, "http://"))

		for range 500 {
			req := randomRequest(random)
			lines := []string{"Host: " + req.Host}
			for _, f := range req.Header {
				lines = append(lines, f.Name+": "+f.Value)
			}
			atEdge := edge.Do(req.Method, req.Target, "", lines...).Status != 503
			atGateway := gateway.Do(req.Method, req.Target, "", lines...).Status != 503
			found, err := table.Find(req)
			mayBypass := err == nil && found.Route != route.None && file.Routes[found.Route].Bypass && len(found.Others) == 0 && !strings.HasPrefix(req.Path()+"/", "/.seawall/")
			// Where a bypass names no host, Envoy may leave it to the sidecar to judge another route's.
			inDoubt := mayBypass && slices.ContainsFunc(file.Routes, func(r *config.Route) bool { return !r.Bypass && len(r.Match.Hosts) > 0 }) &&
				slices.ContainsFunc(file.Routes, func(r *config.Route) bool { return r.Bypass && len(r.Match.Hosts) == 0 })
			inDoubt = inDoubt || len(req.Header) > 0 || namesMethod.MatchString(req.Target)
			mustBypass := mayBypass && !found.Ambiguous && !table.NeedsSidecar(req)
			if (atEdge || atGateway) && !mayBypass || !inDoubt && (atEdge != atGateway || mustBypass && !atEdge) {
				t.Fatalf("%s %s%s %v: bypassed at the edge: %v, at the gateway: %v; the sidecar finds %+v, %v, in\n%s",
					req.Method, req.Host, req.Target, req.Header, atEdge, atGateway, found, err, text)
			}
			if atEdge {
				bypassed++
			}
		}
	}
	if bypassed < 100 {
		t.Errorf("only %d requests were bypassed", bypassed)
	}
}

func randomRequest(random *rand.Rand) *web.Request {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	host := func() string { return pick("shop.example:80", "a.shop.example", "C.shop.example", "x.b.shop.example") }
	target := func() string {
		return pick("/a", "/a", "/a", "/A", "/d", "/d", "/e", "/.seawall", "/index.php/a") + pick("", "/b", "/b", "/b", "/B", "/x1y", "/%62", "/..") +
			pick("", "", "/", "/c", "/s.css", "/s.CSS", ".css", "/xy/") + pick("", "", "", "?page=%2F", "?buy", "?x=1;B%55Y[]=", "?add_it=1", "?x=buy", "?_method=get")
	}
	req := &web.Request{Method: pick("GET", "POST", "DELETE"), Host: host(), Target: target()}
	overrides := web.Header{
		{Name: "x-original-url", Value: target()}, {Name: "x-http-method-override", Value: pick("GET", "post")},
		{Name: "x-forwarded-host", Value: host()}, {Name: "forwarded", Value: "for=192.0.2.1;host=" + host()},
	}
	if i := random.IntN(2 * len(overrides)); i < len(overrides) {
		req.Header = overrides[i : i+1]
	}
	return req
}

// Each of these guards reaches into each bypass, with index.php for the organiser.
func TestBypassesBehindManyGuards(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path, text := filepath.Join(dir, "seawall.yaml"), "keys_file: keys.json\nrooms: {sale: {capacity: 5}}\nroutes:\n"
	for i := range 12 {
		text += fmt.Sprintf("  - {match: {path: '/{org}/event-%d/cart/**'}, room: sale}\n", i)
	}
	text += "  - {match: {prefix: /index.php/admin}, bypass: true}\n"
	for i := range 8 {
		text += fmt.Sprintf("  - {match: {path: '/{org}/hook-%d/**'}, bypass: true}\n", i)
	}
	rig.WriteFile(t, filepath.Join(dir, "keys.json"), rig.Extproc(t, "keygen"))
	rig.WriteFile(t, path, text)
	nobody, listen := rig.FreeAddress(t).Address, rig.FreeAddress(t)
	startEnvoy(t, rig.Extproc(t, "envoy-config", "--config", path, "--listen", listen.Address, "--upstream", startShop(t).Address().Address, "--sidecar", nobody), listen)
	edge := rig.ClientOf(t, listen.Address)
	for _, c := range []struct {
		target   string
		header   []string
		bypassed bool
	}{
		{"/big/hook-7/paid", nil, true},
		{"/index.php/admin/orders", nil, true},
		{"/index.php/admin/event-11/cart", nil, false},
		{"/index.php/hook-7/event-11/cart", nil, false},
		{"/Index.PHP/hook-7/event-0/cart.json", nil, false},
		{"/big/hook-7/paid", []string{"X-Original-URL: /index.php/hook-7/event-0/cart"}, false},
	} {
		if status := edge.Do("GET", c.target, "", c.header...).Status; (status != 503) != c.bypassed {
			t.Errorf("%s %v: got %d with no sidecar, want bypassed: %v", c.target, c.header, status, c.bypassed)
		}
	}
}
