package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"seawall/internal/test/rig"
)

// These share a broker. Each runs with Redis and with state_dir if SEAWALL_TEST_MODULE is set, and
// otherwise with the stores that it names.
func TestModuleAmidASale(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t)
	newTopic := func(t *testing.T) topic {
		top := topic{k, strings.ReplaceAll(t.Name(), "/", "-")}
		k.Create(t, top.name)
		return top
	}
	t.Run("frozen backends", func(t *testing.T) { testWorkersNeverWait(t, newTopic(t)) }) // alone, since it freezes the broker
	for _, c := range []struct {
		name, stores string
		test         func(t *testing.T, top topic, withRedis bool)
	}{
		{"listener updates", "state_dir", testListenerUpdates},
		{"hot restart", "redis state_dir", testHotRestart},
		{"hot restart during an order", "state_dir", testHotRestartDuringOrder},
		{"hot restarts without the extension", "", testHotRestartsWithoutExtension},
		{"drain and SIGTERM", "redis", testDrainAndSIGTERM},
		{"SIGTERM runs out of time", "state_dir", testSIGTERMRunsOutOfTime},
		{"stop without the extension", "state_dir", testStopWithoutExtension},
		{"hang-ups", "redis", testHangUps},
	} {
		for _, store := range []string{"redis", "state_dir"} {
			if strings.Contains(c.stores, store) || rig.UsesModule(t) {
				t.Run(c.name+"/"+store, func(t *testing.T) {
					t.Parallel()
					c.test(t, newTopic(t), store == "redis")
				})
			}
		}
	}
}

func testListenerUpdates(t *testing.T, top topic, withRedis bool) {
	var edge map[string]any
	path := filepath.Join(t.TempDir(), "lds.yaml")
	publish := func(listeners ...any) string {
		return asJSON(t, map[string]any{"resources": append([]any{}, listeners...)})
	}
	b := startBusySale(t, top, withRedis, rig.Options{EditEnvoy: editBootstrap(t, func(bootstrap map[string]any) {
		static := bootstrap["static_resources"].(map[string]any)
		listeners := static["listeners"].([]any)
		edge, static["listeners"] = listeners[0].(map[string]any), listeners[1:]
		edge["@type"] = "type.googleapis.com/envoy.config.listener.v3.Listener"
		rig.WriteFile(t, path, publish(edge))
		bootstrap["node"] = map[string]any{"id": "test", "cluster": "test"}
		bootstrap["dynamic_resources"] = map[string]any{"lds_config": map[string]any{"path_config_source": map[string]any{"path": path}}}
	})})
	update := func(text, stat string, value int) {
		rig.WriteFile(t, path, text)
		b.awaitEnvoyStat("listener_manager."+stat, value)
	}
	h := b.holdRequests(3)
	b.amid(func() {
		update(strings.Replace(publish(edge), `"stat_prefix":"edge"`, `"stat_prefix":"other"`, 1), "listener_in_place_updated", 1)
		edge["per_connection_buffer_limit_bytes"] = 500_000 // which replaces the whole listener
		update(publish(edge), "total_listeners_draining", 1)
		update(strings.ReplaceAll(publish(edge), "seawall.yaml", "other.yaml"), "lds.update_rejected", 1)
	})
	rig.AwaitOutput(t, b.Envoy, "a change of file takes a restart")
	b.wantNoFailures()

	update(publish(), "listener_removed", 1)
	rig.Eventually(t, "the port is closed", func() bool { return b.Get("/").Err != nil })
	rig.WriteFile(t, path, publish(edge))
	rig.Eventually(t, "the port is open", func() bool { return b.Get("/").Err == nil })
	h.wantServed()
	b.wantNothingLost()
	if starts := strings.Count(b.Envoy.Output(), `"msg":"serving"`); starts != 1 {
		t.Errorf("Seawall has started %d times", starts)
	}
}

// hotRestart returns once the next Envoy has taken over, and has the ports. That takes a request on a new connection.
func (b *busySale) hotRestart(epoch int) {
	b.t.Helper()
	next := b.StartSuccessor(b.Bootstrap(), epoch)
	rig.Eventually(b.t, "the next Envoy has taken over", func() bool {
		if r := b.Get("/"); r.Status != 307 {
			r.WantBody("origin")
		}
		return strings.Contains(next.Output(), "took over")
	})
	b.Envoy = next
	b.awaitAdminPort()
}

