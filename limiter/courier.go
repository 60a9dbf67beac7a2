package limiter

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"seawall/internal/loop"
)

const (
	// maxBatch bounds the time for which one script holds Redis.
	maxBatch = 512
	// beatEvery is how often a replica is counted, and an open breaker is tried.
	beatEvery = 500 * time.Millisecond
	// steadyBeats is how many in a row close the breaker if they are only just in time.
	steadyBeats = 60
	// callTimeout is how long the courier itself waits. Requests give up sooner.
	callTimeout = time.Second
)

// An op is a charge on its way to Redis and back. It is a copy, since the request
// may give up while the courier has it.
type op struct {
	charge int  // its index in the request
	first  bool // of its request
	id     id
	digest digest
	rule   *Rule
	cost   float64

	over, charged bool
	bucket        bucket // as the charge left it
}

// operations returns the charges that the mirror could not settle.
func (f *Fleet) operations(charges []Charge) []op {
	ops := make([]op, 0, len(charges))
	for i := range charges {
		if c := &charges[i]; c.mirror && !c.Over {
			ops = append(ops, op{charge: i, id: f.table.idOf(c), digest: digestOf(c), rule: c.Rule, cost: c.Cost})
		}
	}
	return ops
}

// A batch is all that queued during one round trip, so no timer is in its way.
type batch struct {
	ops      []op
	deadline *time.Timer
	once     sync.Once
	done     chan struct{}
	ok       bool // set before done is closed
}

func (b *batch) finish(ok bool) {
	b.once.Do(func() {
		b.ok = ok
		close(b.done)
	})
}

// finished reports that the batch's requests have stopped waiting.
func (b *batch) finished() bool {
	select {
	case <-b.done:
		return true
	default:
		return false
	}
}

// A queue holds the batches that have not been sent. It is bounded by the
// breaker, which opens when the oldest has waited out its timeout.
type queue struct {
	ready   chan struct{} // has a value when there may be a batch
	mu      sync.Mutex    // guards batches, and the ops of each
	batches []*batch
}

// exchange sends one request's ops, and returns them with their answers.
func (f *Fleet) exchange(ops []op) (answered []op, ok bool) {
	for i := range ops {
		ops[i].first = i == 0
	}
	q := &f.queue
	q.mu.Lock()
	if n := len(q.batches); n == 0 || len(q.batches[n-1].ops) >= maxBatch {
		q.batches = append(q.batches, f.newBatch())
	}
	b := q.batches[len(q.batches)-1]
	from := len(b.ops)
	b.ops = append(b.ops, ops...)
	q.mu.Unlock()
	loop.Wake(q.ready)

	if <-b.done; !b.ok {
		return nil, false
	}
	return b.ops[from : from+len(ops)], true
}

func (f *Fleet) newBatch() *batch {
	b := &batch{done: make(chan struct{})}
	b.deadline = time.AfterFunc(f.timeout, func() {
		f.trip(fmt.Errorf("no answer within %s", f.timeout))
		b.finish(false)
	})
	return b
}

func (q *queue) next() *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.batches) == 0 {
		return nil
	}
	b := q.batches[0]
	if q.batches = slices.Delete(q.batches, 0, 1); len(q.batches) > 0 {
		loop.Wake(q.ready)
	}
	return b
}

// A courier is the one goroutine that talks to Redis for a Fleet.
type courier struct {
	*Fleet
	name string
	// counts are the last few counts of replicas. After a loss of data the first
	// to report counts only itself, so the greatest is believed.
	counts [4]int64
	beats  int
	// steady counts the last beats in a row that were in time, while the breaker is open.
	steady int
	// suspects probe the slots of the batch that opened the breaker. In a
	// Cluster, their shard alone may be lost, slow or full.
	suspects []op
}

func (c *courier) run(ctx context.Context) {
	ticker := time.NewTicker(beatEvery)
	defer ticker.Stop()
	for {
		select {
		case <-c.queue.ready:
			// The scheduler runs a woken goroutine next, ahead of the other
			// requests that came in the same read from Envoy.
			runtime.Gosched()
			if b := c.queue.next(); b != nil {
				c.carry(b)
			}
		case <-ticker.C:
			c.beat()
		case <-ctx.Done():
			c.store.leave(c.name)
			return
		}
	}
}

func (c *courier) carry(b *batch) {
	defer b.deadline.Stop()
	if c.down.Load() || b.finished() {
		b.finish(false)
		return
	}
	c.trips.Add(1)
	// The buckets are dated before Redis can have read them, so that a mirror
	// never refills late.
	err := c.store.take(b.ops, time.Since(c.table.start))
	if err != nil {
		c.trip(err)
	} else {
		for _, op := range b.ops {
			c.table.copyIn(op.id, op.rule, op.bucket)
		}
	}
	if b.finish(err == nil); c.down.Load() {
		c.suspects = probes(b.ops)
	}
}

// probes returns a charge in the slot of each op, to a bucket that is nobody's.
// A mere look would not do, since a shard that refuses writes still answers it.
func probes(ops []op) []op {
	rule, found := &Rule{Rate: 1e6, Burst: 1e6}, make([]op, len(ops))
	for i := range ops {
		found[i] = op{digest: digest{ops[i].digest[0]}, rule: rule, cost: 1}
	}
	return found
}

// beat counts the replicas, and closes the breaker if Redis has recovered.
//
// A request waits out the round trip before its own, so each must take under
// half of the timeout, or the breaker would open again at once. A slower Redis
// may still serve a quiet replica, and is given another try now and then.
func (c *courier) beat() {
	began := time.Now()
	count, err := c.store.beat(c.name)
	counted := time.Now()
	if err == nil && len(c.suspects) > 0 {
		err = c.store.take(c.suspects, 0)
	}
	if err != nil {
		c.steady = 0
		c.trip(err)
		return
	}
	c.counts[c.beats%len(c.counts)] = count
	c.beats++
	c.replicas.Store(slices.Max(c.counts[:]))

	if c.steady++; counted.Sub(began) >= c.timeout || !c.down.Load() {
		c.steady = 0
	}
	if max(counted.Sub(began), time.Since(counted)) < c.timeout/2 || c.steady >= steadyBeats {
		if c.suspects, c.steady = nil, 0; c.down.Swap(false) {
			c.log.Info("the fleet's buckets can be reached again")
		}
	}
}
