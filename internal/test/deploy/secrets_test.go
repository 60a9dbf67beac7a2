package deploy

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"seawall/internal/app/secrets"
	"seawall/internal/test/rig"
)

// fillSecrets does to the manifests what the Job does in a cluster.
func (r release) fillSecrets(t *testing.T) {
	flags := map[string]string{}
	for _, word := range argsOf(r.job("fill-secrets")) {
		name, value, _ := strings.Cut(word, "=")
		flags[name] = value
	}
	keys, err := secrets.NewKeys()
	rig.Must(t, err)
	server, client, err := secrets.NewCertificates(flags["--host"], time.Now())
	rig.Must(t, err)
	for flag, made := range map[string]secrets.Files{"--keys": keys, "--server": server, "--client": client} {
		if name := flags[flag]; name != "" {
			r.find(t, "Secret", filepath.Base(name))["data"] = parse(t, object{"data": made}.String())["data"]
		}
	}
}

func TestTwoRendersAreTheSame(t *testing.T) {
	t.Parallel()
	for _, name := range examples(t) {
		first := template(t, example(name))
		if template(t, example(name)) != first {
			t.Errorf("%s: two renders differ", name)
		}
		for _, o := range split(t, first) {
			if o.text("kind") == "Secret" && (o["data"] != nil || o["stringData"] != nil) {
				t.Errorf("%s: a render gives away %s", name, o)
			}
		}
	}
	own := split(t, template(t, example("istio"), "--set", "keys.existingSecret=k,grpc.serverSecret=s,grpc.clientSecret=c"))
	if slices.ContainsFunc(own, func(o object) bool { return o.text("kind") == "Secret" }) || own.job("fill-secrets") != nil {
		t.Error("a release that is given its Secrets makes some")
	}
}

// A syncer applies what `helm template` prints and runs its Job, as Argo CD and a kubelet would.
type syncer struct {
	*rig.Kubernetes
	t *testing.T
}

func (s syncer) sync() {
	s.t.Helper()
	r := split(s.t, template(s.t, example("istio")))
	for _, o := range r {
		if group, ok := map[string]string{
			"Secret": "/api/", "ServiceAccount": "/api/", "Role": "/apis/", "RoleBinding": "/apis/", "Job": "/apis/",
		}[o.text("kind")]; ok {
			s.Apply(fmt.Sprintf("%s%s/namespaces/%s/%ss/%s", group, o.text("apiVersion"), o.text("metadata", "namespace"),
				strings.ToLower(o.text("kind")), o.text("metadata", "name")), o.String())
		}
	}
	// The API server learns of a new right a moment later. The kubelet runs a failed pod again.
	rig.Eventually(s.t, "the Job has succeeded", func() bool { return s.runJob(r, "fill-secrets") == nil })
}

func (s syncer) runAs(account string, args ...string) error {
	_, body := s.Do(http.MethodPost, "/api/v1/namespaces/shop/serviceaccounts/"+account+"/token", "{apiVersion: authentication.k8s.io/v1, kind: TokenRequest}")
	kubeconfig := filepath.Join(s.Dir, "job.kubeconfig")
	rig.WriteFile(s.t, kubeconfig, strings.Replace(read(s.t, s.Kubeconfig("admin")), "token: admin", "token: "+parse(s.t, body).text("status", "token"), 1))
	cmd := exec.Command(rig.Tool(s.t, "extproc"), args...)
	cmd.Env = []string{"KUBECONFIG=" + kubeconfig}
	_, err := rig.Output(cmd)
	return err
}

func (s syncer) secret(namespace, name string) map[string]string {
	_, body := s.Do(http.MethodGet, "/api/v1/namespaces/"+namespace+"/secrets/"+name, "")
	return files(s.t, parse(s.t, body))
}

func TestSyncsKeepTheSecretsThatTheFirstMade(t *testing.T) {
	t.Parallel()
	s := syncer{startCluster(t), t}
	s.Apply("/api/v1/namespaces/istio-system", "{apiVersion: v1, kind: Namespace, metadata: {name: istio-system}}")
	all := func() (keys, server, client map[string]string) {
		return s.secret("shop", "seawall-keys"), s.secret("shop", "seawall-grpc"), s.secret("istio-system", "shop-seawall-client")
	}
	s.sync()
	keys, server, client := all()
	if s.sync(); sprint(all()) != sprint(keys, server, client) {
		t.Error("a second sync has changed a Secret")
	}

	shop := startShop(t)
	r := append(release{secretOf("seawall-keys", keys), secretOf("seawall-grpc", server), secretOf("shop-seawall-client", client)}, split(t, template(t, example("istio")))...)
	startGateway(t, r, startSidecar(t, r).ports[9002].Address, shop).checksTokens()

	s.Do(http.MethodDelete, "/api/v1/namespaces/istio-system/secrets/shop-seawall-client", "")
	s.sync()
	if k, a, b := all(); sprint(k) != sprint(keys) || a["ca.crt"] == server["ca.crt"] || a["ca.crt"] != b["ca.crt"] {
		t.Error("the loss of one certificate must replace both, and no key")
	}
	s.Do(http.MethodDelete, "/api/v1/namespaces/shop/secrets/seawall-keys", "")
	s.sync()
	if k, _, _ := all(); len(k) != 2 || k["keys.json"] == keys["keys.json"] || k["admin.token"] == keys["admin.token"] {
		t.Error("new keys are not random")
	}

	s.Apply("/api/v1/namespaces/shop/secrets/other", "{apiVersion: v1, kind: Secret, metadata: {name: other}}")
	if err := s.runAs("seawall-secrets", "fill-secrets", "--keys=shop/other"); err == nil || !strings.Contains(err.Error(), "forbidden") {
		t.Errorf("for a Secret that is not the chart's, the Job gave %v", err)
	}
}
