package deploy

import (
	"cmp"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"seawall/internal/test/rig"
)

const chart = "../../../charts/seawall"

func example(name string) string { return "--values=" + filepath.Join(chart, "examples", name+".yaml") }

func examples(t *testing.T) (names []string) {
	paths, err := filepath.Glob(filepath.Join(chart, "examples", "*.yaml"))
	rig.Must(t, err)
	for _, path := range paths {
		names = append(names, strings.TrimSuffix(filepath.Base(path), ".yaml"))
	}
	return names
}

func command(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	return cmd
}

func helm(t *testing.T, args ...string) (string, error) {
	return rig.Output(exec.Command(rig.Tool(t, "helm"), append(args, "--namespace=shop")...))
}

// An object is a manifest, or any part of one.
type object map[string]any

func parse(t *testing.T, text string) (o object) {
	t.Helper()
	rig.Must(t, yaml.Unmarshal([]byte(text), &o))
	return o
}

// at follows keys and indexes. It gives nil where a key is absent.
func (o object) at(path ...any) any {
	var v any = map[string]any(o)
	for _, step := range path {
		if i, isIndex := step.(int); isIndex {
			v = v.([]any)[i]
		} else if m, ok := v.(map[string]any); ok {
			v = m[step.(string)]
		}
	}
	return v
}

func (o object) child(path ...any) object {
	m, _ := o.at(path...).(map[string]any)
	return m
}

func (o object) children(path ...any) (all []object) {
	list, _ := o.at(path...).([]any)
	for _, item := range list {
		all = append(all, item.(map[string]any))
	}
	return all
}

func (o object) text(path ...any) string {
	s, _ := o.at(path...).(string)
	return s
}

func (o object) String() string {
	text, _ := yaml.Marshal(o)
	return string(text)
}

func (o object) into(t *testing.T, typed any) {
	t.Helper()
	rig.Must(t, yaml.UnmarshalStrict([]byte(o.String()), typed))
}

// A release is all that a render makes.
type release []object

func split(t *testing.T, stream string) (r release) {
	for _, document := range regexp.MustCompile(`(?m)^---$`).Split(stream, -1) {
		if o := parse(t, document); o != nil {
			r = append(r, o)
		}
	}
	return r
}

func template(t *testing.T, args ...string) string {
	t.Helper()
	out, err := helm(t, append([]string{"template", "seawall", chart}, args...)...)
	rig.Must(t, err)
	return out
}

// render returns a release as it is once its Jobs have filled the Secrets, and have taken away
// the EnvoyFilter that lets requests pass.
func render(t *testing.T, args ...string) release {
	t.Helper()
	r := split(t, template(t, args...))
	r.fillSecrets(t)
	return slices.DeleteFunc(r, func(o object) bool {
		return o.text("kind") == "EnvoyFilter" && strings.HasSuffix(o.text("metadata", "name"), "-starting")
	})
}

// find returns the first object of a kind, with a name if one is given.
func (r release) find(t *testing.T, kind, name string) object {
	t.Helper()
	i := slices.IndexFunc(r, func(o object) bool {
		own := o.text("metadata", "name")
		return o.text("kind") == kind && own == cmp.Or(name, own)
	})
	if i < 0 {
		t.Fatalf("there is no %s %s", kind, name)
	}
	return r[i]
}

func TestExamplesEnableEveryObject(t *testing.T) {
	t.Parallel()
	var rendered string
	for _, name := range examples(t) {
		out, err := helm(t, "template", "seawall", chart, example(name))
		rig.Must(t, err)
		rendered += out + "\n"
		if out, err := helm(t, "lint", "--strict", chart, example(name)); err != nil {
			t.Errorf("%s: %s", name, out)
		}
	}
	templates, err := filepath.Glob(filepath.Join(chart, "templates", "*.yaml"))
	rig.Must(t, err)
	for _, path := range templates {
		for _, kind := range regexp.MustCompile(`(?m)^kind: \w+\n`).FindAllString(read(t, path), -1) {
			if !regexp.MustCompile(`# Source: \S+/` + filepath.Base(path) + `\n(#.*\n)*apiVersion.*\n` + kind).MatchString(rendered) {
				t.Errorf("no example makes the %s of %s", kind, path)
			}
		}
	}
}

