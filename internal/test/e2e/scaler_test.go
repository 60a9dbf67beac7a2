package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	pb "seawall/internal/gen/externalscaler"
	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
	"seawall/room"
)

// pods are the readiness probes of a workload. The first few of them are ready.
type pods struct {
	atomic.Int64
	ready string // the setting that probes them
}

func startPods(t *testing.T, ready int64) *pods {
	p := new(pods)
	p.Store(ready)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if int64(len(r.URL.Path)) > p.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	p.ready = fmt.Sprintf(`ready: {urls: ["%[1]s/", "%[1]s/2", "%[1]s/33", "%[1]s/444"]}`, server.URL)
	return p
}

// A keda asks one replica about a workload, as KEDA would.
type keda struct {
	*testing.T
	client pb.ExternalScalerClient
	ref    *pb.ScaledObjectRef
}

func asKEDA(t *testing.T, s *rig.Stack, workload string) keda {
	ref := &pb.ScaledObjectRef{Name: "shop", Namespace: "shop", ScalerMetadata: map[string]string{"workload": workload}}
	return keda{t, pb.NewExternalScalerClient(dial(t, s.Scaler.Address)), ref}
}

func (k keda) pods() (int64, error) {
	resp, err := k.client.GetMetrics(k.Context(), &pb.GetMetricsRequest{ScaledObjectRef: k.ref, MetricName: "pods"})
	if err != nil {
		return -1, err
	}
	if v := resp.MetricValues; len(v) != 1 || float64(v[0].MetricValue) != v[0].MetricValueFloat {
		k.Fatalf("got %v", v)
	}
	return resp.MetricValues[0].MetricValue, nil
}

func (k keda) awaits(want int64) keda {
	k.Helper()
	var got int64
	var err error
	defer func() {
		if got != want {
			k.Logf("the last answer was %d (%v)", got, err)
		}
	}()
	rig.Eventually(k.T, fmt.Sprintf("%d pods are wanted", want), func() bool { got, err = k.pods(); return got == want })
	return k
}

// keeps checks, for a while, that the answer is never lower.
func (k keda) keeps(least int64, d time.Duration) {
	k.Helper()
	for began := time.Now(); time.Since(began) < d; time.Sleep(50 * time.Millisecond) {
		if n, err := k.pods(); n < least {
			k.Fatalf("after %s, %d pods are wanted (%v), want at least %d", time.Since(began), n, err, least)
		}
	}
}

func (k keda) isActive(want bool) {
	k.Helper()
	if resp, err := k.client.IsActive(k.Context(), k.ref); err != nil || resp.Result != want {
		k.Fatalf("active is %v (%v), want %t", resp, err, want)
	}
}

func gauge(name string) string { return "seawall_workload_" + name + `{workload="shop"}` }

// joinMany puts n visitors in the line of the room sale.
func joinMany(t *testing.T, s *rig.Stack, n int) (apps []*app) {
	for range n {
		a := arrive(t, s.Client)
		a.poll()
		apps = append(apps, a)
	}
	return apps
}

// wantInside polls until this many are inside, and checks that no more get in.
func wantInside(t *testing.T, apps []*app, want int) {
	t.Helper()
	count := func() (inside int) {
		for _, a := range apps {
			if a.token != "" || a.poll() == "admitted" {
				inside++
			}
		}
		if inside > want {
			t.Fatalf("%d are admitted, want %d", inside, want)
		}
		return inside
	}
	rig.Eventually(t, fmt.Sprintf("%d are admitted", want), func() bool { return count() == want })
	time.Sleep(time.Second)
	count()
}

func awaitLimit(t *testing.T, s *rig.Stack, want room.Limit) {
	t.Helper()
	awaitRoom(t, s, "the room is limited by "+string(want), func(r room.Status) bool { return r.LimitedBy == want })
}

