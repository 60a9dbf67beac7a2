package cache

import (
	"context"
	"crypto/rand"
	"time"

	"seawall/cache/internal/redisstore"
	"seawall/internal/loop"
)

// mustClaim reports whether a flight has to ask Redis before it may fetch.
func (c *Cache) mustClaim(f *flight) bool {
	return c.sharing() && !c.holdsLease(f) && !f.resource.purged
}

// claimShared asks Redis, in the background, for the shared copy of a flight's response
// or else for the lease to fetch it. If Redis fails, this replica fetches for itself.
func (c *Cache) claimShared(f *flight) {
	c.transition(f, claimSent)
	if f.lease.name == "" {
		f.lease.name = nameOf(f.resource.location, f.id)
	}
	if f.lease.owner == "" {
		f.lease.owner = rand.Text()
	}
	c.fleet.watching[f.lease.name] = f
	epoch, wanted := f.nextEpoch(), f.lease
	c.background(c.guardFlight(f, func() {
		result, shared, err := c.claim(f.resource.location, f.id, wanted)
		c.mu.Lock()
		defer c.mu.Unlock()
		if result.Status == redisstore.Won {
			c.fleet.leases[f] = true
		}
		if err != nil || result.Status != redisstore.Copy {
			c.wakeOnlyIfCached(f)
		}
		switch {
		case f.epoch != epoch:
			c.leaveFleet(f) // The flight has finished meanwhile, and may just have won a lease.
		case err != nil:
			c.fetchHere(f)
		default:
			c.applyClaim(f, result, shared)
			c.shrink()
		}
	}))
}

// claim calls Redis, and so runs without c.mu. Before it returns, this cache has applied
// every purge that Redis had, and Redis has every purge that was made here.
func (c *Cache) claim(at location, id digest, wanted lease) (result redisstore.ClaimResult, shared *entry, err error) {
	fl, asked := c.fleet, time.Now()
	err = fl.call(func(ctx context.Context) (err error) {
		result, err = fl.redis.Claim(ctx, wanted.name, wanted.owner, wanted.seenVersion)
		return err
	})
	if err != nil {
		return result, nil, err
	}
	if result.Status == redisstore.Copy {
		shared, err = entryOf(at, id, result.Record, asked, result.Time)
		if err != nil {
			fl.log.Warn("the cache cannot read a shared copy, and will replace it", "error", err)
		}
	}
	inSync := func() bool { return len(fl.outbox) == 0 && fl.hasApplied(result.LogHead) }
	var behind bool
	c.locked(func() { behind = !inSync() })
	if !behind {
		return result, shared, nil
	}
	if fl.breaker.Down() {
		return result, nil, errRedisDown
	}
	return result, shared, c.syncUnless(context.Background(), inSync)
}

// applyClaim moves a flight on by what Redis has answered. A flight that has to wait
// gives up its slot, if it has one.
func (c *Cache) applyClaim(f *flight, result redisstore.ClaimResult, shared *entry) {
	now := time.Now()
	switch result.Status {
	case redisstore.Copy:
		f.lease.seenVersion = result.Record.Version
		c.adoptCopy(now, f, shared, result.LogID)
	case redisstore.Held:
		defer c.freeSlot(f.takeSlot())
		c.follow(now, f, result.Time)
	case redisstore.Failed:
		defer c.freeSlot(f.takeSlot())
		c.recordFailure(now, f)
		c.retryAfter(f, result.Time+time.Millisecond)
	case redisstore.Alone:
		c.passPossibleRetry(f)
		c.fetchHere(f)
	default: // Won
		c.fetchHere(f)
	}
}

// follow makes a flight wait for the replica whose lease has leaseLeft to run. The flight
// claims again on that replica's notice. In case the notice is lost or the replica dies,
// it also claims again when the lease would expire.
func (c *Cache) follow(now time.Time, f *flight, leaseLeft time.Duration) {
	// Waiters may have a stale copy once FillTimeout has passed, so the flight wakes then.
	wakeIn := f.policy.FillTimeout - now.Sub(f.began)
	f.slow = f.slow || wakeIn <= 0
	if f.slow {
		wakeIn = redisstore.LeaseTTL
	}
	c.shedWaiters(f)
	if f.state == claimOutdated {
		c.claimShared(f)
		return
	}
	c.transition(f, leaseRefused)
	c.after(f, max(min(leaseLeft, wakeIn), 0)+time.Millisecond, func() { c.claimShared(f) })
}

// onNotice hears that the lease with this name was released. An empty name means that
// the purge log has grown.
func (c *Cache) onNotice(name string) {
	if name == "" {
		loop.Wake(c.fleet.syncNow)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch f := c.fleet.watching[name]; {
	case f == nil:
	case f.state == claiming:
		c.transition(f, claimOvertaken)
	case f.state == following:
		c.claimShared(f)
	}
}

// wakeOnlyIfCached wakes the waiters that may not cause a fetch, once it is clear that
// Redis has no copy for them.
func (c *Cache) wakeOnlyIfCached(f *flight) {
	now := time.Now()
	for w := range f.eachWaiter {
		if w.lookup.onlyIfCached {
			c.wake(w, f.fallback(now, w.lookup, ErrNotCached))
		}
	}
}

// fetchHere stops waiting for other replicas, and has this one fetch the response.
func (c *Cache) fetchHere(f *flight) {
	c.unwatch(f)
	c.queueToFetch(f)
}

func (c *Cache) unwatch(f *flight) {
	if c.fleet != nil && c.fleet.watching[f.lease.name] == f {
		delete(c.fleet.watching, f.lease.name)
	}
}

// adoptCopy stores a copy from Redis in memory, and answers the waiters with it. If the
// copy is unreadable, purged or stale, the flight claims again, and Redis then skips
// that version. logID is the newest purge that the copy's writer had applied.
func (c *Cache) adoptCopy(now time.Time, f *flight, e *entry, logID string) {
	res := f.resource
	switch {
	case e == nil || int64(len(e.body)) > c.opts.MaxEntry: // The copy is of no use here.
	case e.status == 0 && len(e.vary) == 0: // The record says only that the URL is split.
		if c.survivedPurges(res, e, logID) {
			c.split(now, res, f.common)
		}
	case e.status == 0: // The record says only by which headers the responses vary.
		var until time.Time // After a purge, the next response need not name these headers.
		if c.survivedPurges(res, e, logID) {
			until = e.received.Add(e.lifetime)
		}
		c.store.noteVary(res, f.id, e.vary, until)
		c.finish(f, lookAgain)
		return
	case res.items[f.id] != nil && res.items[f.id].vary != nil: // A response with Vary has come meanwhile.
		c.finish(f, lookAgain)
		return
	case c.survivedPurges(res, e, logID):
		kept, outcome := c.store.keep(res, e.id, e, false), Shared
		if e.headOnly {
			res.renewVary(now, headPartition(f.entered), e, f.policy)
		} else {
			res.renewVary(now, f.entered, e, f.policy)
		}
		if e.received.After(f.began) {
			outcome = Collapsed
		}
		if kept && (outcome == Collapsed || e.usability(now, f.policy) == fresh) {
			c.clearFailures(res, f.id)
			c.finish(f, func(*waiter) decision { return decision{outcome: outcome, entry: e} })
			return
		}
	}
	c.regroup(now, f)
	if f.state != finished {
		c.claimShared(f)
	}
}
