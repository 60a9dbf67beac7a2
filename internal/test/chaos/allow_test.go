package chaos

import (
	"slices"
	"testing"
	"time"
)

// TestCheckRaisesNoFalseAlarm has what the manual allows, and what a slow machine can cause.
// A case may stage a fault by itself, with no crowd to see the recovery, so those two
// violations do not count.
func TestCheckRaisesNoFalseAlarm(t *testing.T) {
	for name, alter := range map[string]func(*story){
		"the sidecar's own probe":            func(s *story) { s.Arrivals = append(s.Arrivals, Arrival{Action: Shop}) },
		"a write refused before it is taken": func(s *story) { s.Arrivals = append(s.Arrivals, Arrival{ID: "order", Action: Write, For: "ivy"}) },
		"a write in doubt without an order":  func(s *story) { s.arrival("cut off").Served = false },

		"one more burst for a flush":  func(s *story) { s.fault(RedisFlushed, calmAt, calmAt+sec); s.spend(4, calmAt) },
		"one more burst for a freeze": func(s *story) { s.fault(RedisFrozen, calmAt, calmAt+sec); s.spend(4, calmAt) },
		"two more for an empty Redis": func(s *story) { s.fault(RedisEmpty, calmAt, calmAt+sec); s.spend(6, calmAt) },
		"one more for an unseen lag":  func(s *story) { s.blameRedis(calmAt); s.spend(4, calmAt) },
		"one more burst for a lag":    func(s *story) { s.fault(RedisLagged, calmAt, calmAt+ms); s.spend(4, calmAt) },
		"a share on top of the limit": func(s *story) { s.fault(LinkDown, calmAt, calmAt+time.Minute); s.spendDoubly() },
		"a burst for each address":    func(s *story) { s.pass(2, Call{Action: Search, Address: "work"}) },
		"a charge that was long on its way": func(s *story) {
			s.spend(3, calmAt)
			s.Calls[len(s.Calls)-1].Sent -= sec
		},

		"a purge still on its way":     func(s *story) { s.browse(b1, 3000*ms) },
		"a purge that waits for Redis": func(s *story) { s.fault(RedisFrozen, 0, 2*sec); s.browse(b1, 3010*ms) },
		"a page made after the purge":  func(s *story) { s.arrival("shared fill").At = 1100 * ms; s.browse(b1, 3010*ms) },

		"a visitor who walks away":        func(s *story) { *s.call("cy in") = Call{Action: GiveUp, Who: "cy", Room: "sale"} },
		"a replica whose view is behind":  func(s *story) { s.call("bob waits").Replica, s.call("bob waits").Ahead = b1, new(2) },
		"a closed room":                   func(s *story) { s.command(Close, sec); s.command(Resume, 2*sec); s.call("bob waits").State = "closed" },
		"those who are called together":   func(s *story) { s.overtake(a1, a1, 0) },
		"a call that one has yet to read": func(s *story) { s.overtake(a1, b1, 1) },
		"the front of the line in an emergency": func(s *story) {
			s.fault(RedisDown, calmAt, calmAt+sec)
			s.command(Open, calmAt)
			s.overtake(a1, a1, 1)
		},

		"open beyond the capacity":   func(s *story) { s.command(Open, calmAt); s.admit(2, calmAt, 4*sec) },
		"open in a pause":            func(s *story) { s.command(Pause, calmAt-9*sec); s.command(Open, calmAt); s.admit(1, calmAt, sec) },
		"a pause still on its way":   func(s *story) { s.command(Pause, calmAt-sec); s.admit(1, calmAt, sec) },
		"a guard that is yet to ask": func(s *story) { s.fault(GuardBlind, calmAt-3*sec, calmAt+sec); s.admit(1, calmAt, sec) },
		"a command that failed, and took effect": func(s *story) {
			s.fault(RedisFrozen, calmAt-9*sec, calmAt-8*sec)
			set := s.command(Set, calmAt-9*sec)
			set.Capacity, set.Error = 2, "no answer"
			s.admit(2, calmAt, 4*sec)
		},
		"a pause that only Redis and a dead replica knew": func(s *story) {
			s.command(Pause, calmAt-9*sec)
			s.fault(RedisEmpty, calmAt-8900*ms, calmAt-5*sec)
			s.restart(a1, calmAt-8900*ms, true)
			s.admit(1, calmAt, sec)
		},
		"an admission whose answer came after a pause": func(s *story) {
			s.call("cy waits").Status = 0
			s.command(Pause, 6*sec)
			s.command(Resume, time.Minute)
		},
		"an emergency's session that died with its replica": func(s *story) {
			s.fault(RedisDown, calmAt-sec, calmAt+sec)
			s.command(Open, calmAt)
			s.admit(1, calmAt+100*ms, 9*sec)
			s.restart(a1, calmAt+500*ms, false)
			s.admit(1, calmAt+3*sec, 4*sec)
		},
		"an account that finds its session again": func(s *story) {
			s.admit(2, calmAt, 4*sec)
			s.Calls[len(s.Calls)-2].Account, s.Calls[len(s.Calls)-1].Account = "ivy", "ivy"
		},

		"a renewal by a replica that is cut off for long": func(s *story) {
			s.fault(LinkDown, 0, time.Minute)
			s.drop("ada leaves")
			s.drop("ada is back")
		},
		"an end that died with its replica": func(s *story) { s.restart(a1, 2100*ms, true); s.letIn("ada", b1, 4050*ms) },
		"an end that waits for Redis":       func(s *story) { s.fault(RedisFrozen, 0, 2100*ms); s.letIn("ada", b1, 4050*ms) },
		"an end that a replica cannot read": func(s *story) {
			s.fault(RedisDown, 4020*ms, 9*sec)
			s.restart(b1, 4030*ms, true)
			s.letIn("ada", b2, 4050*ms)
		},
		"an end still on its way":         func(s *story) { s.letIn("ada", b1, 4000*ms) },
		"a renewal after the end":         func(s *story) { s.letIn("ada", b1, 2100*ms); s.call("let in").ReceivedExpiry = 7000 * ms },
		"a leave without an answer":       func(s *story) { s.call("ada leaves").Status = 0; s.letIn("ada", b1, 4050*ms) },
		"a clock that is a little behind": func(s *story) { s.letIn("bob", a1, 8900*ms) },
		"a token that expires on its way": func(s *story) { s.refuse("ada shops", "token_expired"); s.call("ada shops").Done = 4000 * ms },

		"a paused replica that loses Redis once": func(s *story) {
			s.fault(ReplicaThrottled, calmAt, calmAt+sec)
			s.blameRedis(calmAt)
			s.blameRedis(calmAt + 800*ms)
		},
		"no pod while the origin fails": func(s *story) {
			s.fault(OriginFailing, calmAt, calmAt+sec)
			s.add(Call{Action: Shop, Sent: calmAt, Status: 503, Reason: "no_pod"})
		},
		"a scaler that does not know": func(s *story) { s.call("demand").Status, s.call("demand").Pods = 0, 0 },
	} {
		t.Run(name, func(t *testing.T) {
			s := validStory()
			alter(s)
			if got := slices.DeleteFunc(s.check(), func(f Finding) bool { return f.Violation == Vacuous || f.Violation == NoRecovery && f.Who == "" }); len(got) > 0 {
				t.Errorf("got %q", got)
			}
		})
	}
}