func TestClosedLoop(t *testing.T) {
	t.Parallel()
	p := startPods(t, 0)
	fleet := startFleet(t, 2, rig.StartRedis(t), sale("capacity: 7, workload: shop", "workloads: {shop: {"+p.ready+", per_pod: {visitors: 2}}}"))
	a, b := asKEDA(t, fleet[0], "shop"), asKEDA(t, fleet[1], "shop")
	b.awaits(0).isActive(false)

	apps := joinMany(t, fleet[0], 3)
	b.awaits(2).isActive(true)
	apps = append(apps, joinMany(t, fleet[1], 12)...)
	a.awaits(4) // the room's capacity, and not the line's length
	wantInside(t, apps, 0)
	awaitLimit(t, fleet[1], room.ByPods)

	p.Store(1)
	wantInside(t, apps, 2)
	b.keeps(4, time.Second)
	status := browser.Chromium.Open(t, browser.Options{}).Visit("http://" + fleet[1].Admin.Address + "/#/workloads")
	status.Shows("Pods wanted 4 7 visitors, at 2 a pod", "Pods ready 1").Click("#nav-rooms").Click("#open-sale").Shows("The ready pods can carry no more")
	if fleet[0].Metric(`seawall_room_oldest_wait_seconds{room="sale"}`) < 2 {
		t.Error("the oldest wait is too short")
	}
	p.Store(4)
	wantInside(t, apps, 7)
	status.Shows("Every seat is taken")

	p.Store(1)
	fleet[0].AwaitMetric(gauge("pods_ready"), 1)
	fleet[1].AwaitMetric(gauge("pods_ready"), 1)
	awaitLimit(t, fleet[0], room.ByPods)
	for _, inside := range apps[:7] {
		inside.buy().Want(200)
	}
	apps[0].leave()
	wantInside(t, apps[1:], 6)

	steer(t, fleet[0], "open", "--rate", "100/s", "--for", "1m")
	wantInside(t, apps[1:], 14)
}

func TestRoomsShareTheirPods(t *testing.T) {
	t.Parallel()
	p := startPods(t, 1)
	fleet := startFleet(t, 2, rig.StartRedis(t), rig.Options{Config: "keys_file: keys.json\nworkloads: {shop: {" + p.ready + `, per_pod: {visitors: 4}}}
rooms: {sale: {capacity: 10, workload: shop}, club: {capacity: 10, workload: shop}}`})
	sales := joinMany(t, fleet[0], 6)
	wantInside(t, sales, 4)
	var members []*app
	for range 6 {
		a := (&app{t: t, via: fleet[1].Client, room: "club"}).is("new")
		members = append(members, a.is("waiting"))
	}
	asKEDA(t, fleet[0], "shop").awaits(3)
	wantInside(t, members, 0)

	// The first room is over its half, so a seat that comes free goes to the second.
	sales[0].leave()
	wantInside(t, members, 1)
	wantInside(t, sales[1:], 3)
	p.Store(2)
	wantInside(t, members, 4)
	wantInside(t, sales[1:], 4)
}

func TestRoomThatIsNotOpenLeavesItsSeatsToOthers(t *testing.T) {
	t.Parallel()
	s := startFleet(t, 1, rig.StartRedis(t), rig.Options{Config: "keys_file: keys.json\nworkloads: {shop: {" + startPods(t, 1).ready + `, per_pod: {visitors: 4}}}
rooms: {sale: {capacity: 10, workload: shop}, club: {capacity: 10, workload: shop, opens_at: 2199-01-01T00:00:00Z}}`})[0]
	for range 6 {
		early := &app{t: t, via: s.Client, room: "club"}
		early.poll()
		early.poll()
	}
	asKEDA(t, s, "shop").awaits(2)
	wantInside(t, joinMany(t, s, 6), 4)
}

func TestOnlyLoadOnTheOriginCounts(t *testing.T) {
	t.Parallel()
	fleet := startFleet(t, 2, rig.StartRedis(t), rig.Options{Config: `
limits: {none: {key: global, rate: 1/d}}
workloads: {shop: {per_pod: {rps: 1}, activation: 2}, edge: {edge: true, per_pod: {rps: 1}}}
routes:
  - {match: {prefix: /hit}, cache: {ttl: 1h}, workload: shop}
  - {match: {prefix: /refused}, limits: [none], workload: shop}
  - {match: {prefix: /}, workload: shop}`})
	for range 150 {
		fleet[0].Get("/hit")
		fleet[0].Get("/refused")
	}
	shop := asKEDA(t, fleet[1], "shop")
	rig.Eventually(t, "the edge counts all", func() bool { n, _ := asKEDA(t, fleet[1], "edge").pods(); return n >= 15 })
	if n, err := shop.pods(); n < 0 || n > 2 {
		t.Errorf("two fetches want %d pods (%v)", n, err)
	}
	shop.isActive(false)

	for i := range 300 {
		fleet[i%2].Get("/")
	}
	rig.Eventually(t, "the replicas' requests add up", func() bool { n, _ := shop.pods(); return n >= 18 })
	shop.isActive(true)

	// A replica reports what it saw a round later, so it is given time for that.
	doomed := asKEDA(t, fleet[0], "shop")
	rig.Eventually(t, "the other replica sees them too", func() bool { n, _ := doomed.pods(); return n >= 18 })
	doomed.keeps(15, time.Second)

	// The dead replica served half, and its successor has served none.
	fleet[0].Sidecar.Kill()
	fleet[0].StartSidecar()
	asKEDA(t, fleet[0], "shop").keeps(15, 20*time.Second)
	shop.keeps(15, time.Second)
}

