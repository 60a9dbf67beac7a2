package cache

import (
	"context"
	"time"

	"seawall/cache/internal/redisstore"
)

// A lease is the right to fetch one response for the whole fleet. In Redis it is a lock,
// which expires unless keepInSync renews it. This type holds what a flight needs to claim
// and release it, and fleet.leases says whether the flight holds it now.
type lease struct {
	name  string // of the lock and of the shared copy
	owner string // random, and new after each release
	// seenVersion is the newest copy that was of no use, which Redis need not send again.
	seenVersion string
}

func (c *Cache) holdsLease(f *flight) bool { return c.fleet != nil && c.fleet.leases[f] }

// publish stores an entry in Redis and releases the flight's lease, if it holds one.
// splits says that the flight is in the common partition and the entry is not, so that
// the replicas which wait there must be told to split the URL.
func (c *Cache) publish(f *flight, partition digest, e *entry, splits bool) {
	if !c.holdsLease(f) {
		return
	}
	fl := c.fleet
	delete(fl.leases, f)
	at, policy, held := f.resource.location, f.policy, f.lease
	result := redisstore.FetchResult{LogID: fl.lastID(), Budget: c.opts.SharedMemory}
	var variantsUntil time.Time
	if it := f.resource.items[partition]; it != nil {
		variantsUntil = it.variantsUntil
	}
	c.background(func() {
		result.Records = e.records(time.Now(), at, partition, policy, variantsUntil)
		if splits {
			result.Records = append(result.Records, splitRecord(at, f.id, e.version))
		}
		fl.release(held, result)
	})
}

// releaseLease releases a flight's lease, if it holds one, and stores nothing.
func (c *Cache) releaseLease(f *flight, result redisstore.FetchResult) {
	if !c.holdsLease(f) {
		return
	}
	fl, held := c.fleet, f.lease
	delete(fl.leases, f)
	f.lease.owner = "" // The release runs in the background, and must not undo the next claim.
	c.background(func() { fl.release(held, result) })
}

// release calls Redis, and so runs without c.mu. If it fails, the lease expires by itself.
func (fl *fleet) release(held lease, result redisstore.FetchResult) {
	if !fl.breaker.Down() {
		_ = fl.call(func(ctx context.Context) error { return fl.redis.Release(ctx, held.name, held.owner, result) })
	}
}

// leaveFleet releases a flight's lease, and stops its notices. After a response that
// could not be shared, it tells the other replicas to fetch for themselves.
func (c *Cache) leaveFleet(f *flight) {
	var result redisstore.FetchResult
	if f.unshared {
		result.Marker = redisstore.Unshared
	}
	c.releaseLease(f, result)
	c.unwatch(f)
}