func (b *busySale) awaitAdminPort() {
	b.t.Helper()
	rig.Eventually(b.t, "the admin port is ready", func() bool { return rig.ClientOf(b.t, b.Admin.Address).Get("/readyz").Status == 200 })
}

func testHotRestart(t *testing.T, top topic, withRedis bool) {
	b := startBusySale(t, top, withRedis, rig.Options{EnvoyArgs: rig.HotRestartArgs(t), UnixSocket: true})
	old, h := b.Envoy, b.holdRequests(3)

	// These clients have a connection to the old Envoy, and ask again only after the restart.
	idle := []*http.Client{{Transport: new(http.Transport)}, rig.HTTP2Client(t)}
	for _, client := range idle {
		b.writeAndJoin(client)
	}
	b.amid(func() { b.hotRestart(1) })
	for _, client := range idle {
		redirects := 0
		client.CheckRedirect = func(*http.Request, []*http.Request) error { redirects++; return nil }
		if b.writeAndJoin(client); redirects != map[bool]int{true: 0, false: 1}[withRedis] {
			t.Errorf("a client of the old Envoy was redirected %d times", redirects)
		}
		client.CloseIdleConnections()
	}
	b.wantNoFailures()

	// Only the new Envoy, which holds nothing, answers on Seawall's ports.
	for range 10 {
		if held := b.Metric(waiters); held != 0 {
			t.Fatalf("a scrape shows %g waiters", held)
		}
	}
	if k := asKEDA(t, b.Stack, "shop"); withRedis {
		k.awaits(1) // for the requests that the old one holds
	} else {
		k.awaits(0)
	}
	h.wantServed()

	// Neither a second copy, nor a successor that fails after Seawall has started in it, takes anything over.
	// This comes last, since Envoy itself allows no further hot restart after such a failure.
	second := b.EnvoyCommand(b.Bootstrap())
	second.Args = append(second.Args[:len(second.Args)-2], "--disable-hot-restart")
	if _, err := rig.Output(second); err == nil || !strings.Contains(err.Error(), "seawall: listen.grpc") {
		t.Errorf("a second copy ended with %v", err)
	}
	failing := b.StartSuccessor(strings.ReplaceAll(b.Bootstrap(), "cluster: origin", "cluster: missing"), 2)
	if awaitExit(t, failing) == nil || !strings.Contains(failing.Output(), `"msg":"serving"`) {
		t.Fatalf("want a failure after Seawall's start, got %s", failing.Output())
	}
	rig.Must(t, awaitExit(t, old)) // Envoy ends its parent when it gets a child.
	b.wantPlaces()
	b.awaitAdminPort()

	// None of those has touched what the running one keeps.
	rig.Must(t, b.Envoy.Stop())
	b.StartSidecar()
	b.wantNothingLost()
}

// A buyer whose order is under way in the old Envoy still gives up the seat, and the token.
func testHotRestartDuringOrder(t *testing.T, top topic, withRedis bool) {
	b := startBusySale(t, top, withRedis, rig.Options{EnvoyArgs: rig.HotRestartArgs(t)})
	order := b.Begin("POST", "/buy/paid", "", "Seawall-Token: "+b.inside.token)
	awaitFetches(t, b.Stack, 1)
	next := b.StartSuccessor(b.Bootstrap(), 1)
	var probes []*rig.Call // The first of these to reach the new Envoy begins the hand-over.
	rig.Eventually(t, "the old Envoy is handing over", func() bool {
		probes = append(probes, b.Begin("GET", "/buy", "", "Seawall-Token: "+b.line[0].ticket))
		return rig.ClientOf(t, b.Admin.Address).Get("/readyz").Status != 200 || strings.Contains(next.Output(), "took over")
	})
	b.release()
	order.Await().WantBody("slow")
	for _, probe := range probes {
		if r := probe.Await(); r.Status != 307 {
			r.WantRefusal(403, "token_invalid")
		}
	}
	rig.AwaitOutput(t, next, "took over")
	b.inside.hasEnded()
	b.line[0].becomes("admitted")
}