func TestDemandOutlastsRedis(t *testing.T) {
	t.Parallel()
	d := rig.StartRedis(t)
	fleet := startFleet(t, 2, d, sale("capacity: 100, workload: shop, opens_at: 2199-01-01T00:00:00Z", "workloads: {shop: {per_pod: {visitors: 2}}}"))
	joinMany(t, fleet[0], 9)
	k := asKEDA(t, fleet[1], "shop").awaits(5)

	d.Servers[0].Process.Signal(syscall.SIGSTOP)
	k.keeps(5, 4*time.Second)
	fleet[1].AwaitMetric(`seawall_workload_signal_up{signal="demand",workload="shop"}`, 0)
	d.Servers[0].Process.Kill()

	fleet[0].Sidecar.Kill()
	fleet[0].StartSidecar()
	blind := asKEDA(t, fleet[0], "shop")
	_, activeErr := blind.client.IsActive(t.Context(), blind.ref)
	if n, err := blind.pods(); grpcstatus.Code(err) != codes.Unavailable || activeErr == nil {
		t.Errorf("a replica that has never read Redis answers %d, %v and %v", n, err, activeErr)
	}
	if spec, err := blind.client.GetMetricSpec(t.Context(), blind.ref); err != nil || spec.MetricSpecs[0].TargetSizeFloat != 1 {
		t.Errorf("the spec is %v, %v", spec, err)
	}
	if _, page := fleet[0].AdminGet("/metrics"); strings.Contains(page, gauge("pods_wanted")) {
		t.Error("an unknown demand is exported")
	}

	d.Servers[0].Start() // empty
	k.keeps(5, 5*time.Second)
	rig.Eventually(t, "the new replica knows the demand", func() bool { n, _ := blind.pods(); return n >= 5 })
}

func TestKnownEvents(t *testing.T) {
	t.Parallel() // first, since the wait for its turn can outlast the five minutes
	seoul, err := time.LoadLocation("Asia/Seoul")
	rig.Must(t, err)
	at := time.Now().Add(5 * time.Minute).In(seoul).Format("2006-01-02 15:04 Asia/Seoul")
	s := rig.Start(t, sale("capacity: 90, workload: shop", `workloads:
  shop: {per_pod: {visitors: 10}, schedule: [{at: `+at+`, lead: 1m, for: 1h, pods: 40}, {at: `+at+`, for: 1h, pods: 3}]}
  edge: {edge: true, opening: {pods: 12}}`))
	shop, edge := asKEDA(t, s, "shop").awaits(3), asKEDA(t, s, "edge").awaits(0)
	shop.isActive(true)
	steer(t, s, "set", "--opens-at", at)
	shop.awaits(9)
	edge.awaits(12)
	steer(t, s, "close")
	shop.awaits(3)
}

func TestScalerNamesMistakes(t *testing.T) {
	s := start(t, "workloads: {shop: {}}", nil)
	k := asKEDA(t, s, "shop")
	_, wrongMetric := k.client.GetMetrics(t.Context(), &pb.GetMetricsRequest{ScaledObjectRef: k.ref, MetricName: "s0-pods"})
	_, wrongName := asKEDA(t, s, "shoop").pods()
	_, noName := asKEDA(t, s, "").pods()
	wantText(t, fmt.Sprint(wrongMetric, wrongName, noName), `no metric "s0-pods"`, `no workload "shoop"`, "needs `workload: NAME`")

	err := dial(t, s.Scaler.Address).Invoke(t.Context(), "/envoy.service.auth.v3.Authorization/Check", k.ref, k.ref)
	if grpcstatus.Code(err) != codes.Unimplemented {
		t.Errorf("the scaler's port answers Envoy's call with %v", err)
	}

	s.Reloading("ok", func() { s.Configure("workloads: {shoop: {}}") })
	asKEDA(t, s, "shoop").awaits(0)
	if _, err := k.pods(); grpcstatus.Code(err) != codes.NotFound {
		t.Errorf("a workload that was removed answers %v", err)
	}
}
