package cache

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"seawall/cache/internal/redisstore"
	"seawall/internal/loop"
	"seawall/internal/redisbatch"
)

// A Fleet names the Redis through which the caches of several replicas share responses.
type Fleet struct {
	// Redis should be a client of the cache's own. Large bodies occupy its connections,
	// and would delay other callers.
	Redis   redis.UniversalClient
	Prefix  string
	Timeout time.Duration
}

// ErrRedisFull says that Redis stores no more copies or locks. Purges still pass through it.
var ErrRedisFull = errors.New("the server is over its maxmemory")

var errRedisDown = errors.New("a call to Redis has just failed")

// fleet is one cache's connection to a Fleet.
type fleet struct {
	redis   *redisstore.Store
	replica string // this replica's name in the purge log
	timeout time.Duration
	log     *slog.Logger
	// breaker keeps flights away from Redis, from a failure until a sync succeeds.
	breaker redisbatch.Breaker
	// fault is the latest reason for which the breaker was tripped.
	fault   atomic.Pointer[error]
	syncNow chan struct{} // wakes keepInSync ahead of its ticker
	syncing chan struct{} // holds a token during a sync

	// Cache.mu guards the rest.
	purgeLog
	watching map[string]*flight // the flights that want notices, by the name of their lease
	leases   map[*flight]bool   // the flights that hold their lease, which each sync renews
}

func (c *Cache) join(opts *Fleet) {
	fl := &fleet{
		redis: redisstore.New(opts.Redis, opts.Prefix), replica: rand.Text()[:12], timeout: opts.Timeout, log: c.log,
		syncNow: make(chan struct{}, 1), syncing: make(chan struct{}, 1),
		watching: map[string]*flight{}, leases: map[*flight]bool{},
	}
	fl.breaker.OnDown = func(cause error) {
		fl.log.Warn("the cache cannot use Redis, so this replica fetches for itself", "error", cause)
	}
	fl.breaker.OnUp = func() { fl.log.Info("the cache is shared again") }
	c.fleet = fl
	c.work.Go(func() { loop.Run(c.closed, c.log, c.keepInSync) })
	listen := func(ctx context.Context) { fl.redis.Listen(ctx, c.onNotice) }
	c.work.Go(func() { loop.Run(c.closed, c.log, listen) })
}

// call makes one call to Redis, and marks Redis as down if it fails. The call has a
// context of its own, since it serves more requests than the one that caused it.
func (fl *fleet) call(do func(context.Context) error) error {
	ctx, cancel := redisbatch.WithTimeout(context.Background(), fl.timeout)
	defer cancel()
	err := do(ctx)
	if redisstore.IsFull(err) {
		err = ErrRedisFull
	}
	if err != nil {
		fl.trip(err)
	}
	return err
}

func (fl *fleet) trip(cause error) {
	fl.fault.Store(&cause)
	fl.breaker.Trip(cause)
}

// RedisFault returns why the cache cannot share copies through its Redis now, which is
// ErrRedisFull or the failure of a call. It returns nil if it can, or has no Redis.
func (c *Cache) RedisFault() error {
	if c.fleet == nil || !c.fleet.breaker.Down() {
		return nil
	}
	return *c.fleet.fault.Load()
}

// sharing reports whether the cache has a Redis that answers and has room.
func (c *Cache) sharing() bool { return c.fleet != nil && !c.fleet.breaker.Down() }
