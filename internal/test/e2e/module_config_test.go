package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"sigs.k8s.io/yaml"

	"seawall/internal/test/rig"
)

// An operator's Envoy, with a route that adds a header of its own. The pieces go where their comments say.
const operatorsEnvoy = `{bootstrap_extensions: [$bootstrap_extension], layered_runtime: $layered_runtime, static_resources: {
  listeners: [{address: $address, filter_chains: [{filters: [{name: manager, typed_config: {
    "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager,
    stat_prefix: shop, $http_connection_manager,
    http_filters: [$http_filter, {name: router, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}}],
    route_config: {virtual_hosts: [{name: shop, domains: ["*"], $virtual_host,
      response_headers_to_add: [{header: {key: x-operator, value: "1"}, append_action: OVERWRITE_IF_EXISTS_OR_ADD}],
      routes: [$routes, {match: {prefix: /}, route: {cluster: origin}}]}]}}}]}]}],
  clusters: $clusters}}`

// fileOf returns the path of the file that a bootstrap's module reads.
func fileOf(bootstrap string) string {
	return regexp.MustCompile(`/[^\s"']*seawall\.yaml`).FindString(bootstrap)
}

// withSidecarCluster adds the cluster for listen.grpc to a module's bootstrap.
func withSidecarCluster(t *testing.T, bootstrap string) string {
	var pieces struct{ Cluster json.RawMessage }
	rig.Must(t, yaml.Unmarshal([]byte(rig.Extproc(t, "envoy-config", "--config", fileOf(bootstrap), "--pieces")), &pieces))
	return strings.Replace(bootstrap, "\n  clusters:\n", "\n  clusters:\n  - "+string(pieces.Cluster)+"\n", 1)
}

// mergePieces returns operatorsEnvoy, with the address and the clusters of a bootstrap, and the pieces for its file.
func mergePieces(t *testing.T, bootstrap string) string {
	var generated struct {
		Resources struct {
			Listeners []struct{ Address any }
			Clusters  any
		} `json:"static_resources"`
	}
	var pieces map[string]any
	rig.Must(t, yaml.Unmarshal([]byte(bootstrap), &generated))
	rig.Must(t, yaml.Unmarshal([]byte(rig.Extproc(t, "envoy-config", "--config", fileOf(bootstrap), "--pieces", "--filter", "module", "--module", rig.Tool(t, "module"),
		"--", "--drain-timeout", "1s")), &pieces))
	pieces["address"], pieces["clusters"] = generated.Resources.Listeners[0].Address, generated.Resources.Clusters
	merged := operatorsEnvoy
	for name, piece := range pieces {
		text, err := json.Marshal(piece)
		rig.Must(t, err)
		if name == "http_connection_manager" || name == "virtual_host" || name == "routes" {
			text = text[1 : len(text)-1]
		}
		if !strings.Contains(merged, "$"+name) {
			t.Fatalf("the operator's Envoy has no place for the piece %s", name)
		}
		merged = strings.Replace(merged, "$"+name, string(text), 1)
	}
	return merged
}

func TestTheModulesPiecesFitAnExistingEnvoy(t *testing.T) {
	t.Parallel()
	p := startPods(t, 0)
	s := rig.Start(t, rig.Options{
		FrontEnd: rig.Module, Handler: serveMegabytePage, EditEnvoy: func(bootstrap string) string { return mergePieces(t, bootstrap) },
		Config: `keys_file: keys.json
rooms: {sale: {}}
limits: {per-ip: {key: ip, rate: 2/h}}
workloads: {shop: {` + p.ready + `, hold: 2s}}
routes:
  - {match: {prefix: /buy/callback}, bypass: true}
  - {match: {prefix: /buy}, room: sale, limits: per-ip}
  - {match: {prefix: /held}, workload: shop}
  - {cache: {ttl: 1h, max_wait: 1s}}`,
	})
	s.Get("/buy/callback", "Seawall-Visitor: forged").Want(200)
	wantForwarded(t, s, "Seawall-Visitor:")
	wantText(t, s.Get("/buy", "Seawall-Token: "+s.Pass("sale", "ada")).Want(200).Header.Get("RateLimit"), "r=1")
	wantForwarded(t, s, "Seawall-Visitor: ada")
	s.Get("/buy").WantRefusal(403, "token_missing")
	awaitMegabyteHit(t, s, "/")
	wantHit(t, s.DoHTTP2("GET", "/", "").WantBody(megabytePage).Want(200, "X-Operator: 1"))
	rig.WantFindings(t, []string{"--config", s.File, "--url", "http://" + s.Address, "--streams", "0"})

	call := s.Begin("GET", "/held", "")
	s.AwaitMetric(gauge("held_here"), 1)
	s.Envoy.Signal(syscall.SIGTERM)
	call.Await().Want(503, "Content-Type: application/problem+json")
}

// moduleConfig runs envoy-config for the module, on a file with 100 MiB of cache.
func moduleConfig(t *testing.T, args ...string) (string, error) {
	file := filepath.Join(t.TempDir(), "seawall.yaml")
	rig.WriteFile(t, file, "cache: {memory: 100MiB}\nroutes: [{cache: {ttl: 1m}}]")
	common := []string{"envoy-config", "--config", file, "--listen", "127.0.0.1:1", "--upstream", "127.0.0.1:2", "--filter", "module", "--module", "libseawall.so"}
	return rig.Output(exec.Command(rig.Tool(t, "extproc"), append(common, args...)...))
}

func TestEnvoyConfigRefusesAModuleThatCouldNotRun(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"--envoy-version 1.38":    "needs Envoy 1.39 or later",
		"--envoy-version 1.36.2":  "needs Envoy 1.39 or later",
		"--sidecar 127.0.0.1:3":   "calls no sidecar",
		"--module=":               "needs --module",
		"--filter extproc":        "--module needs --filter module",
		"--max-memory 483MiB":     "at least 484 MiB",
		"-- --nonsense":           "unknown flag: --nonsense",
		"-- --drain-timeout soon": "--drain-timeout",
		"-- --log-format xml":     "expected json or text",
		"-- --config other.yaml":  "unknown flag: --config",
		"-- stray":                `found "stray"`,
	} {
		if out, err := moduleConfig(t, strings.Fields(args)...); err == nil || out != "" || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want an error with %q, got %v", args, want, err)
		}
	}
	_, err := moduleConfig(t, "--envoy-version", "1.39", "--max-memory", "484MiB", "--", "--log-format", "text")
	rig.Must(t, err)
}

func TestMaxMemoryLeavesTheModuleItsShare(t *testing.T) {
	t.Parallel()
	const share, program = 100 + 256, 64
	bootstrap, err := moduleConfig(t, "--max-memory", "1GiB")
	rig.Must(t, err)
	wantText(t, strings.ReplaceAll(bootstrap, `"`, ""), fmt.Sprint("max_heap_size_bytes: ", (1024-share-program)<<20), fmt.Sprint("memory_mib: ", share))

	s := rig.Start(t, rig.Options{FrontEnd: rig.Module, Config: "cache: {memory: 100MiB}", EnvoyFlags: []string{"--max-memory", "1GiB"}})
	rig.Eventually(t, "Go keeps within that share", func() bool {
		limit := s.Metric("go_gc_gomemlimit_bytes")
		return limit > 100<<20 && limit <= share<<20
	})
}
