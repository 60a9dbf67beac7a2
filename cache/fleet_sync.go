package cache

import (
	"context"
	"errors"
	"slices"
	"time"

	"seawall/cache/internal/redisstore"
)

// syncInterval bounds the delay of a purge whose notice is lost. It also paces the
// renewal of leases, and the attempts to reach a Redis that has failed.
const syncInterval = 400 * time.Millisecond

// Announce returns once every purge so far is in Redis, where the other
// replicas read it. After an error, the cache goes on trying.
func (c *Cache) Announce(ctx context.Context) error {
	if c.fleet == nil {
		return nil
	}
	return c.syncUnless(ctx, func() bool { return len(c.fleet.outbox) == 0 })
}

// keepInSync syncs with Redis at intervals until the cache is closed. An empty cache
// that no route uses skips that.
func (c *Cache) keepInSync(ctx context.Context) {
	fl, ticker := c.fleet, time.NewTicker(syncInterval)
	defer ticker.Stop()
	for ctx.Err() == nil { // After a slow sync a tick is due, which the select might prefer to the close.
		syncNow := fl.syncNow
		if fault := c.RedisFault(); fault != nil && !errors.Is(fault, ErrRedisFull) {
			syncNow = nil
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-syncNow:
		}
		_ = c.syncUnless(ctx, func() bool {
			return !c.opts.InUse && len(c.store.resources)+len(fl.outbox) == 0 && !fl.breaker.Down()
		})
	}
}

// syncUnless renews leases, and exchanges purges with Redis. It does nothing if needless
// returns true, which is called under c.mu once no other sync is under way.
func (c *Cache) syncUnless(ctx context.Context, needless func() bool) error {
	fl := c.fleet
	ctx, cancel := context.WithTimeout(ctx, 2*fl.timeout)
	defer cancel()
	select {
	case fl.syncing <- struct{}{}:
		defer func() { <-fl.syncing }()
	case <-ctx.Done():
		return ctx.Err()
	}

	var (
		needed bool
		logID  string
		outbox []purge
		leases = map[string]string{}
	)
	c.locked(func() {
		if needed = !needless(); !needed {
			return
		}
		// The purges that are being sent stay as they are until this sync removes them.
		logID, outbox, fl.sending = fl.lastID(), fl.outbox, len(fl.outbox)
		for f := range fl.leases {
			leases[f.lease.owner] = f.lease.name
		}
	})
	if !needed {
		return nil
	}
	defer c.locked(func() { fl.sending = 0 })

	entries, err := fl.exchange(logID, leases, outbox)
	if err == nil {
		c.locked(func() {
			c.catchUp(entries) // A purge leaves the outbox only once it is in the log.
			fl.outbox, fl.sending = slices.Delete(fl.outbox, 0, len(outbox)), 0
		})
	}
	return err
}

// exchange makes the call to Redis for a sync, and closes the breaker if Redis answers and has room.
func (fl *fleet) exchange(logID string, leases map[string]string, outbox []purge) ([]loggedPurge, error) {
	texts := make([]string, len(outbox))
	for i, p := range outbox {
		texts[i] = p.encode()
	}
	var entries []redisstore.LogEntry
	var full bool
	err := fl.call(func(ctx context.Context) (err error) {
		entries, full, err = fl.redis.Sync(ctx, logID, leases, texts)
		return err
	})
	if full {
		fl.trip(ErrRedisFull)
	} else if err == nil {
		fl.breaker.Reset()
	}
	logged := make([]loggedPurge, len(entries))
	for i, e := range entries {
		logged[i].logID = e.ID
		if e.Purge != "" {
			logged[i].purge = decodePurge(e.Purge)
		}
	}
	return logged, err
}
