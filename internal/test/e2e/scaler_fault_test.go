package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

func TestReplicaWithoutRedisAsksForThePodThatAnotherNeeds(t *testing.T) {
	t.Parallel()
	p, d := startPods(t, 0), rig.StartRedis(t)
	fleet := startFleet(t, 2, d, rig.Options{Config: holding(p, "hold: 1m, settle: 0s")})
	k := asKEDA(t, fleet[1], "shop").awaits(0)
	stream, err := k.client.StreamIsActive(t.Context(), k.ref)
	rig.Must(t, err)

	d.Servers[0].Process.Kill()
	calls := hold(fleet[0], 20)
	k.awaits(1).isActive(true)
	if push, err := stream.Recv(); err != nil || !push.Result {
		t.Fatalf("the replica that holds nothing pushes %v, %v", push, err)
	}
	p.Store(1)
	for _, call := range calls {
		call.Await().WantBody("origin")
	}
}

func TestEventIsAskedForByAReplicaThatNeverReachedRedis(t *testing.T) {
	t.Parallel()
	d := rig.StartRedis(t)
	d.Servers[0].Process.Kill()
	s := startFleet(t, 1, d, rig.Options{
		Config: "workloads: {shop: {schedule: [{at: " + time.Now().UTC().Format(time.RFC3339) + ", for: 1h, pods: 40}]}}",
	})[0]
	asKEDA(t, s, "shop").awaits(40).isActive(true)
	_, page := s.AdminGet("/metrics")
	if !strings.Contains(page, gauge("pods_wanted")+" 40") || strings.Contains(page, gauge("request_rate")) {
		t.Error("the metrics must have the pods that are asked for, and no request rate, which is unknown")
	}
}

// startGuardedDatabase runs a real Prometheus, with more settings, and an exporter of the gauge
// pool_use. The exporter fails while the value is "".
func startGuardedDatabase(t *testing.T, settings string) (prometheus string, poolUse *atomic.Value) {
	poolUse = new(atomic.Value)
	poolUse.Store("0.1")
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		value := poolUse.Load()
		if value == "" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintln(w, "pool_use", value)
	}))
	t.Cleanup(exporter.Close)
	dir, address := t.TempDir(), rig.FreeAddress(t)
	rig.WriteFile(t, filepath.Join(dir, "p.yaml"), fmt.Sprintf(
		"scrape_configs: [{job_name: db, scrape_interval: 500ms, static_configs: [{targets: [%q]}]}]\n%s", exporter.Listener.Addr(), settings))
	rig.Run(t, "prometheus", address, "--config.file", filepath.Join(dir, "p.yaml"), "--storage.tsdb.path", dir, "--web.listen-address", address.Address)
	return "http://" + address.Address, poolUse
}

func awaitStatusText(t *testing.T, s *rig.Stack, text string) {
	t.Helper()
	rig.Eventually(t, "the status says: "+text, func() bool { _, body := s.AdminGet("/status"); return strings.Contains(body, text) })
}

// keepsShareAtMost checks, for a while, that the guards allow no more.
func keepsShareAtMost(t *testing.T, s *rig.Stack, most float64, d time.Duration) {
	t.Helper()
	for began := time.Now(); time.Since(began) < d; time.Sleep(100 * time.Millisecond) {
		if share := s.Metric(gauge("admission_share")); share > most {
			t.Errorf("the guards allow %g of admission, want at most %g", share, most)
			return
		}
	}
}

