package deploy

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

// startCluster returns an API server whose namespace shop takes only hardened pods.
func startCluster(t *testing.T) *rig.Kubernetes {
	k := rig.StartKubernetes(t)
	k.Apply("/api/v1/namespaces/shop", "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {pod-security.kubernetes.io/enforce: restricted}}}")
	k.Apply("/api/v1/namespaces/shop/serviceaccounts/default", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}")
	return k
}

// define installs the real definitions of the kinds that a release has.
func define(t *testing.T, k *rig.Kubernetes, r release) {
	needed := map[string]bool{}
	for _, o := range r {
		needed[o.text("kind")] = true
	}
	paths, err := filepath.Glob(filepath.Join(rig.Tool(t, "crds"), "*.yaml"))
	rig.Must(t, err)
	for _, path := range paths {
		for _, crd := range split(t, read(t, path)) {
			if crd.text("kind") == "CustomResourceDefinition" && needed[crd.text("spec", "names", "kind")] {
				k.Apply("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/"+crd.text("metadata", "name"), crd.String())
				rig.Eventually(t, "the kind is served", func() bool {
					_, body := k.Do(http.MethodGet, "/apis/"+crd.text("spec", "group")+"/"+crd.text("spec", "versions", 0, "name"), "")
					return strings.Contains(body, crd.text("spec", "names", "plural"))
				})
			}
		}
	}
}

const gatewayExamplePath = "../../../examples/envoy-gateway/module.yaml"

func gatewayExample(t *testing.T) release { return split(t, read(t, gatewayExamplePath)) }

// applyGatewayExample has the API server check each object strictly, and keeps none.
func applyGatewayExample(t *testing.T, k *rig.Kubernetes, r release) {
	k.Apply("/api/v1/namespaces/envoy-gateway-system", "{apiVersion: v1, kind: Namespace, metadata: {name: envoy-gateway-system}}")
	labels := r.find(t, "EnvoyProxy", "").child("spec", "provider", "kubernetes", "envoyDeployment", "pod", "labels")
	for _, o := range r {
		api, kind, selector := "/apis/"+o.text("apiVersion"), o.text("kind"), labels
		if api == "/apis/v1" {
			api = "/api/v1"
		}
		plural := strings.Replace(strings.ToLower(kind)+"s", "ys", "ies", 1)
		path := fmt.Sprintf("%s/namespaces/%s/%s/%s", api, o.text("metadata", "namespace"), plural, o.text("metadata", "name"))
		if status, body := k.Do(http.MethodPatch, path+"?dryRun=All&fieldManager=test&fieldValidation=Strict", o.String()); status/100 != 2 {
			t.Errorf("%s is refused: %s", path, body)
		}
		switch kind {
		case "Service":
			selector = o.child("spec", "selector")
		case "NetworkPolicy":
			selector = o.child("spec", "podSelector", "matchLabels")
		}
		if len(selector) == 0 || selector.String() != labels.String() {
			t.Errorf("%s does not select the gateway's pods", path)
		}
	}
}

func TestExamplesInstall(t *testing.T) {
	t.Parallel()
	k := startCluster(t)
	k.Apply("/api/v1/namespaces/istio-system", "{apiVersion: v1, kind: Namespace, metadata: {name: istio-system}}")
	// The Jobs are only in what `helm template` prints, and so no install makes their accounts.
	for _, account := range []string{"seawall-secrets", "seawall-handover"} {
		k.Apply("/api/v1/namespaces/shop/serviceaccounts/"+account, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: "+account+"}}")
	}
	var all release
	for _, name := range examples(t) {
		all = append(all, render(t, example(name))...)
	}
	gateway := gatewayExample(t)
	define(t, k, append(all, gateway...))
	applyGatewayExample(t, k, gateway)
	inCluster := func(args ...string) {
		t.Helper()
		_, err := helm(t, append(args, "--kubeconfig", k.Kubeconfig("admin"))...)
		rig.Must(t, err)
	}
	secret := func(name string) string {
		_, body := k.Do(http.MethodGet, "/api/v1/namespaces/shop/secrets/"+name, "")
		return parse(t, body).child("data").String()
	}

	var keys string
	for _, name := range examples(t) {
		inCluster("install", "seawall", chart, example(name))
		if keys == "" {
			keys = secret("seawall-keys")
		}
		certificate := secret("seawall-grpc")
		inCluster("upgrade", "seawall", chart, example(name), "--set", "logLevel=warn")
		if !strings.Contains(keys, "keys.json") || secret("seawall-keys") != keys || secret("seawall-grpc") != certificate {
			t.Errorf("%s: the keys or certificates have changed", name)
		}

		for _, o := range render(t, example(name)) {
			switch o.text("kind") {
			case "Deployment", "Job":
				pod := object{"apiVersion": "v1", "kind": "Pod", "metadata": object{"name": "p"}, "spec": o.at("spec", "template", "spec")}
				if status, body := k.Do(http.MethodPatch, "/api/v1/namespaces/shop/pods/p?dryRun=All&fieldManager=test", pod.String()); status/100 != 2 {
					t.Errorf("%s: a pod of %s is refused: %s", name, o.text("metadata", "name"), body)
				}
			case "Service":
				if o.text("spec", "clusterIP") != "None" && strings.Contains(o.child("spec").String(), "9003") {
					t.Errorf("%s: the Service %s has the admin port", name, o.text("metadata", "name"))
				}
			}
		}
		for right, want := range map[string]bool{
			"watch endpointslices shop": name == "edge", "list endpointslices default": false, "patch endpointslices shop": false,
		} {
			words := strings.Fields(right)
			_, body := k.Do(http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews", fmt.Sprintf(`{apiVersion: authorization.k8s.io/v1, kind: SubjectAccessReview,
  spec: {user: "system:serviceaccount:shop:seawall", resourceAttributes: {group: discovery.k8s.io, verb: %s, resource: %s, namespace: %s}}}`, words[0], words[1], words[2]))
			if got := parse(t, body).at("status", "allowed"); got != want {
				t.Errorf("%s: the right to %s: %s", name, right, body)
			}
		}
		inCluster("uninstall", "seawall")
	}
}
