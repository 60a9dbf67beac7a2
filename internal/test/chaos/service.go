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
		var cause bool
		switch call.Reason {
		case "limits_unavailable":
			cause = c.limitOutages.during(call.Sent-publishDelay, call.Done)
		case "no_pod":
			cause = slices.ContainsFunc(c.Faults, func(f Fault) bool {
				return f.Kind == OriginFailing && call.during(f.Began, f.Ended+podDelay)
			})
		default:
			continue
		}
		if !cause && !c.stopping(call.Replica, call.Done) {
			c.report(NeedlessRefusal, "", "%v answered %s with %s at %v", call.Replica, call.Path, call.Reason, at(call.Done))
		}
	}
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
