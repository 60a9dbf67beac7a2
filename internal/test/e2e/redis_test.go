package e2e

import (
	"maps"
	"strings"
	"syscall"
	"testing"

	"seawall/internal/test/rig"
	"seawall/room"
)

// startFleet runs n replicas, each behind its own Envoy, on one Redis.
func startFleet(t *testing.T, n int, d *rig.Deployment, opts rig.Options) (fleet []*rig.Stack) {
	t.Helper()
	opts.Config = d.Config + opts.Config
	opts.Files = maps.Collect(maps.All(opts.Files))
	maps.Copy(opts.Files, d.Files)
	opts.Files["keys.json"] = rig.Extproc(t, "keygen")
	opts.Origin = rig.StartOrigin(t, opts.Handler)
	for range n {
		fleet = append(fleet, rig.Start(t, opts))
	}
	return fleet
}

// A scene is a sale in full swing on two replicas: the operator has raised the
// capacity to two, one visitor has left, two are inside, and four wait.
type scene struct {
	*testing.T
	redis           *rig.Deployment
	replicas        []*rig.Stack
	gone            *app
	inside, waiters []*app
}

func startScene(t *testing.T, deploy func(testing.TB) *rig.Deployment) *scene {
	t.Helper()
	t.Parallel()
	s := &scene{T: t, redis: deploy(t)}
	s.replicas = startFleet(t, 2, s.redis, sale("capacity: 1, call_window: 4s"))
	a, b := s.replicas[0], s.replicas[1]
	s.gone = arrive(t, a.Client).at(b).is("admitted")
	s.gone.at(a).leave()
	s.gone.at(b).hasEnded()
	steer(t, a, "set", "--capacity", "2")
	s.await("both replicas have the change", func(r room.Status) bool { return r.Capacity == 2 && r.Replicas == 2 })
	for _, replica := range s.replicas {
		s.inside = append(s.inside, arrive(t, replica.Client).is("admitted"))
	}
	for i := range 4 {
		s.waiters = append(s.waiters, arrive(t, s.replicas[i%2].Client).waitsBehind(i))
	}
	return s
}

func (s *scene) await(what string, holds func(room.Status) bool) {
	s.Helper()
	for _, replica := range s.replicas {
		awaitRoom(s.T, replica, what, holds)
	}
}

func (s *scene) awaitLog(text string) {
	s.Helper()
	for _, replica := range s.replicas {
		rig.Eventually(s.T, "the log says "+text, func() bool { return strings.Contains(replica.Sidecar.Output(), text) })
	}
}

// holds checks on each replica that nobody's lot has changed.
func (s *scene) holds() {
	s.Helper()
	for _, replica := range s.replicas {
		s.gone.at(replica).buy().WantRefusal(403, "token_ended")
		for _, v := range s.inside {
			v.at(replica).buy().Want(200)
		}
		for i, v := range s.waiters {
			v.at(replica).waitsBehind(i)
		}
	}
}

// goesOn checks that a newcomer goes to the back, and that one seat admits the
// first in line and nobody else.
func (s *scene) goesOn() {
	s.Helper()
	s.await("the line runs", func(r room.Status) bool { return r.Reachable && !r.Recovering && r.Capacity == 2 && r.Inside == 2 })
	s.waiters = append(s.waiters, arrive(s.T, s.replicas[0].Client).waitsBehind(len(s.waiters)))
	s.holds()
	s.inside[0].leave()
	s.waiters[0].becomes("admitted")
	s.inside[0].at(s.replicas[0]).hasEnded()
	s.inside, s.waiters = append(s.inside[1:], s.waiters[0]), s.waiters[1:]
	s.await("one more was admitted", func(r room.Status) bool { return r.Waiting == int64(len(s.waiters)) })
	s.holds()
}

func unreachable(r room.Status) bool { return !r.Reachable }

