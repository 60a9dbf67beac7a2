package chaos

import (
	"cmp"
	"slices"
	"time"
)

const (
	// publishDelay is how long a replica may take to write a change to Redis.
	publishDelay = time.Second
	// propagationDelay is how long every replica may take to act on an ended session, a
	// purge or a command.
	propagationDelay = 2 * time.Second
	// seatGrace is how long the seats that a silent replica may have renewed are kept, less
	// the time since it last wrote.
	seatGrace = 10*time.Second - publishDelay
)

// An outage is a fault of Redis or of the way to it.
type outage struct {
	Fault
	// over is when clients had seen every replica use Redis again.
	over time.Duration
}

// outages are in the order in which they began.
type outages []outage

// during reports whether some replica may have been without Redis at any time in a span.
func (all outages) during(from, to time.Duration) bool {
	return slices.ContainsFunc(all, func(o outage) bool { return o.Began <= to && o.over >= from })
}

// with adds an outage, unless the machine caused it wholly within another.
func (all outages) with(o outage) outages {
	if !o.Kind.staged() && slices.ContainsFunc(all, func(other outage) bool {
		return other.Kind.staged() && other.Began <= o.Began && o.Ended <= other.Ended
	}) {
		return all
	}
	return append(all, o)
}

// findOutages lists the faults that concern Redis.
func (c *checker) findOutages() {
	c.proofs = slices.DeleteFunc(slices.Clone(c.Calls), func(call Call) bool { return call.Action != Reserve || !call.ok() })
	faults := slices.SortedFunc(slices.Values(c.Faults), func(a, b Fault) int { return cmp.Compare(a.Began, b.Began) })
	for _, f := range faults {
		if f.Kind.redisChanges() == 0 {
			continue
		}
		o := c.outageOf(f)
		if f.Kind != RedisLagged {
			c.outages = c.outages.with(o)
		}
		c.limitOutages = c.limitOutages.with(o)
	}
}

// outageOf works out from the clients' log how long a fault kept replicas from Redis.
func (c *checker) outageOf(f Fault) outage {
	back := slices.Repeat([]time.Duration{never}, c.Replicas) // by slot
	for _, call := range c.proofs {
		if call.Sent >= f.Ended {
			back[call.Replica.Slot] = min(back[call.Replica.Slot], call.Done)
		}
	}
	for _, r := range c.Restarts {
		if r.Starting >= f.Ended+publishDelay { // its successor never met the fault
			back[r.Replica.Slot] = min(back[r.Replica.Slot], r.Stopped)
		}
	}
	return outage{f, max(f.Ended, slices.Max(back))}
}

// dueAt returns by when news of a time must have passed through Redis to every replica.
// An outage restarts the delay.
func (c *checker) dueAt(news time.Duration) time.Duration {
	due := news + propagationDelay
	for _, o := range c.outages {
		if o.Began <= due {
			due = max(due, o.over+propagationDelay)
		}
	}
	return due
}

// mustHaveSeen reports whether the effect of an earlier call had to have reached a call's
// replica by the time that the call was sent.
func (c *checker) mustHaveSeen(earlier, call Call) bool {
	if earlier.Replica == call.Replica {
		return call.Sent >= earlier.Done+propagationDelay
	}
	due := c.dueAt(earlier.Done)
	if r, ok := c.startedInOutage(call.Replica); ok {
		due = max(due, c.dueAt(r.Ready))
	}
	return call.Sent >= due && !c.lostWithReplica(earlier.Replica, earlier.Sent, earlier.Done)
}

// startedInOutage reports whether a replica may have begun without Redis, or with a Redis
// that the others had yet to refill. It returns the restart by which the replica began.
func (c *checker) startedInOutage(replica Replica) (Restart, bool) {
	for _, r := range c.Restarts {
		if r.Replica.successor() == replica {
			return r, c.outages.during(r.Starting-propagationDelay, r.Ready+propagationDelay)
		}
	}
	return Restart{}, false
}

// lostWithReplica reports whether a replica may have ended before any other could learn
// what it decided between two times. That takes a kill, or an outage.
func (c *checker) lostWithReplica(replica Replica, from, to time.Duration) bool {
	return slices.ContainsFunc(c.Restarts, func(r Restart) bool {
		return r.Replica == replica && (r.Killed && r.Stopping <= to+publishDelay ||
			r.Stopping <= c.dueAt(to) && c.outages.during(from, to+propagationDelay))
	})
}

// cutOff reports whether a replica alone was without Redis, for at least so long, when it had
// to write what it decided between two times.
func (c *checker) cutOff(replica Replica, from, to, least time.Duration) bool {
	return slices.ContainsFunc(c.outages, func(o outage) bool {
		return o.Kind == LinkDown && o.Slot == replica.Slot && o.Began <= c.dueAt(to) && o.over >= from && o.over-o.Began >= least
	})
}

// undelivered reports whether the other replicas may have had to go on without knowing of a call.
func (c *checker) undelivered(call Call) bool {
	return c.lostWithReplica(call.Replica, call.Sent, call.Done) || c.cutOff(call.Replica, call.Sent, call.Done, 0)
}

// stopping reports whether a replica had been told to stop by a time.
func (c *checker) stopping(replica Replica, by time.Duration) bool {
	return slices.ContainsFunc(c.Restarts, func(r Restart) bool { return r.Replica == replica && r.Stopping <= by })
}
