package deploy

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	yaml12 "go.yaml.in/yaml/v4"
	apps "k8s.io/api/apps/v1"
	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	policy "k8s.io/api/policy/v1"
	rbac "k8s.io/api/rbac/v1"
	scheduling "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/yaml"

	"seawall/internal/test/rig"
)

var valueSeeds = flag.Uint64("value-seeds", 24, "how many sets of values TestAnyValuesRenderStrictly tries")

// strictly splits a render as Flux and Argo CD do. They read it as YAML 1.2 and as YAML 1.1,
// and refuse a key or an object that is there twice.
func strictly(t *testing.T, stream string) (r release) {
	t.Helper()
	kinds := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(apps.AddToScheme, batch.AddToScheme, core.AddToScheme, networking.AddToScheme, policy.AddToScheme, rbac.AddToScheme, scheduling.AddToScheme)
	rig.Must(t, groups.AddToScheme(kinds))
	decoder, seen := serializer.NewCodecFactory(kinds, serializer.EnableStrict).UniversalDeserializer(), map[string]bool{}
	for _, document := range regexp.MustCompile(`(?m)^---$`).Split(stream, -1) {
		text, err := yaml.YAMLToJSONStrict([]byte(document))
		var newer any
		if err == nil {
			err = yaml12.Unmarshal([]byte(document), &newer)
		}
		if err != nil {
			t.Fatalf("%v in %s", err, document)
		}
		if newer == nil {
			continue
		}
		if other, err := json.Marshal(newer); err != nil || string(other) != string(text) {
			t.Errorf("YAML 1.1 reads %s, and YAML 1.2 %s (%v)", text, other, err)
		}
		if _, _, err := decoder.Decode(text, nil, nil); err != nil && !runtime.IsNotRegisteredError(err) {
			t.Errorf("%v in %s", err, document)
		}
		var o object
		rig.Must(t, json.Unmarshal(text, &o))
		wantNamesAsText(t, "", map[string]any(o))
		id := sprint(o["kind"], o.at("metadata", "namespace"), o.at("metadata", "name"))
		if seen[id] {
			t.Errorf("%s is there twice", id)
		}
		seen[id], r = true, append(r, o)
	}
	return r
}

// wantNamesAsText checks the kinds whose Go types are not at hand.
func wantNamesAsText(t *testing.T, path string, value any) {
	t.Helper()
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			wantNamesAsText(t, path+" "+key, inner)
		}
	case []any:
		for _, inner := range value {
			wantNamesAsText(t, path, inner)
		}
	case string:
	default:
		if nameOrLabel.MatchString(path) {
			t.Errorf("%s is %v, which is not text", path, value)
		}
	}
}

var nameOrLabel = regexp.MustCompile(`(?i)(name|namespace|host|sni|(labels|annotations|metadata) \S+)$`)

// A chooser makes values that a template could get wrong.
type chooser struct{ *rand.Rand }

func pick[T any](c chooser, among ...T) T { return among[c.IntN(len(among))] }

// name is good for any object, and is not text to one version of YAML or another.
func (c chooser) name() string {
	return pick(c, "123", "010", "0x1f", "0o17", "1e3", "true", "no", "y", "on", "null", "2027-01-10", "12345678901234567890")
}

