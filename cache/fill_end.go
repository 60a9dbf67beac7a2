package cache

import (
	"slices"
	"time"
)

// end ends the fill, unless it has ended already. Under c.mu, it calls update to act on
// the result, and then frees what the fill held. Every fill ends through this function.
func (f *Fill) end(why Reason, update func(*Cache)) {
	if f.ended() {
		return
	}
	f.state, f.why = fillEnded, why
	c := f.cache
	c.captures.release(&f.capture)
	c.mu.Lock()
	defer c.mu.Unlock()
	defer func() { // A panic must not cost the route a slot.
		c.freeSlot(f.slot)
		f.resource.pins--
		c.store.dropIfUnused(f.resource)
		c.shrink()
	}()
	update(c)
}

// flightIsLive reports whether the flight that this fill leads, or once led, is unfinished.
func (f *Fill) flightIsLive() bool {
	return f.flight != nil && f.resource.flights[f.id] == f.flight
}

func (f *Fill) leads() bool {
	return f.flightIsLive() && f.flight.leader == f
}

// store keeps the response, and gives it to the requests that wait for it.
func (f *Fill) store() {
	e := f.entry
	partition, id := f.lookup.idsOf(e)
	e.id = id
	if f.length < 0 {
		e.body = slices.Clone(e.body) // The copy has no unused capacity.
	}
	f.purges = f.purges.skipMisses(e) // This leaves only the latest purges for the lock.
	f.end("", func(c *Cache) {
		purged := f.purges.skipMisses(e).next.Load()
		kept := false
		if !f.resource.purged && purged == nil {
			f.completeVary(partition, e)
			kept = f.keep(c, partition, e)
		}
		if !kept {
			f.why = invalidated
		}
		flight := f.resource.flights[f.id]
		if f.staleOnArrival || flight == nil || e.headOnly && !flight.headOnly || f.why != "" && flight != f.flight {
			return
		}
		flight.unshared = false
		if f.why == "" { // Publish first, or finish would release the lease with nothing stored.
			c.publish(flight, partition, e, f.lookup.unkeyedIdentity && !e.public)
		}
		c.finish(flight, func(w *waiter) decision {
			if purged != nil && w.purges.number >= purged.number {
				return lookAgain(w) // It arrived after the purge.
			}
			return decision{outcome: Collapsed, entry: e}
		})
	})
}

// keep puts the entry in memory, and reports false if a later fetch has overtaken it.
func (f *Fill) keep(c *Cache, partition digest, e *entry) bool {
	if e.headOnly {
		f.freshenByHead(c, e)
	}
	c.clearFailures(f.resource, f.id)
	if it := f.resource.items[unkeyedIdentityID(f.id)]; it != nil && f.lookup.unkeyedIdentity && !f.staleOnArrival {
		c.store.remove(it)
	}
	kept := c.store.keep(f.resource, partition, e, f.staleOnArrival)
	if kept {
		f.updateSplit(c, e)
		f.resource.renewVary(time.Now(), partition, e, f.lookup.policy)
	}
	return kept
}

// endUncacheable ends a fill whose response cannot be stored.
func (f *Fill) endUncacheable(why Reason, status int) {
	now := time.Now()
	f.end(why, func(*Cache) { f.markUncacheable(now, why, status) })
}

// discard ends a fill whose request differed too much from a leader's for its
// response to be stored, or to count towards a hit-for-pass. promising says that a
// leader's response would probably be stored, so that one should try again.
func (f *Fill) discard(now time.Time, why Reason, promising bool) {
	f.end(why, func(*Cache) {
		if promising {
			f.resource.items[f.id].resetHitForPass(now)
			f.resource.items[unkeyedIdentityID(f.id)].resetHitForPass(now)
		}
	})
}

// markUncacheable records a hit-for-pass after a response that cannot be shared, and lets
// the waiters pass. The record replaces a stale entry, unless the status only says that
// this request was malformed.
func (f *Fill) markUncacheable(now time.Time, why Reason, status int) {
	c, id := f.cache, f.id
	if f.replayed {
		// The origin may want a header that only visitors send, so a visitor tries next.
		f.resource.leaveToVisitors(id)
		if f.leads() {
			c.nextAttempt(f.flight)
		}
		return
	}
	if f.lookup.unkeyedIdentity {
		id = unkeyedIdentityID(id)
	}
	c.clearFailures(f.resource, f.id)
	switch it := f.resource.items[id]; {
	case f.level != editAll && answersConditions(status) && why == badStatus:
		// The request kept its Range or If-* headers, so this status says nothing about cacheability.
	case it != nil && it.hitForPass != nil && (it.entry == nil || f.staleOnArrival || malformed(status)):
		it.hitForPass.add(now, f.lookup, why)
	case it == nil, it.entry != nil && !it.entry.received.After(f.started) && (!malformed(status) || !f.refreshes):
		h := new(hitForPass)
		if it != nil && f.refreshes {
			h.dropped = f.started
			c.announceDrop(f.resource, id)
		}
		h.add(now, f.lookup, why)
		c.store.put(f.resource, id, &item{hitForPass: h})
	}
	if f.flightIsLive() {
		c.passWaiters(f.flight, f, why, blamesRequest(status))
	}
}

// abandon ends a fill that has no usable response. A response that broke off may be
// the fault of its client or of the origin, so only a second one is a failure.
func (f *Fill) abandon(why Reason) {
	f.end(why, func(c *Cache) {
		switch {
		case !f.leads():
		case why == abandoned:
			c.nextAttempt(f.flight)
		case why == truncated && f.flight.truncated:
			f.flight.lastFailed = f.lookup
			c.recordFailure(time.Now(), f.flight)
			c.backOff(f.flight, f.refreshes)
		default:
			f.flight.truncated = why == truncated
			c.pause(f.flight, failurePause)
		}
	})
}

// endFailed ends a fill that got a 5xx or a 429. Its client gets a stale copy if it may.
func (f *Fill) endFailed(now time.Time, status int) Step {
	var step Step
	f.end(originError, func(c *Cache) {
		if e := f.resource.staleFallback(now, f.id, f.lookup); e != nil {
			step.Replace = e.respondForError(now, f.lookup, status)
		}
		if f.flightIsLive() {
			f.flight.lastFailed = f.lookup
			c.recordFailure(now, f.flight)
		}
		if f.leads() {
			c.backOff(f.flight, step.Replace != nil)
		}
	})
	step.Status = f.status(status)
	return step
}

// passWaitersIfStale lets the waiters pass if the response is stale on arrival. It will be
// stored, but each request has to revalidate it with the origin.
func (f *Fill) passWaitersIfStale(now time.Time) {
	f.staleOnArrival = f.entry.usability(now, f.lookup.policy) < usableStale
	if f.staleOnArrival {
		f.cache.mu.Lock()
		defer f.cache.mu.Unlock()
		f.markUncacheable(now, expired, f.entry.status)
		f.flight = nil
	}
}
