package chaos

import (
	"slices"
	"time"
)

// podDelay is how long after the origin's return a request may still find no pod. It covers
// a probe that is under way, the next one, and the release of those that were held first.
const podDelay = 5 * time.Second

// checkRefusals makes sure that the fleet blames only what has failed.
func (c *checker) checkRefusals() {
	for _, call := range c.Calls {
		if call.Reason == "no_pod" && !slices.ContainsFunc(c.Faults, func(f Fault) bool {
			return f.Kind == OriginFailing && call.during(f.Began, f.Ended+podDelay)
		}) {
			c.report(NeedlessRefusal, "", "%v answered %s with no_pod at %v, although the pods were ready", call.Replica, call.Path, at(call.Done))
		}
	}
	// A busy machine can make Redis late for one replica without any other sign. So a paused
	// replica is held to account only if it loses Redis again after it had it back.
	for _, f := range c.Faults {
		if f.Kind != ReplicaThrottled {
			continue
		}
		var lost, back *Call
		for _, call := range c.Calls {
			switch {
			case call.Action != Reserve || call.Replica.Slot != f.Slot || !call.during(f.Began, f.Ended):
			case call.ok() && lost != nil && call.Sent > lost.Done:
				back = &call
			case !c.blamesRedis(call):
			case back != nil && call.Sent > back.Done:
				c.report(NeedlessRefusal, "", "%v blamed Redis for its own pauses, at %v and again at %v", call.Replica, at(lost.Done), at(call.Done))
				lost, back = &call, nil
			case lost == nil:
				lost = &call
			}
		}
	}
}

// blamesRedis reports whether a call was refused for lack of Redis, when no fault explains that.
func (c *checker) blamesRedis(call Call) bool {
	return call.Reason == "limits_unavailable" && !c.limitOutages.during(call.Sent-publishDelay, call.Done)
}

// checkScaler makes sure that KEDA is never told to take away pods that are needed. An error
// takes none away, and so is allowed.
func (c *checker) checkScaler() {
	for _, call := range c.Calls {
		switch {
		case !call.ok():
		case call.Action == ScaleEvent && call.Pods < c.EventPods:
			c.report(TooFewPods, "", "%v asked for %d pods at %v, during an event that needs %d", call.Replica, call.Pods, at(call.Done), c.EventPods)
		case call.Action == Scale && c.workloadInUse(call.Sent-propagationDelay, call.Done):
			c.Totals.ScalerAnswers++
			if call.Pods == 0 {
				c.report(TooFewPods, "", "%v asked for no pods at %v, with visitors inside", call.Replica, at(call.Done))
			}
		}
	}
}

func (c *checker) workloadInUse(from, to time.Duration) bool {
	for name, room := range c.Rooms {
		if room.Guarded && c.seatedThrough(name, from, to) {
			return true
		}
	}
	return false
}