// The database is overloaded, and takes the pods' readiness and then its own exporter with it.
func TestStopOutlastsTheExporterAndTheOnlyReplica(t *testing.T) {
	t.Parallel()
	for _, store := range []string{"redis", "state_dir"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			prometheus, poolUse := startGuardedDatabase(t, "")
			p := startPods(t, 3)
			opts := sale("capacity: 100, workload: shop", fmt.Sprintf(
				"workloads: {shop: {%s, per_pod: {visitors: 2}, recovery: 1s, guards: [{prometheus: %q, query: '%s', max: 0.8}]}}",
				p.ready, prometheus, `pool_use unless on() (up{job="db"} == 0)`))
			if store == "redis" {
				opts.Config = rig.StartRedis(t).Config + opts.Config
			}
			s := rig.Start(t, opts)
			s.AwaitMetric(gauge("admission_share"), 1)
			apps := joinMany(t, s, 12)
			wantInside(t, apps, 6)

			p.Store(0)
			poolUse.Store("0.9")
			asKEDA(t, s, "shop").awaits(3)
			poolUse.Store("")
			s.AwaitMetric(`seawall_degraded{reason="guard_unknown"}`, 1)
			awaitStatusText(t, s, "so admission is held to 0%: the query matches no series")
			keepsShareAtMost(t, s, 0, time.Second)

			s.Sidecar.Kill()
			time.Sleep(2500 * time.Millisecond) // its last report is no longer that of a live replica
			s.StartSidecar()
			keepsShareAtMost(t, s, 0, time.Second)
			k := asKEDA(t, s, "shop")
			if n, err := k.pods(); n != 3 {
				t.Fatalf("after the restart, %d pods are wanted (%v), want the cap of 3", n, err)
			}

			poolUse.Store("0.1")
			s.AwaitMetric(gauge("admission_share"), 1)
			rig.Eventually(t, "the cap is lifted", func() bool { n, _ := k.pods(); return n >= 6 })
		})
	}
}

// Prometheus answers with what it has, and a warning, when a remote store cannot be read.
func TestPartialAnswerIsNotHealth(t *testing.T) {
	t.Parallel()
	prometheus, poolUse := startGuardedDatabase(t, fmt.Sprintf("remote_read: [{url: 'http://%s/read', read_recent: true}]", rig.FreeAddress(t)))
	s := rig.Start(t, rig.Options{
		Config: fmt.Sprintf("workloads: {shop: {recovery: 1s, guards: [{prometheus: %q, query: pool_use, slow: 0.5, max: 1}]}}", prometheus),
	})
	awaitStatusText(t, s, "the answer is partial")
	keepsShareAtMost(t, s, 0.5, time.Second)
	poolUse.Store("0.875")
	s.AwaitMetric(gauge("admission_share"), 0.25)
}

func TestBadWorkloadFileDoesNotStopTheSidecar(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, rig.Options{
		Files:  map[string]string{"state/workloads/empty.json": "", "state/workloads/shop.json/in-the-way": ""},
		Config: fmt.Sprintf("state_dir: state\nworkloads: {shop: %[1]s, empty: %[1]s}", "{guards: [{prometheus: 'http://"+rig.FreeAddress(t).Address+"', query: up, max: 1}]}"),
	})
	s.Get("/").WantBody("origin")
	awaitStatusText(t, s, "a restart would forget")
	rig.Eventually(t, "the empty file is replaced", func() bool {
		data, _ := os.ReadFile(filepath.Join(s.Dir, "state/workloads/empty.json"))
		return strings.Contains(string(data), `"format":1`)
	})
}

func TestSlowPodsAreNotGone(t *testing.T) {
	t.Parallel()
	pod := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(1200 * time.Millisecond) }))
	t.Cleanup(pod.Close)
	s := rig.Start(t, rig.Options{Config: fmt.Sprintf("workloads: {shop: {ready: {urls: ['%[1]s/a', '%[1]s/b']}, hold: 5s}}\nroutes: [{workload: shop}]", pod.URL)})
	s.Get("/").WantBody("origin")
	s.AwaitMetric(gauge("pods_ready"), 2)
}

func TestWorkloadsStartAndStopSideBySide(t *testing.T) {
	t.Parallel()
	d, workloads := rig.StartRedis(t), "workloads:\n"
	for i := range 20 {
		workloads += fmt.Sprintf("  shop-%d: {per_pod: {rps: 10}}\n", i)
	}
	s := startFleet(t, 1, d, rig.Options{Config: workloads})[0]
	d.Servers[0].Process.Signal(syscall.SIGSTOP)
	// One after another, the workloads would wait for Redis for at least 20 s.
	within := func(what string, do func()) {
		began := time.Now()
		do()
		took := time.Since(began)
		if t.Logf("the %s took %s", what, took); took > 8*time.Second {
			t.Errorf("the %s took over 8 s", what)
		}
	}
	within("stop", func() { s.Sidecar.Stop() })
	within("start", s.StartSidecar)
}
