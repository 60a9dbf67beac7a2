package cache

import (
	"container/list"
	"time"

	"seawall/internal/loop"
)

// vacancyTimeout is how long a vacant flight keeps its slot for a request to lead it.
const vacancyTimeout = 250 * time.Millisecond

// A flight is the queue of requests that want one response, and the attempts to get
// it. Each attempt takes these steps, and skips those that do not apply:
//
//  1. claimShared asks Redis for a copy, or for the lease to fetch one.
//  2. queueToFetch waits for a slot of the route's fetchLimiter.
//  3. startFetch sends one waiter, or a replay, to the origin as the leader.
//  4. finish wakes the waiters. If the leader fails, nextAttempt starts again.
//
// flight_state.go has the states between these steps.
type flight struct {
	resource *resource
	id       digest
	common   digest // the common partition of its requests
	entered  digest // the partition that they have entered
	policy   *Policy
	began    time.Time
	headOnly bool      // the fetch is a HEAD, so no GET waits for it
	waiters  list.List // of *waiter, the longest waiting first

	// passReason, if set, is why the flight's one request fetches alone. Such a flight
	// is not in resource.flights, so no other request can join it.
	passReason Reason
	// replay, if set, is the cache's own request, which is yet to be sent.
	replay *lookup

	state        flightState
	lease        lease
	limiter      *fetchLimiter
	queueElement *list.Element // its place in the limiter's queue
	slot         *slot         // held from the end of the queue until a fill takes it over
	leader       *Fill

	// timer bounds the present state. A timer, a claim or a replay may report back
	// after the flight has moved on, so each acts only if epoch is still what it was.
	timer *time.Timer
	epoch int

	history
}

// A history is what a flight has learned from its attempts so far. These facts are
// independent of each other, and outlast changes of state.
type history struct {
	failures   int     // in a row, including those of the flights just before
	lastFailed *lookup // the last request to fail, or the first to get a client error

	slow        bool // a fetch has outlasted FillTimeout
	truncated   bool // a response has broken off
	unshared    bool // the last response could not be shared
	wanted      bool // a request besides the leader has waited, or got a stale copy
	servedStale bool // a waiter left with a stale copy while the flight was queued
}

func (c *Cache) newFlight(now time.Time, res *resource, id digest, lk *lookup) *flight {
	if res.flights == nil {
		res.flights = map[digest]*flight{}
	}
	f := &flight{resource: res, id: id, common: lk.common, entered: lk.partition, policy: lk.policy, began: now, headOnly: lk.head, state: created}
	f.failures = res.failures(now, id)
	if it := res.items[id]; it != nil && it.entry != nil {
		f.lease.seenVersion = it.entry.version
	}
	res.flights[id] = f
	return f
}

// pass lets a request fetch for itself alone, as soon as the route has a free slot.
func (c *Cache) pass(w *waiter, res *resource, id digest, why Reason) {
	f := &flight{resource: res, id: id, policy: w.lookup.policy, headOnly: w.lookup.head, passReason: why, state: created}
	res.pins++
	c.enqueue(f, w)
	c.queueToFetch(f)
}

// nextAttempt starts an attempt, or finishes a flight that has no request to make one.
func (c *Cache) nextAttempt(f *flight) {
	f.nextEpoch()
	switch {
	case f.replay == nil && f.nextLeader() == nil:
		c.finish(f, lookAgain)
	case c.mustClaim(f):
		c.claimShared(f)
	default:
		c.queueToFetch(f)
	}
}

// startFetch sends at most one request to the origin, for a flight that has a slot.
// The leader is replaced after FillTimeout, but keeps its fill and may still be the
// first to finish.
func (c *Cache) startFetch(f *flight) {
	now, w := time.Now(), f.nextLeader()
	timeOut := func() { c.timeOut(f) }
	switch {
	case c.stopped.Err() != nil && (w == nil || w.state == waiterParked):
		// Stopping ends every fill. If each of them promoted the next waiter, the
		// whole queue would reach the origin.
		c.finish(f, func(w *waiter) decision { return f.fallback(now, w.lookup, ErrStopped) })
	case f.replay != nil:
		c.transition(f, replaySent)
		c.after(f, f.policy.FillTimeout, timeOut)
		c.sendReplay(f)
		c.shedWaiters(f)
	case w == nil && f.servedStale:
		// Every waiter left with a stale copy, so the next request to arrive will lead.
		c.transition(f, leaderMissing)
		f.servedStale = false
		c.after(f, vacancyTimeout, func() { c.finish(f, lookAgain) })
	case w == nil, f.answeredWhileQueued(now, w.lookup):
		c.finish(f, lookAgain)
	case f.passReason != "":
		fill := c.newFill(now, f.resource, f.id, w.lookup, f.takeSlot())
		fill.level = fill.editLevelFor(f.passReason)
		c.finish(f, func(*waiter) decision { return decision{outcome: Pass, fill: fill} })
	default:
		fill := c.newFill(now, f.resource, f.id, w.lookup, f.takeSlot())
		fill.flight = f
		c.setLeader(f, fill)
		c.after(f, f.policy.FillTimeout, timeOut)
		c.wake(w, decision{outcome: fill.outcome(), fill: fill})
		c.shedWaiters(f)
	}
}

