package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/room"
)

// restartSidecar starts a sidecar that has been stopped, and waits until its Envoy has found it.
func restartSidecar(t *testing.T, s *rig.Stack) {
	t.Helper()
	s.StartSidecar()
	rig.Eventually(t, "Envoy has found the sidecar", func() bool { return s.Get("/buy").Status == 403 })
}

func TestARebootOfRedisAndAReplicaLosesNothing(t *testing.T) {
	s := startScene(t, rig.StartRedis)
	server, rebooted, slow := s.redis.Servers[0], s.replicas[0], s.replicas[1]
	s.await("both replicas have seen all", func(r room.Status) bool { return r.Waiting == 4 })
	slow.Sidecar.Signal(syscall.SIGSTOP)
	rebooted.Sidecar.Kill()
	server.Process.Kill()
	server.Start()
	restartSidecar(t, rebooted)

	for _, v := range s.waiters {
		v.at(rebooted).is("waiting")
	}
	s.inside[0].at(rebooted).buy().Want(200)
	newcomer := arrive(t, rebooted.Client).is("waiting")

	slow.Sidecar.Signal(syscall.SIGCONT)
	s.await("the line is rebuilt", func(r room.Status) bool { return !r.Recovering && r.Waiting > 4 && r.Capacity == 2 })
	s.holds()
	newcomer.waitsBehind(5) // one place is set aside for any that only the lost replica gave
	s.inside[1].leave()
	s.waiters[0].becomes("admitted")
	s.waiters[1].is("waiting")
}

func TestASnapshotFromBeforeTheSaleAndNoReplicaThatKnows(t *testing.T) {
	t.Parallel()
	d := rig.StartRedis(t)
	s, server := rig.Start(t, sale("capacity: 1", d.Config)), d.Servers[0]
	rig.Must(t, server.Save(t.Context()).Err())
	inside := arrive(t, s.Client).is("admitted")
	first, second := arrive(t, s.Client).waitsBehind(0), arrive(t, s.Client).waitsBehind(1)
	s.Sidecar.Kill()
	server.Process.Kill()
	server.Start()
	restartSidecar(t, s)

	inside.buy().Want(200)
	second.is("waiting")
	first.is("waiting")
	awaitRoom(t, s, "the line runs", func(r room.Status) bool { return r.Reachable && !r.Recovering && r.Joined == 3 })
	arrive(t, s.Client).waitsBehind(2)
	inside.leave()
	first.becomes("admitted")
	second.waitsBehind(0)
}

func TestAnEmergencyBriefsAReplicaThatStartedInTheOutage(t *testing.T) {
	s := startScene(t, rig.StartRedis)
	knowing, restarted := s.replicas[0], s.replicas[1]
	s.await("both replicas have seen all", func(r room.Status) bool { return r.Waiting == 4 })
	s.redis.Servers[0].Process.Kill()
	restarted.Sidecar.Kill()
	restartSidecar(t, restarted)
	s.await("Redis is missed", unreachable)
	restarted.AwaitMetric(degraded("line_unreachable"), 1)

	open := []string{"room", "open", "sale", "--rate", "6/m", "-c", knowing.File, "--admin"}
	wantText(t, rig.Extproc(t, append(open, restarted.Admin.Address)...), "this replica admits nobody")
	newcomer := arrive(t, restarted.Client).is("waiting")
	s.waiters[0].at(restarted).is("waiting")

	if out := rig.Extproc(t, append(open, restarted.Admin.Address+","+knowing.Admin.Address)...); strings.Contains(out, "admits nobody") {
		t.Errorf("the command printed:\n%s", out)
	}
	newcomer.is("waiting")
	s.waiters[0].is("admitted")

	// Redis comes back empty, and the session is counted beside those that it has lost.
	s.redis.Servers[0].Start()
	s.await("all three are counted", func(r room.Status) bool { return r.Reachable && !r.Recovering && r.Inside == 3 })
	restarted.AwaitMetric(degraded("line_unreachable"), 0)
}

func TestAFullRedisShowsAndARoomThatIsGoneMakesSpace(t *testing.T) {
	t.Parallel()
	d := rig.StartRedis(t)
	opts, server := sale("capacity: 1", d.Config), d.Servers[0]
	kept := opts.Config
	opts.Config = strings.Replace(kept, "rooms: {", "rooms: {old: {capacity: 1}, ", 1)
	s := rig.Start(t, opts)
	arrive(t, s.Client).is("admitted")

	const crowd = `for i = 1, 100000 do redis.call('ZADD', KEYS[1], i, 'visitor ' .. i) end return 0`
	rig.Must(t, server.Eval(t.Context(), crowd, []string{"seawall:v1:room:{old}:places"}).Err())
	rig.Must(t, server.ConfigSet(t.Context(), "maxmemory", "5mb").Err())
	s.AwaitMetric(degraded("redis_full"), 1)
	wantText(t, rig.Extproc(t, "room", "status", "sale", "-c", s.File), "full, so newcomers wait without a place")
	newcomer := arrive(t, s.Client).is("waiting")

	s.Reloading("ok", func() { s.Configure(kept) })
	s.AwaitMetric(degraded("redis_full"), 0)
	newcomer.waitsBehind(0)
}

// One after another, they would take a minute and a half.
func TestManyRoomsStartAndStopSideBySideWhileRedisIsFrozen(t *testing.T) {
	t.Parallel()
	d := rig.StartRedis(t)
	var rooms string
	for i := range 90 {
		rooms += fmt.Sprintf("room%d: {capacity: 1}, ", i)
	}
	opts := sale("capacity: 1", d.Config)
	opts.Config = strings.Replace(opts.Config, "rooms: {", "rooms: {"+rooms, 1)
	s := rig.Start(t, opts)
	d.Servers[0].Process.Signal(syscall.SIGSTOP)
	s.Sidecar.Signal(syscall.SIGTERM)
	select {
	case <-s.Sidecar.Exited():
	case <-time.After(30 * time.Second):
		t.Fatal("the sidecar has not stopped")
	}
	restartSidecar(t, s)
	s.AwaitMetric(degraded("line_unreachable"), 1)
}
