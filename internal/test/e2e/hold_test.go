package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

func holding(p *pods, settings string) string {
	return "workloads: {shop: {" + p.ready + ", " + settings + `}}
routes: [{match: {prefix: /page}, cache: {ttl: 300ms, stale_if_error: 1h}, workload: shop}, {workload: shop}]
`
}

// hold sends requests one by one, each once the last is held.
func hold(s *rig.Stack, n int) (calls []*rig.Call) {
	for i := range n {
		calls = append(calls, s.Begin("POST", fmt.Sprint("/", i), "a body"))
		s.AwaitMetric(`seawall_workload_held_here{workload="shop"}`, float64(i+1))
	}
	return calls
}

func TestHeldRequestWakesKEDA(t *testing.T) {
	t.Parallel()
	p := startPods(t, 0)
	arrivals := make(chan time.Time, 10)
	fleet := startFleet(t, 2, rig.StartRedis(t), rig.Options{
		Config: holding(p, "per_pod: {rps: 5}, max_held: 6, hold: 1m, settle: 0s, activation: 100"),
		Handler: func(w http.ResponseWriter, r *http.Request) {
			arrivals <- time.Now()
			io.Copy(w, r.Body)
		},
	})
	s, k := fleet[0], asKEDA(t, fleet[1], "shop")
	stream, err := k.client.StreamIsActive(t.Context(), k.ref)
	rig.Must(t, err)
	k.isActive(false)

	calls := hold(s, 6)
	if push, err := stream.Recv(); err != nil || !push.Result {
		t.Fatalf("the other replica pushes %v, %v", push, err)
	}
	k.keeps(1, time.Second)
	s.Get("/more").WantRefusal(503, "too_many_held").Want(503, "Retry-After: 5")
	wantFetches(t, s, 0)

	p.Store(1)
	for i, call := range calls {
		call.Await().WantBody("a body")
		if got := s.Origin.Requests()[i].URL.Path; got != fmt.Sprint("/", i) {
			t.Errorf("request %d at the origin is %s", i, got)
		}
	}
	wantForwarded(t, s, "Seawall-Held: 1")
	first, last := <-arrivals, time.Time{}
	for range 5 {
		last = <-arrivals
	}
	if spread := last.Sub(first); spread < 500*time.Millisecond {
		t.Errorf("six requests at five a second came within %s", spread)
	}
	if s.Metric(gauge("cold_start_seconds")) < 1 {
		t.Error("the cold start was not timed")
	}
	s.Get("/warm", "Seawall-Held: forged").Want(200)
	wantForwarded(t, s, "Seawall-Held:")

	fleet[1].Sidecar.Signal(syscall.SIGTERM)
	if push, err := stream.Recv(); !errors.Is(err, io.EOF) {
		t.Errorf("the stream goes on with %v, %v; want one push and a clean end", push, err)
	}
}

func TestHoldRunsOut(t *testing.T) {
	for _, blind := range []bool{false, true} {
		t.Run(fmt.Sprint("ext_authz=", blind), func(t *testing.T) {
			if blind {
				rig.UseExtAuthz(t)
			}
			// The wait is longer than Envoy would allow without the file's hold.
			s := start(t, holding(startPods(t, 0), "hold: 6s"), nil)
			page := s.Begin("GET", "/", "", pageLoad)
			s.Get("/").WantRefusal(503, "no_pod").Want(503, "Retry-After: 5")
			wantText(t, page.Await().Want(503, "Seawall-Reason: no_pod", "Retry-After: 5").Body, "The site is starting", "try again by itself")
			wantFetches(t, s, 0)
		})
	}
}

func TestShutdownAnswersTheHeld(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, rig.Options{Config: holding(startPods(t, 0), "hold: 1m"), ServeFlags: []string{"--drain-timeout", "1s"}})
	call := hold(s, 1)[0]
	s.Sidecar.Signal(syscall.SIGTERM)
	call.Await().WantRefusal(503, "shutting_down")
}