// The second Envoy is replaced before any request has made it take over.
func testHotRestartsWithoutExtension(t *testing.T, top topic, withRedis bool) {
	b := startBusySale(t, top, withRedis, rig.Options{EnvoyArgs: rig.HotRestartArgs(t), EditEnvoy: withoutExtension(t)})
	awaitEpoch := func(epoch int) {
		rig.Eventually(t, "the next Envoy is live", func() bool {
			info := b.envoyAdmin.Get("/server_info").Body
			return strings.Contains(info, fmt.Sprintf(`"restart_epoch": %d`, epoch)) && strings.Contains(info, `"LIVE"`)
		})
	}
	for epoch := 1; epoch <= 2; epoch++ {
		b.Envoy = b.StartSuccessor(b.Bootstrap(), epoch)
		awaitEpoch(epoch)
	}
	b.amid(func() { b.hotRestart(3) })
	b.wantNoFailures()
	b.wantNothingLost()
}

// drain does what Envoy Gateway and Istio do before they stop an Envoy. It goes on serving.
func (b *busySale) drain() {
	b.amid(func() {
		b.envoyAdmin.Do("POST", "/healthcheck/fail", "").Want(200)
		b.envoyAdmin.Do("POST", "/drain_listeners?graceful", "").Want(200)
	})
	b.wantNoFailures()
}

func testDrainAndSIGTERM(t *testing.T, top topic, withRedis bool) {
	b := startBusySale(t, top, withRedis, rig.Options{ServeFlags: []string{"--drain-timeout", "5m"}})
	h := b.holdRequests(3)
	// With Redis, this waits for its limit. It stays open, and must not hold up the exit.
	socket := b.Begin("GET", "/socket", "", "Connection: Upgrade", "Upgrade: websocket")
	if resp, err := http.ReadResponse(bufio.NewReader(socket.Conn), nil); err != nil || resp.StatusCode != 101 { //nolint:bodyclose // the call hangs up
		t.Fatalf("got %v, %v", resp, err)
	}
	b.drain()
	b.amid(func() {
		b.Envoy.Signal(syscall.SIGTERM)
		rig.AwaitOutput(t, b.Envoy, `"msg":"draining"`)
		b.Envoy.Signal(syscall.SIGTERM)
		b.envoyAdmin.Get("/stats").Want(200) // Its main thread is free.
	})
	b.wantNoFailures()
	h.wantServed()
	rig.Must(t, awaitExit(t, b.Envoy))
	b.StartSidecar()
	b.wantNothingLost()
}

func testSIGTERMRunsOutOfTime(t *testing.T, top topic, withRedis bool) {
	b := startBusySale(t, top, withRedis, rig.Options{ServeFlags: []string{"--drain-timeout", "300ms"}})
	h := b.holdRequests(100)
	b.amid(func() { rig.Must(t, b.Envoy.Stop()) })
	for _, call := range append(h.forPod, h.forFetch...) {
		call.Await().WantRefusal(503, "shutting_down")
	}
	h.upload.Await().Want(503)
	b.StartSidecar()
	b.wantNothingLost()
}

// Nothing tells the module of SIGTERM, so held requests need the drain. The line is saved at the exit.
func testStopWithoutExtension(t *testing.T, top topic, withRedis bool) {
	b := startBusySale(t, top, withRedis, rig.Options{EditEnvoy: withoutExtension(t)})
	h := b.holdRequests(3)
	b.drain()
	h.wantServed()
	b.amid(func() { rig.Must(t, b.Envoy.Stop()) })
	rig.AwaitOutput(t, b.Envoy, `"msg":"stopped"`)
	b.StartSidecar()
	b.wantNothingLost()
}

// Without state_dir, the folder of the lines follows from the file's path.
func TestHotRestartThatWouldEmptyTheLinesIsRefused(t *testing.T) {
	t.Parallel()
	opts := sale("capacity: 1", "")
	opts.FrontEnd, opts.EnvoyArgs = rig.Module, rig.HotRestartArgs(t)
	s := rig.Start(t, opts)
	arrive(t, s.Client).is("admitted")
	waiter := arrive(t, s.Client).waitsBehind(0)

	text, err := os.ReadFile(s.File)
	rig.Must(t, err)
	s.Write("moved.yaml", string(text))
	next := s.StartSuccessor(strings.ReplaceAll(s.Bootstrap(), "seawall.yaml", "moved.yaml"), 1)
	if awaitExit(t, next) == nil || !strings.Contains(next.Output(), "a hot restart would empty them") {
		t.Errorf("the next Envoy printed %s", next.Output())
	}
	waiter.waitsBehind(0)
}
