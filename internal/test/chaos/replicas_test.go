package chaos

import (
	"syscall"
	"time"

	"seawall/internal/app/proc"
)

// killReplica leaves Envoy without its sidecar, or kills it with its module. The balancer is the last to know.
func (s *stage) killReplica(c *cue) {
	slot, r := s.slots[c.Slot], Restart{Killed: true}
	c.inject(func() {
		r.Stopping = s.now()
		slot.sidecar().Kill()
		r.Stopped = s.now()
	})
	time.Sleep(300 * ms)
	old := s.withdraw(slot)
	c.hold()
	s.replace(old, r)
}

// restartDuringOrder waits until the origin has a visitor's order from the replica, and lets
// the origin answer only when the sidecar has been told to stop.
func (s *stage) restartDuringOrder(c *cue) {
	slot, r := s.slots[c.Slot], Restart{}
	release := s.shop.holdOrder(c.Slot, 2*time.Second)
	old := s.withdraw(slot)
	c.inject(func() {
		r.Stopping = s.now()
		slot.sidecar().Signal(syscall.SIGTERM)
	})
	time.Sleep(300 * ms)
	release()
	s.awaitExit(slot, &r)
	c.hold()
	s.replace(old, r)
}

func (s *stage) rollReplicas(c *cue) {
	c.inject(func() {})
	c.injecting.Wait()
	for _, slot := range s.slots[s.spared:] {
		old, r := s.withdraw(slot), Restart{Stopping: s.now()}
		slot.sidecar().Signal(syscall.SIGTERM)
		s.awaitExit(slot, &r)
		s.replace(old, r)
		time.Sleep(700 * ms)
	}
	c.holdFor(0)
}

// awaitExit waits for a sidecar that has been told to stop. It must do so cleanly.
func (s *stage) awaitExit(slot *slot, r *Restart) {
	sidecar := slot.sidecar()
	select {
	case <-sidecar.Exited():
	case <-time.After(patience):
		sidecar.Kill()
	}
	r.Stopped = s.now()
	if err := sidecar.Stop(); err != nil {
		s.t.Errorf("the sidecar in slot %c did not stop cleanly: %v", 'A'+slot.index, err)
	}
}

// replace starts the next replica in a slot, and gives it traffic once it is ready. It first
// waits for the old one's requests, so that the log names the replica that answered each.
func (s *stage) replace(old *replica, r Restart) {
	old.requests.Wait()
	r.Replica, r.Starting = old.Replica, s.now()
	old.start()
	s.await("a new replica is ready", func() bool { return adminPage(old.AdminPort, "/readyz") != "" })
	r.Ready = s.now()
	s.restarts.add(r)
	s.restore(old.slot)
}

// start runs the sidecar on the good file, since none starts on a bad one.
func (s *slot) start() {
	s.process.Lock()
	defer s.process.Unlock()
	s.Configure(s.config)
	s.StartSidecar()
}

func (s *slot) sidecar() *proc.Process {
	s.process.Lock()
	defer s.process.Unlock()
	return s.Sidecar
}

// throttleReplica stops a sidecar now and then, as a CPU quota does. Where it can, it picks
// a moment at which the sidecar is waiting for a limit in Redis.
func (s *stage) throttleReplica(c *cue) {
	c.Slot = c.choice % fleetSize
	c.pulse(900*ms, func() {
		sidecar := s.slots[c.Slot].sidecar()
		if s.redis.links == nil {
			sidecar.Signal(syscall.SIGSTOP)
		} else {
			s.redis.links[c.Slot].atNextAnswer(":limit:{", func(*link) { sidecar.Signal(syscall.SIGSTOP) })
		}
		time.Sleep(redisTimeout + 100*ms)
		sidecar.Signal(syscall.SIGCONT)
	})
}
