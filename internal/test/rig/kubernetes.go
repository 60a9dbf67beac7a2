package rig

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"seawall/internal/app/proc"
	"seawall/internal/config"
)

// A Kubernetes is a real API server on its own etcd, without controllers or nodes.
// It knows two users: admin, and seawall, who has no rights until a test gives some.
type Kubernetes struct {
	Server *proc.Process
	// Dir holds tls.crt and tls.key, which are good for 127.0.0.1.
	Dir string

	t       testing.TB
	address config.Address
	etcd    string
	client  *http.Client
	flags   []string
}

// StartKubernetes runs an API server, with the namespace shop, until the test ends.
// The flags are added to its own.
func StartKubernetes(t testing.TB, flags ...string) *Kubernetes {
	t.Helper()
	clients, peers := FreeAddress(t), "http://"+FreeAddress(t).Address
	k := &Kubernetes{t: t, Dir: t.TempDir(), address: FreeAddress(t), etcd: "http://" + clients.Address, flags: flags}
	Run(t, "etcd", clients, "--data-dir", filepath.Join(k.Dir, "etcd"), "--listen-client-urls", k.etcd, "--advertise-client-urls", k.etcd,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers)

	lender := httptest.NewTLSServer(nil) // of a certificate, and a client that trusts it
	k.client = lender.Client()
	lender.Close()
	k.writeCertificate(lender.TLS.Certificates[0])
	WriteFile(t, filepath.Join(k.Dir, "tokens.csv"), "admin,admin,1,system:masters\nseawall,seawall,2\n")
	k.Start()
	k.Apply("/api/v1/namespaces/shop", "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	return k
}

// Run starts a program that scripts/tool knows, and ends it with the test.
func Run(t testing.TB, tool string, listens config.Address, args ...string) *proc.Process {
	t.Helper()
	return RunCommand(t, exec.Command(Tool(t, tool), args...), listens)
}

// RunCommand is Run for a command that needs more than arguments.
func RunCommand(t testing.TB, cmd *exec.Cmd, listens config.Address) *proc.Process {
	t.Helper()
	p, err := proc.Start(t.Context(), cmd, listens)
	Must(t, err)
	t.Cleanup(func() {
		p.KillGroup()
		if t.Failed() {
			out := p.Output()
			t.Logf("%s ended with:\n%s", filepath.Base(cmd.Path), out[max(len(out)-2000, 0):])
		}
	})
	return p
}

func (k *Kubernetes) writeCertificate(cert tls.Certificate) {
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	Must(k.t, err)
	WriteFile(k.t, filepath.Join(k.Dir, "tls.crt"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]})))
	WriteFile(k.t, filepath.Join(k.Dir, "tls.key"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

// Start starts the API server, again if it has been killed.
func (k *Kubernetes) Start() {
	k.t.Helper()
	_, port, _ := net.SplitHostPort(k.address.Address)
	cert, key := filepath.Join(k.Dir, "tls.crt"), filepath.Join(k.Dir, "tls.key")
	k.Server = Run(k.t, "kube-apiserver", k.address, append([]string{"--etcd-servers", k.etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
		"--secure-port", port, "--endpoint-reconciler-type=none", "--service-cluster-ip-range=127.0.1.0/24", "--authorization-mode=RBAC",
		"--tls-cert-file", cert, "--tls-private-key-file", key, "--token-auth-file", filepath.Join(k.Dir, "tokens.csv"),
		"--service-account-issuer=https://" + k.address.Address, "--service-account-key-file", cert, "--service-account-signing-key-file", key}, k.flags...)...)
	within(k.t, 3*time.Minute, "the API server is ready", func() bool {
		status, _ := k.Do(http.MethodGet, "/readyz", "")
		return status == http.StatusOK
	})
}

// Kubeconfig writes a kubeconfig for a user, and returns its path.
func (k *Kubernetes) Kubeconfig(user string) string {
	path := filepath.Join(k.Dir, user+".kubeconfig")
	WriteFile(k.t, path, fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c,
  clusters: [{name: c, cluster: {server: "https://%s", certificate-authority: tls.crt}}],
  users: [{name: u, user: {token: %s}}], contexts: [{name: c, context: {cluster: c, user: u, namespace: shop}}]}`, k.address.Address, user))
	return path
}

// Do sends a request as admin. The status is 0 if there was no answer.
func (k *Kubernetes) Do(method, path, manifest string) (status int, body string) {
	req, err := http.NewRequestWithContext(k.t.Context(), method, "https://"+k.address.Address+path, strings.NewReader(manifest))
	Must(k.t, err)
	req.Header = http.Header{"Authorization": {"Bearer admin"}, "Content-Type": {"application/yaml"}}
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/apply-patch+yaml")
	}
	resp, err := k.client.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body) // a cut body fails the caller's check
	return resp.StatusCode, string(text)
}

// Apply creates or replaces the object at a path. It waits for a kind that has
// only just been defined.
func (k *Kubernetes) Apply(path, manifest string) {
	k.t.Helper()
	Eventually(k.t, path+" can be applied", func() bool {
		status, body := k.Do(http.MethodPatch, path+"?fieldManager=test&force=true&fieldValidation=Strict", manifest)
		if status != http.StatusNotFound && status/100 != 2 {
			k.t.Fatalf("apply %s: %d %s", path, status, body)
		}
		return status/100 == 2
	})
}

// SetEndpoints writes a slice of the Service shop. Each endpoint is an address,
// a space, and its conditions as YAML.
func (k *Kubernetes) SetEndpoints(slice, family string, endpoints ...string) {
	k.t.Helper()
	var items []string
	for _, e := range endpoints {
		address, conditions, _ := strings.Cut(e, " ")
		items = append(items, fmt.Sprintf("{addresses: [%q], conditions: {%s}}", address, conditions))
	}
	k.Apply("/apis/discovery.k8s.io/v1/namespaces/shop/endpointslices/"+slice, fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice,
  metadata: {name: %s, labels: {kubernetes.io/service-name: shop}}, addressType: %s, endpoints: [%s]}`, slice, family, strings.Join(items, ", ")))
}