func TestCacheServesWhileThereIsNoPod(t *testing.T) {
	t.Parallel()
	p := startPods(t, 1)
	fleet := startFleet(t, 2, rig.StartRedis(t), rig.Options{Config: holding(p, "hold: 1m, settle: 0s"), Handler: numbered()})
	fleet[0].Get("/page").WantBody("1")
	p.Store(0)
	for _, s := range fleet {
		s.AwaitMetric(gauge("pods_ready"), 0)
	}
	time.Sleep(300 * time.Millisecond)
	for _, s := range fleet {
		s.Get("/page").WantBody("1")
	}
	answers := rig.Crowd(10, func(int) *rig.Response { return fleet[1].Get("/page/new") })
	fleet[0].AwaitMetric(gauge("held"), 10)
	wantFetches(t, fleet[0], 1)
	p.Store(1)
	for _, r := range answers() {
		r.Want(200)
	}
}

func TestStaleCopyIsReplacedOnceThereIsAPod(t *testing.T) {
	t.Parallel()
	p := startPods(t, 1)
	s := rig.Start(t, rig.Options{Config: holding(p, "hold: 1m, settle: 0s"), Handler: numbered()})
	s.Get("/page").WantBody("1")
	p.Store(0)
	s.AwaitMetric(gauge("pods_ready"), 0)
	p.Store(1)
	s.AwaitMetric(gauge("pods_ready"), 1)
	ready := time.Now()
	rig.Eventually(t, "the page is fetched again", func() bool { return s.Get("/page").Body == "2" })
	if took := time.Since(ready); took > 10*time.Second {
		t.Errorf("that took %s", took)
	}
}

func TestEnvoyLearnsOfThePodLater(t *testing.T) {
	for name, c := range map[string]struct{ top, settle string }{
		"asked":      {"cache: {" + replay + "}\n", "0s"},
		"given time": {"", "10s"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file := filepath.Join(t.TempDir(), "eds.yaml")
			assign := func(endpoints string) {
				rig.WriteFile(t, file, `resources: [{"@type": type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment,
  cluster_name: origin, endpoints: [{lb_endpoints: [`+endpoints+`]}]}]`)
			}
			assign("")
			p := startPods(t, 0)
			s := rig.Start(t, rig.Options{Config: c.top + holding(p, "hold: 1m, settle: "+c.settle), EditEnvoy: func(bootstrap string) string {
				return "node: {id: edge, cluster: edge}\n" + regexp.MustCompile(`(?s)  - name: origin\n.*?  - name:`).ReplaceAllString(bootstrap,
					fmt.Sprintf("  - {name: origin, type: EDS, eds_cluster_config: {eds_config: {path_config_source: {path: %q}}}}\n  - name:", file))
			}})
			calls := hold(s, 5)
			p.Store(1)
			s.AwaitMetric(gauge("pods_ready"), 1)
			calls = append(calls, s.Begin("GET", "/late", ""))
			time.Sleep(3 * time.Second)
			_, port, _ := net.SplitHostPort(s.Origin.Address().Address)
			assign("{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: " + port + "}}}}")
			for _, call := range calls {
				call.Await().WantBody("origin")
			}
		})
	}
}

func TestNetworkLearnsOfThePodLater(t *testing.T) {
	t.Parallel()
	p, late, origin := startPods(t, 0), rig.FreeAddress(t), rig.StartOrigin(t, nil)
	s := rig.Start(t, rig.Options{Config: holding(p, "settle: 0s"), Origin: origin, EnvoyFlags: []string{"--upstream", late.Address}})
	calls := hold(s, 20)
	p.Store(1)
	s.AwaitMetric(gauge("held"), 0)
	if r := s.Get("/not-held"); r.Status != 503 || r.Header.Get("Seawall-Reason") != "origin_unreachable" {
		t.Fatalf("got %s", r)
	}
	time.Sleep(2 * time.Second)
	listener, err := net.Listen("tcp", late.Address)
	rig.Must(t, err)
	defer listener.Close()
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { io.Copy(w, r.Body) })) //nolint:errcheck // it ends with the listener
	for _, call := range calls {
		call.Await().WantBody("a body")
	}
}