func (c *Cache) setLeader(f *flight, fill *Fill) {
	c.transition(f, leaderSent)
	f.leader = fill
}

// answeredWhileQueued reports whether another fetch has stored a fresh response for the
// request that was about to go to the origin.
func (f *flight) answeredWhileQueued(now time.Time, lk *lookup) bool {
	takesAnyCopy := f.passReason != "" && !lk.constrained && !lk.hasPrecondition()
	return takesAnyCopy && f.resource.selected(lk, f.id).usability(now, f.policy) == fresh || f.resource.turnedPublic(now, lk)
}

// after starts a new epoch, and calls then under c.mu if that epoch lasts for d.
func (c *Cache) after(f *flight, d time.Duration, then func()) {
	epoch := f.nextEpoch()
	f.timer = time.AfterFunc(d, loop.Guard(c.log, c.guardFlight(f, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if f.epoch == epoch {
			then()
		}
	})))
}

// guardFlight returns a function that does work on which a flight depends. If that panics, the flight
// ends and its waiters get the error. Otherwise nothing would move it on, and its URL would stay stuck.
func (c *Cache) guardFlight(f *flight, work func()) func() {
	return func() {
		if err := loop.Try(c.log, work); err != nil {
			c.locked(func() {
				if f.resource.flights[f.id] == f {
					c.finish(f, func(*waiter) decision { return decision{err: err} })
				}
			})
		}
	}
}

// nextEpoch cancels the timer, claim or replay that the flight was waiting for.
func (f *flight) nextEpoch() int {
	if f.timer != nil {
		f.timer.Stop()
	}
	f.epoch++
	return f.epoch
}

// passWaiters lets waiters fetch for themselves, after fill got a response that cannot
// be shared. Anonymous waiters stay queued if the fill's request may identify a visitor. After a
// first client error, one different request is tried before any waiter is released.
func (c *Cache) passWaiters(f *flight, fill *Fill, why Reason, clientError bool) {
	lk, tryAnother := fill.lookup, false
	if clientError && f.lastFailed == nil {
		f.lastFailed = lk
		next := f.nextLeader()
		tryAnother = next != nil && likenessOf(next.lookup, lk) != sameRequest
	}
	// A pass may start this flight's own fetch, so all leave it before any passes. They wait for
	// their turn in a flight that never starts, where they can still give up.
	leaving := &flight{resource: f.resource, id: f.id}
	for w := range f.eachWaiter {
		if !tryAnother && (w.lookup.unkeyedIdentity || !lk.unkeyedIdentity) {
			c.dequeue(w)
			c.enqueue(leaving, w)
		}
	}
	c.passAll(leaving, why)
	f.unshared = true
	if f.leader == fill {
		c.nextAttempt(f)
	}
}

// passAll lets each waiter of a flight pass, in order. Those beyond a slice do so in the background.
func (c *Cache) passAll(f *flight, why Reason) {
	res := f.resource
	for n := 0; f.waiters.Len() > 0; n++ {
		if n == loop.SliceSteps {
			res.pins++
			c.later(func() {
				c.passAll(f, why)
				res.pins--
				c.store.dropIfUnused(res)
			})
			return
		}
		w := f.waiters.Front().Value.(*waiter)
		c.dequeue(w)
		c.pass(w, res, f.id, why)
	}
}

// finish ends a flight, and wakes each waiter with the decision made for it.
func (c *Cache) finish(f *flight, decide func(*waiter) decision) {
	c.transition(f, flightEnded)
	for w := range f.eachWaiter {
		c.wake(w, decide(w))
	}
	f.nextEpoch()
	f.leaveQueue()
	c.leaveFleet(f)
	if f.passReason != "" {
		f.resource.pins--
	} else {
		delete(f.resource.flights, f.id)
	}
	c.store.dropIfUnused(f.resource)
	c.freeSlot(f.takeSlot())
}

// lookAgain is the decision that sends a waiter back to the start of its lookup.
func lookAgain(*waiter) decision { return decision{} }