func TestRenderRefusesWhatWouldNotWork(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"minimal", "replicas=2", "several replicas need config.redis: without it each has its own line"},
		{"minimal", "scaling.edge.enabled=true,config.workloads.e.edge=true", "several replicas need config.redis"},
		{"minimal", "edge.upstream=", "give the origin"},
		{"minimal", "replica=2", "'replica' not allowed"},
		{"minimal", "config.route=1", "'route' not allowed"},
		{"minimal", "config.keys_file=k", "the chart decides it"},
		{"minimal", "config.redis.url=redis://:secret@redis", "password in a ConfigMap"},
		{"minimal", "config.cache.memory=1GiB", "give at least 1280Mi"},
		{"minimal", "resources.limits.memory=400000000", "give at least 512Mi"},
		{"edge", "config.kafka.memory=0.5 gb", "give at least 989Mi"},
		{"istio", "edge.module=true", "'/mode': value must be 'edge'"},
		{"module", "edge.image.version=1.38.3", "needs Envoy 1.39 or later, but found v1.38"},
		{"module", "edge.image.tag=distroless-v1.36.2", "needs Envoy 1.39 or later, but found v1.36"},
		{"module", "resources.limits.memory=1Ti", "write memory: 1Ti in Mi or Gi"},
		{"edge", "headroom.priority=-1000", "would add no node"},
		{"edge", "headroom.priority=0", "headroom/priority"},
		{"edge", "scaling.workloads.shoop.max=3", "no such workload"},
		{"edge", "config.workloads.edge.edge=false", "a workload with edge: true"},
		{"edge", "config.kafka.tls.server_name=kafka", "needs a TriggerAuthentication"},
		{"istio", "mode=istio-ext-authz,istio.hosts={shop.example}", "use mode: istio"},
		{"istio", "istio.hosts=null", "name the hosts"},
		{"edge", "scaling.edge.max=1", "the min of edge is above its max"},
		{"edge", "scaling.workloads.shop.deployment=" + strings.Repeat("a", 55), "54 characters"},
		// A template takes any text for true, so this would let the gateway skip the room.
		{"istio", "config.routes[2].bypass=no", "routes/2/bypass"},
		{"edge", "config.workloads.shop.edge=off", "workloads/shop/edge"},
		{"envoy-gateway", "trustedHops=1", "clientIPDetection"},
	} {
		if _, err := helm(t, "template", "seawall", chart, example(c[0]), "--set", c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s with %s: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
}

func TestScaledObjects(t *testing.T) {
	t.Parallel()
	r := render(t, example("edge"), "--set", "drain.scaling.orders.max=50")
	for name, want := range map[string]string{"shop": "0 60 external-push cpu", "seawall": "2 20 external-push cpu", "seawall-drain-orders": "1 12 kafka"} {
		spec := r.find(t, "ScaledObject", name).child("spec")
		got := sprint(spec["minReplicaCount"], spec["maxReplicaCount"])
		for _, trigger := range spec.children("triggers") {
			got += " " + trigger.text("type")
		}
		if got != want || spec.text("scaleTargetRef", "name") != name {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
		// An upgrade must not undo what the autoscaler has done.
		if name != "shop" && r.find(t, "Deployment", name).at("spec", "replicas") != nil {
			t.Errorf("%s has a number of replicas", name)
		}
	}
}

func TestCPUTriggerStandsBesideNoGuardAndNoFallback(t *testing.T) {
	t.Parallel()
	const guard = "config.workloads.shop.guards[0].max=1"
	for values, wantCPU := range map[string]bool{
		"scaling.workloads.shop.fallback=2": true, "scaling.workloads.shop.cpu=0": false, guard: false, guard + ",scaling.workloads.shop.cpu=50": true,
	} {
		spec := render(t, example("edge"), "--set", values).find(t, "ScaledObject", "shop").child("spec")
		if hasCPU := len(spec.children("triggers")) == 2; hasCPU != wantCPU || hasCPU == (spec["fallback"] != nil) {
			t.Errorf("%s: got %s", values, spec)
		}
	}
}

func TestEveryReleaseHasServicesOfItsOwn(t *testing.T) {
	t.Parallel()
	label, long, seen := regexp.MustCompile(`^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$`), strings.Repeat("a", 52), map[string]bool{}
	for _, name := range []string{"shop", "2027-sale", "shop.example", "shop-example", long + "1", long + "2"} {
		out, err := helm(t, "template", name, chart, example("edge"))
		rig.Must(t, err)
		for _, o := range split(t, out) {
			if service := o.text("metadata", "name"); o.text("kind") == "Service" {
				if !label.MatchString(service) || seen[service] {
					t.Errorf("the release %s has the Service %s", name, service)
				}
				seen[service] = true
			}
		}
	}
}

func TestKEDAFindsBrokersFromItsOwnNamespace(t *testing.T) {
	t.Parallel()
	r := render(t, example("edge"), "--set", "config.kafka.brokers={kafka:9092,kafka.other:9092,10.0.0.1:9092,[fd00::1]:9092}")
	got := r.find(t, "ScaledObject", "seawall-drain-orders").text("spec", "triggers", 0, "metadata", "bootstrapServers")
	if want := "kafka.shop.svc:9092,kafka.other:9092,10.0.0.1:9092,[fd00::1]:9092"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPatchesForListenersThatShareAPort(t *testing.T) {
	t.Parallel()
	r := render(t, example("envoy-gateway"), "--set-json", `envoyGateway.listeners=[{"name": "a"},
		{"name": "b", "sharesPort": {"first": "a", "protocol": "HTTP"}}, {"name": "d", "sharesPort": {"first": "c", "protocol": "HTTPS"}}]`)
	patches := map[string]int{}
	for _, patch := range r.find(t, "EnvoyPatchPolicy", "").children("spec", "jsonPatches") {
		patches[filepath.Ext(patch.text("type"))[1:]+" "+filepath.Base(patch.text("name"))]++
	}
	if got, want := sprint(patches), "map[Cluster 0:1 Listener a:11 Listener c:11 RouteConfiguration a:16 RouteConfiguration d:16]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