func TestLineHoldsWhileRedisIsFrozen(t *testing.T) {
	s := startScene(t, rig.StartRedis)
	s.redis.Servers[0].Process.Signal(syscall.SIGSTOP)
	s.holds()
	newcomer := arrive(t, s.replicas[0].Client).is("waiting")
	s.await("Redis is missed", unreachable)
	s.holds()
	wantText(t, refusedCommand(t, s.replicas[0], "pause", "sale"), "Redis did not answer")

	s.redis.Servers[0].Process.Signal(syscall.SIGCONT)
	s.awaitLog("state can be reached again")
	s.waiters = append(s.waiters, newcomer.waitsBehind(4))
	s.goesOn()
	if n := strings.Count(s.replicas[0].Sidecar.Output(), "cannot reach the line"); n != 1 {
		t.Errorf("one outage was logged %d times", n)
	}
}

func TestLineIsRebuiltAfterFlushAllAndRestart(t *testing.T) {
	s := startScene(t, rig.StartRedis)
	server := s.redis.Servers[0]
	for _, key := range server.Keys(t.Context(), "*").Val() {
		wantText(t, key, "seawall:v1:")
	}
	rig.Must(t, server.FlushAll(t.Context()).Err())
	s.awaitLog("is rebuilt")
	s.goesOn()

	server.Process.Kill()
	s.await("Redis is missed", unreachable)
	s.holds()
	server.Start()
	s.goesOn()

	// A replica that starts now has only Redis to learn from.
	rig.Must(t, s.replicas[1].Sidecar.Stop())
	s.replicas[1].StartSidecar()
	rig.Eventually(t, "Envoy has found the sidecar", func() bool { return s.replicas[1].Get("/buy").Status == 403 })
	s.holds()
}

func TestLineOutlivesFailover(t *testing.T) {
	for name, deploy := range map[string]func(testing.TB) *rig.Deployment{"Sentinel": rig.StartSentinel, "Cluster": rig.StartCluster} {
		t.Run(name, func(t *testing.T) {
			s := startScene(t, deploy)
			master := s.redis.Holder()
			// Replication ends here, so the failover loses the next joins.
			rig.Must(t, master.Do(t.Context(), "acl", "setuser", "default", "-psync", "-sync").Err())
			rig.Must(t, master.ClientKillByFilter(t.Context(), "type", "replica").Err())
			for _, replica := range s.replicas {
				s.waiters = append(s.waiters, arrive(t, replica.Client).waitsBehind(len(s.waiters)))
			}
			master.Process.Kill()
			s.holds()
			s.awaitLog("is rebuilt")
			s.goesOn()
		})
	}
}

func TestEmergencyOpensWithoutRedis(t *testing.T) {
	s := startScene(t, rig.StartRedis)
	a, b := s.replicas[0], s.replicas[1]
	s.redis.Servers[0].Process.Signal(syscall.SIGSTOP)
	s.await("Redis is missed", unreachable)
	out := rig.Extproc(t, "room", "open", "sale", "--rate", "4/s", "-c", a.File, "--admin", a.Admin.Address+","+b.Admin.Address)
	wantText(t, out, "only this replica obeys", "emergency   4/s")
	s.waiters[0].at(a).becomes("admitted").at(b).buy().Want(200)
	s.waiters[1].at(b).becomes("admitted")

	s.redis.Servers[0].Process.Signal(syscall.SIGCONT)
	s.await("Redis knows of both", func(r room.Status) bool { return r.Reachable && r.Inside == 4 && r.Capacity == 2 })
	s.waiters[2].is("waiting")
}

func TestStartsWithoutRedisAndWarnsOfEviction(t *testing.T) {
	t.Parallel()
	d := rig.StartRedis(t)
	server := d.Servers[0]
	rig.Must(t, server.ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru").Err())
	server.Process.Signal(syscall.SIGSTOP)
	s := rig.Start(t, sale("capacity: 1", d.Config))
	s.Get("/buy", "Seawall-Token: "+s.Pass("sale", "press")).Want(200)
	a := arrive(t, s.Client).is("waiting")
	server.Process.Signal(syscall.SIGCONT)
	a.becomes("admitted")
	rig.Eventually(t, "the log warns", func() bool { return strings.Contains(s.Sidecar.Output(), `"policy":"allkeys-lru"`) })
}
