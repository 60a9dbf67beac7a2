// Package limiter counts requests in token buckets, in one process or in a fleet
// that shares a Redis.
//
// Over any interval T, a rule admits at most Burst + Rate × T requests for one
// key, however many other keys there are.
package limiter

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"seawall/internal/loop"
	"seawall/internal/redisbatch"
)

// Options configure a Limiter. The zero value keeps every bucket in memory.
type Options struct {
	// Redis, if set, holds the buckets for all replicas, under keys that begin with
	// Prefix. The other fields are then required.
	Redis  redis.UniversalClient
	Prefix string
	// Timeout is the longest that a request waits for a round trip.
	Timeout time.Duration
	Log     *slog.Logger
}

// A Limiter charges requests to their buckets. It is safe for concurrent use.
//
// Without Redis, its table holds the buckets. With Redis, the table mirrors each bucket
// as Redis last gave it. Other replicas can only have taken more since, so what the
// mirror refuses, Redis would refuse too, and a flood goes no further than the mirror.
// A Cluster is the exception: see refreshesDue.
//
// While Redis is down or slow, each replica charges its share of a bucket, and keeps a ledger
// of what it has admitted. Redis is charged for that as soon as it answers.
type Limiter struct {
	table *table
	store *store // nil without Redis, and the fields below are then unused

	timeout    time.Duration
	breaker    redisbatch.Breaker // only a heartbeat closes it
	queue      *redisbatch.Queue[op]
	wake       func() // asks the worker for a flush
	heartbeat  heartbeat
	ledger     ledger
	outages    outages
	refreshes  refreshBudget
	replicas   atomic.Int64
	roundTrips atomic.Uint64

	stop    context.CancelFunc
	stopped sync.WaitGroup
}

// New returns a Limiter, which must be closed. It waits a second at most for
// Redis, and starts without it if it must.
func New(opts Options) *Limiter {
	l := &Limiter{table: newTable(defaultCapacity)}
	if opts.Redis != nil {
		l.store = newStore(opts.Redis, opts.Prefix)
		l.start(opts)
	}
	return l
}

// start runs the one goroutine that talks to Redis.
func (l *Limiter) start(opts Options) {
	l.timeout = opts.Timeout
	l.heartbeat.replica = rand.Text()
	l.replicas.Store(1)
	l.breaker.OnDown = func(cause error) {
		l.outages.begin(time.Now())
		opts.Log.Error("cannot reach the fleet's buckets; each replica keeps its share of every limit",
			"replicas", l.replicas.Load(), "error", cause)
	}
	l.breaker.OnUp = func() { opts.Log.Info("the fleet's buckets can be reached again") }

	// The timeout also bounds the queue, since no request joins it once the breaker is open.
	worker := redisbatch.NewWorker()
	l.wake = worker.Wake
	l.queue = redisbatch.NewQueue[op](redisbatch.Options{
		Breaker: &l.breaker, Log: opts.Log, Wake: worker.Wake, MaxBatch: maxBatch, Timeout: opts.Timeout,
	})

	l.sendHeartbeat()
	ctx, stop := context.WithCancel(context.Background())
	l.stop = stop
	l.stopped.Go(loop.Guard(opts.Log, func() {
		worker.Run(ctx, redisbatch.Jobs{Flush: l.flush, Tick: l.sendHeartbeat, TickEvery: heartbeatEvery, Fail: l.fail, Log: opts.Log})
		if !l.heartbeat.failing {
			_, _ = l.send(nil) // debts that are not paid now are lost either way
		}
		l.store.leave(l.heartbeat.replica)
	}))
}

// Close tells the other replicas that this one has gone.
func (l *Limiter) Close() {
	if l.store != nil {
		l.stop()
		l.stopped.Wait()
	}
}

// Take charges every bucket, or none, and fills in each charge's answer. It reports
// whether the request may go on. It fails only if a Strict rule cannot be checked just now.
//
// Where one script cannot reach all of the buckets, because some are Local or
// lie in other slots of a Cluster, each is charged, and a refused request gives
// its tokens back before it is answered.
func (l *Limiter) Take(now time.Time, charges []Charge) (bool, error) {
	allowed, wait, err := l.TryTake(now, charges)
	if wait != nil {
		return wait()
	}
	return allowed, err
}

// A Wait finishes a Take that needs Redis. It must be called once, and blocks.
type Wait func() (allowed bool, err error)

// TryTake is Take for a caller that may not block. If it cannot decide by itself, it
// returns a Wait.
func (l *Limiter) TryTake(now time.Time, charges []Charge) (bool, Wait, error) {
	if l.store == nil {
		return l.table.take(now, charges), nil, nil
	}
	if reads := l.refreshesDue(now, charges); len(reads) > 0 {
		return false, func() (bool, error) { return l.refreshAndTake(now, charges, reads) }, nil
	}
	return l.takeFromMirror(now, charges)
}

// TakeLocal is Take as if every rule were Local. It never blocks.
func (l *Limiter) TakeLocal(now time.Time, charges []Charge) bool {
	return l.table.take(now, charges)
}

// Drained reports whether this replica knows already that a charge would be refused. It
// takes nothing, and never blocks.
func (l *Limiter) Drained(now time.Time, c *Charge) bool {
	if l.table.refuses(now, c) {
		return true
	}
	if l.store == nil || c.Rule.Local || !l.breaker.Down() {
		return false
	}
	return l.table.refuses(now, &Charge{Rule: new(c.Rule.share(float64(l.replicas.Load()))), Key: c.Key, Cost: c.Cost})
}

// TableStats describe the buckets in memory.
type TableStats struct {
	Buckets   int
	Overflows uint64 // charges that found no room for a bucket of their own
}

// TableStats returns the table's size now, and its counts so far.
func (l *Limiter) TableStats() TableStats { return l.table.stats() }

// RedisStats describe a Limiter's use of Redis. They are zero without one.
type RedisStats struct {
	// Down says that each replica keeps its share now. Unsteady says that Redis has failed
	// several times in the last few seconds, whether or not it is down at this moment.
	Down, Unsteady bool
	Cause          error // of the latest failure, even if Redis has recovered
	Outages        uint64
	Replicas       int64 // as last seen
	RoundTrips     uint64
	// DebtOverflows counts the charges to a share of which Redis will never learn.
	DebtOverflows uint64
}

// RedisStats returns the state now, and the counts so far.
func (l *Limiter) RedisStats() RedisStats {
	stats := RedisStats{
		Down: l.breaker.Down(), Cause: l.breaker.Cause(),
		Replicas: l.replicas.Load(), RoundTrips: l.roundTrips.Load(), DebtOverflows: l.ledger.overflows.Load(),
	}
	stats.Outages, stats.Unsteady = l.outages.stats(time.Now())
	return stats
}