func (c chooser) text() string {
	return pick(c, c.name(), "", "~", "1.10", "1_000", "12:30", ".inf", "a: b", "a #b", "- a", "*a", "&a", "!a", "{a", "[a", "a, b", "'", `"`, `\`, "%d", "<<",
		" a ", "a\n---\nkind: b", "a\n\n", "\ta", "a\r\nb", "a\u2028b", "é😀")
}

func (c chooser) labels() map[string]any {
	all := map[string]any{}
	for range c.IntN(8) {
		key := pick(c, c.name(), "team", "app.kubernetes.io/name", "app.kubernetes.io/instance", "app.kubernetes.io/component", "app.kubernetes.io/version",
			"app.kubernetes.io/managed-by", "sidecar.istio.io/inject", "istio.io/dataplane-mode", "seawall/state", "seawall/drain",
			"checksum/restart", "kubectl.kubernetes.io/default-container")
		all[key] = pick[any](c, c.text(), c.text(), "\x7f\u0085", true, 9003, 20270110)
	}
	return all
}

// values go on top of an example.
func (c chooser) values(example string) object {
	workload, topic, many := c.name(), c.name(), pick(c, 3, 1_000_000)
	tolerations := []any{object{"key": c.name(), "value": c.name()}}
	config := object{
		"redis": object{"url": "redis://redis"}, "kafka": object{"brokers": []string{"kafka:9092"}},
		"drains": object{topic: object{"url": "http://shop", "group": pick[any](c, c.name(), 20270110)}},
		"workloads": object{"edge": object{"edge": true}, workload: object{
			"ready":  object{"kubernetes": object{"service": c.name(), "namespace": pick[any](c, c.name(), 20270110)}},
			"guards": []any{object{"prometheus": "http://prometheus", "query": c.text(), "max": 1}},
		}},
	}
	v := object{
		"config": config, "podLabels": c.labels(), "podAnnotations": c.labels(), "nodeSelector": c.labels(), "tolerations": tolerations,
		"files": object{c.name(): c.text() + pick(c, "", "\x7f", "\u0085")}, "secrets": []string{c.name()}, "priorityClassName": c.name(),
		"image": object{"tag": c.name()}, "imagePullSecrets": []any{object{"name": c.name()}}, "keys": object{"existingSecret": pick(c, "", c.name())},
		"state": object{"storageClass": c.name()}, "clusterDomain": c.name(), "replicas": many,
		"edge": object{
			"tlsSecret": pick(c, "", c.name()), "service": object{"annotations": c.labels()}, "ipv6": c.IntN(2) == 0,
			"upstreamTLS": object{"enabled": true, "name": c.text(), "caSecret": c.name()}, "tracing": object{"collector": c.name() + ":30"},
		},
		"istio":         object{"namespace": c.name(), "provider": c.name(), "serviceAccount": c.name(), "selector": object{c.name(): c.name()}, "hosts": []string{c.name()}},
		"envoyGateway":  object{"gateway": c.name(), "namespace": c.name(), "listeners": []any{object{"name": c.name()}}},
		"networkPolicy": object{"monitoringNamespace": c.name(), "kedaNamespace": c.name()},
		"scaling":       object{"workloads": object{workload: object{"min": many, "max": many}}, "edge": object{"enabled": c.IntN(2) == 0}},
		"drain":         object{"authenticationRef": c.name(), "scaling": object{topic: object{"partitions": many, "lag": many}}},
		"monitoring":    object{"serviceMonitor": true, "rules": true, "labels": c.labels()},
		"headroom": object{
			"replicas": many, "priority": -many, "cutoff": -many, "requests": object{"cpu": 0.5}, "existingPriorityClass": pick(c, "", c.name()),
			"nodeSelector": c.labels(), "tolerations": tolerations,
		},
	}
	if c.IntN(2) == 0 {
		v["grpc"] = object{"serverSecret": c.name(), "clientSecret": c.name()}
	}
	if example == "minimal" { // it has a volume in place of Redis
		delete(config, "redis")
		delete(v, "replicas")
		delete(v, "scaling")
	}
	return v
}

func TestAnyValuesRenderStrictly(t *testing.T) {
	t.Parallel()
	all := examples(t)
	for seed := range *valueSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c, base, file := chooser{rand.New(rand.NewPCG(seed, 0))}, all[int(seed)%len(all)], filepath.Join(t.TempDir(), "values.yaml")
			text, err := json.Marshal(c.values(base))
			rig.Must(t, err)
			rig.WriteFile(t, file, strings.NewReplacer("\x7f", `\u007f`, "\u0085", `\u0085`).Replace(string(text)))
			var v object
			rig.Must(t, json.Unmarshal(text, &v))
			out, err := rig.Output(exec.Command(rig.Tool(t, "helm"), "template", c.name(), chart, "--namespace", c.name(), example(base), "--values", file))
			rig.Must(t, err)
			wantValuesKept(t, v, strictly(t, out))
		})
	}
}

// wantValuesKept checks that each value has arrived as it was given, unless the chart depends on its own.
func wantValuesKept(t *testing.T, v object, r release) {
	has := func(what string, got, want object, but ...string) {
		t.Helper()
		for key, value := range want {
			if number, ok := value.(float64); ok {
				value = int(number)
			}
			if !slices.Contains(but, key) && got[key] != fmt.Sprint(value) {
				t.Errorf("%s: %s is %q, want %q", what, key, got[key], fmt.Sprint(value))
			}
		}
	}
	for _, o := range r {
		name, pod := o.text("metadata", "name"), o.child("spec", "template")
		switch kind := o.text("kind"); {
		case kind == "Deployment":
			selector := o.child("spec", "selector", "matchLabels")
			has(name, pod.child("metadata", "labels"), selector)
			if !strings.HasSuffix(name, "-headroom") {
				has(name, pod.child("metadata", "labels"), v.child("podLabels"), append(slices.Collect(maps.Keys(selector)), "seawall/state")...)
				has(name, pod.child("metadata", "annotations"), v.child("podAnnotations"), "checksum/restart")
				has(name, pod.child("spec", "nodeSelector"), v.child("nodeSelector"))
				if sum := pod.text("metadata", "annotations", "checksum/restart"); len(sum) != 64 {
					t.Errorf("%s has the checksum %q", name, sum)
				}
			}
		case kind == "ServiceMonitor" || kind == "PrometheusRule":
			has(kind, o.child("metadata", "labels"), v.child("monitoring", "labels"))
		case kind == "ConfigMap" && o.text("data", "seawall.yaml") != "":
			has(kind, o.child("data"), v.child("files"))
			file := parse(t, o.text("data", "seawall.yaml"))
			for workload := range v.child("config", "workloads") {
				if got, want := sprint(file.at("workloads", workload, "guards")), sprint(v.at("config", "workloads", workload, "guards")); got != want {
					t.Errorf("the guards are %q, want %q", got, want)
				}
			}
		}
	}
}

func TestRenderRefusesWhatNoParserWouldTake(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		`podLabels={"version": 1.10}`:                             "podLabels/version",
		`tolerations=[{"key": "spot", "value": true}]`:            "tolerations/0/value",
		`config.cookie={"domain": "\u007f"}`:                      "control character",
		`scaling.workloads.edge={"max": 3, "deployment": "shop"}`: "can have only one autoscaler",
		`affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms=[{"matchExpressions": [{"values": [5]}]}]`: "values/0",
	} {
		if _, err := helm(t, "template", "seawall", chart, example("edge"), "--set-json", values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", values, err, want)
		}
	}
}
