//go:build keda

package deploy

import (
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

// No scaler answers here, so the HPA only keeps the edge above its min. A fall would not be made good.
func TestKEDATakesOverTheEdgeAtItsSize(t *testing.T) {
	k := rig.StartKEDA(t)
	kubeconfig := "--kubeconfig=" + k.Kubeconfig("admin")
	upgrade := func(how string) func(*testing.T, ...string) {
		return func(t *testing.T, args ...string) {
			_, err := helm(t, append([]string{"upgrade", "--install", how, kubeconfig}, args...)...)
			rig.Must(t, err)
		}
	}
	// As Argo CD does, this applies the hooks and runs their Job, and then applies the rest.
	sync := func(how ...string) func(*testing.T, ...string) {
		return func(t *testing.T, args ...string) {
			out, err := helm(t, append([]string{"template"}, args...)...)
			rig.Must(t, err)
			phases := map[bool]release{}
			for _, o := range split(t, out) {
				early := o.text("metadata", "annotations", "argocd.argoproj.io/hook") == "PreSync"
				phases[early] = append(phases[early], o)
			}
			apply := func(r release) {
				var stream strings.Builder
				for _, o := range r {
					stream.WriteString("---\n" + o.String())
				}
				cmd := exec.Command(rig.Tool(t, "kubectl"), append([]string{"apply", "--filename=-", "--cache-dir", t.TempDir(), kubeconfig}, how...)...)
				cmd.Stdin = strings.NewReader(stream.String())
				_, err := rig.Output(cmd)
				rig.Must(t, err)
			}
			if hooks := phases[true]; hooks != nil {
				apply(hooks)
				pod := hooks.find(t, "Job", "").child("spec", "template", "spec")
				rig.Eventually(t, "the Job has succeeded", func() bool {
					return syncer{k.Kubernetes, t}.runAs(pod.text("serviceAccountName"), argsOf(pod)...) == nil
				})
			}
			apply(phases[false])
		}
	}

	for name, deploy := range map[string]func(*testing.T, ...string){
		"helm-server": upgrade("--server-side=true"), "helm-client": upgrade("--server-side=false"),
		"sync-server": sync("--server-side", "--force-conflicts", "--field-manager=argocd-controller"), "sync-client": sync(),
	} {
		t.Run(name, func(t *testing.T) {
			size := func() any {
				_, body := k.Do(http.MethodGet, "/apis/apps/v1/namespaces/shop/deployments/"+name+"-seawall", "")
				return parse(t, body).at("spec", "replicas")
			}
			values := []string{name, chart, example("module"), "--set=replicas=5,config.workloads.edge.edge=true"}
			step := func(what, more string, want float64) {
				t.Helper()
				deploy(t, append(slices.Clone(values), "--set", more)...)
				if size() != want {
					t.Fatalf("after %s, the edge has %v pods, want %v", what, size(), want)
				}
			}
			const scaled = "scaling.edge.enabled=true"
			step("the install", "logLevel=info", 5)
			step("turning on scaling.edge", scaled, 5)
			step("another upgrade", scaled+",logLevel=warn", 5)
			deploy(t, append(slices.Clone(values), "--set", scaled+",scaling.edge.min=7")...)
			rig.Eventually(t, "the HPA has added pods", func() bool { return size() == 7.0 })
			step("an upgrade with more pods than replicas", scaled, 7)
			step("yet another upgrade", scaled+",logLevel=warn", 7)
			if name == "helm-server" {
				manifest, err := helm(t, "get", "manifest", name, kubeconfig)
				rig.Must(t, err)
				if replicas := split(t, manifest).find(t, "Deployment", "").at("spec", "replicas"); replicas != nil {
					t.Errorf("a rollback would set the edge to %v pods", replicas)
				}
			}
		})
	}
}
