package rig

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"seawall/internal/config"
)

// A KEDA is a cluster with KEDA's operator and metrics adapter, and the controllers of HPAs and
// Deployments. Its feature gates and the HPA's tolerance are the defaults. The HPA syncs every
// second, and waits 10 s before it scales in. No pod ever runs.
type KEDA struct {
	*Kubernetes
	operatorMetrics, adapterMetrics config.Address
}

// StartKEDA runs such a cluster until the test ends.
func StartKEDA(t testing.TB) *KEDA {
	t.Helper()
	requireOnlyLoopback(t)
	dir, certificate := t.TempDir(), NewCertificate(t)
	cert, key := filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	for path, text := range map[string]string{cert: certificate.PEM, key: certificate.KeyPEM, filepath.Join(dir, "ca.crt"): certificate.PEM} {
		WriteFile(t, path, text)
	}
	k := &KEDA{operatorMetrics: FreeAddress(t), adapterMetrics: FreeAddress(t), Kubernetes: StartKubernetes(t, "--proxy-client-cert-file", cert, "--proxy-client-key-file", key,
		"--requestheader-client-ca-file", cert, "--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group")}
	k.defineKinds()
	kubeconfig := k.Kubeconfig("admin")
	run := func(tool string, listens config.Address, args ...string) {
		cmd := exec.Command(Tool(t, tool), append(args, "--cert-dir", dir)...)
		cmd.Env = []string{"KUBECONFIG=" + kubeconfig, "WATCH_NAMESPACE=", "POD_NAMESPACE=shop", "KEDA_CLUSTER_OBJECT_NAMESPACE=shop"}
		RunCommand(t, cmd, listens)
	}

	operator, adapter, controllers := FreeAddress(t), FreeAddress(t), FreeAddress(t)
	run("keda", operator, "--metrics-service-bind-address", operator.Address,
		"--health-probe-bind-address", FreeAddress(t).Address, "--metrics-bind-address", k.operatorMetrics.Address)
	run("keda-adapter", adapter, "--metrics-service-address", operator.Address, "--port", portOf(k.adapterMetrics),
		"--bind-address=127.0.0.1", "--secure-port", portOf(adapter), "--tls-cert-file", cert, "--tls-private-key-file", key,
		"--lister-kubeconfig", kubeconfig, "--authentication-kubeconfig", kubeconfig, "--authorization-kubeconfig", kubeconfig)
	k.register(adapter)
	Run(t, "kube-controller-manager", controllers, "--kubeconfig", kubeconfig, "--leader-elect=false", "--bind-address=127.0.0.1",
		"--secure-port", portOf(controllers), "--controllers=deployment,replicaset,serviceaccount,horizontalpodautoscaling",
		"--horizontal-pod-autoscaler-sync-period=1s", "--horizontal-pod-autoscaler-downscale-stabilization=10s")
	return k
}

func portOf(address config.Address) string {
	_, port, _ := net.SplitHostPort(address.Address) // FreeAddress has made it
	return port
}

// requireOnlyLoopback ends the test outside a network namespace of its own, since the adapter
// serves its metrics on every interface.
func requireOnlyLoopback(t testing.TB) {
	interfaces, err := net.Interfaces()
	Must(t, err)
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("KEDA's adapter would listen on %s: run this test by make test-keda", i.Name)
		}
	}
}

func (k *KEDA) defineKinds() {
	crds, err := filepath.Glob(filepath.Join(filepath.Dir(Tool(k.t, "keda")), "crds", "*.yaml"))
	Must(k.t, err)
	for _, path := range crds {
		manifest, err := os.ReadFile(path)
		Must(k.t, err)
		group, plural, _ := strings.Cut(strings.TrimSuffix(filepath.Base(path), ".yaml"), "_")
		k.Apply("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/"+plural+"."+group, string(manifest))
		k.awaitServed("/apis/" + group + "/v1alpha1/" + plural)
	}
}

// register has the API server pass requests for external metrics to the adapter.
func (k *KEDA) register(adapter config.Address) {
	k.Apply("/api/v1/namespaces/shop/services/adapter", "{apiVersion: v1, kind: Service, metadata: {name: adapter}, spec: {type: ExternalName, externalName: 127.0.0.1}}")
	k.Apply("/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.external.metrics.k8s.io", fmt.Sprintf(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService,
  metadata: {name: v1beta1.external.metrics.k8s.io}, spec: {group: external.metrics.k8s.io, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 100,
  insecureSkipTLSVerify: true, service: {namespace: shop, name: adapter, port: %s}}}`, portOf(adapter)))
	k.awaitServed("/apis/external.metrics.k8s.io/v1beta1")
}

func (k *KEDA) awaitServed(path string) {
	Eventually(k.t, path+" is served", func() bool {
		status, _ := k.Do(http.MethodGet, path, "")
		return status == http.StatusOK
	})
}

// Readings returns how often the adapter has given an HPA a number.
func (k *KEDA) Readings() int {
	return k.count(k.adapterMetrics, `\w+_grpc_client_handled_total\{grpc_code="OK",grpc_method="GetMetrics"`)
}

// Failures returns how often the operator has failed to poll a scaler, or to make an HPA.
func (k *KEDA) Failures() int {
	return k.count(k.operatorMetrics, `keda_scaled_object_errors_total|controller_runtime_reconcile_errors_total`)
}

// count adds up the counters whose series begin with a pattern.
func (k *KEDA) count(metrics config.Address, pattern string) (total int) {
	resp, err := http.Get("http://" + metrics.Address + "/metrics")
	Must(k.t, err)
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	Must(k.t, err)
	for _, found := range regexp.MustCompile(`(?m)^(?:`+pattern+`).* (\d+)$`).FindAllSubmatch(page, -1) {
		n, _ := strconv.Atoi(string(found[1])) // it is all digits
		total += n
	}
	return total
}
