package limiter

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// maxBatch bounds the time for which one script holds Redis.
	maxBatch = 512
	// beatEvery is how often a replica is counted, and an open breaker is tried.
	beatEvery = 500 * time.Millisecond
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
	q.wake()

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
		q.wake()
	}
	return b
}

func (q *queue) wake() {
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

// A courier is the one goroutine that talks to Redis for a Fleet.
type courier struct {
	*Fleet
	name string
	// counts are the last few counts of replicas. After a loss of data the first
	// to report counts only itself, so the greatest is believed.
	counts [4]int64
	beats  int
	// suspects are a look at the buckets of the last batch that failed. A Cluster
	// may have lost their shard alone.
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
	if c.down.Load() {
		b.finish(false)
		return
	}
	c.trips.Add(1)
	// The buckets are dated before Redis can have read them, so that a mirror
	// never refills late.
	if err := c.store.take(b.ops, time.Since(c.table.start)); err != nil {
		c.trip(err)
		b.finish(false)
		c.suspects = slices.Clone(b.ops)
		for i := range c.suspects {
			c.suspects[i].cost = 0
		}
		return
	}
	for _, op := range b.ops {
		c.table.copyIn(op.id, op.rule, op.bucket)
	}
	b.finish(true)
}

// beat counts the replicas, and closes the breaker if Redis has answered in time.
func (c *courier) beat() {
	began := time.Now()
	count, err := c.store.beat(c.name)
	inTime := time.Since(began) < c.timeout
	if err == nil && len(c.suspects) > 0 {
		err = c.store.take(c.suspects, 0)
	}
	if err != nil {
		c.trip(err)
		return
	}
	c.suspects, c.counts[c.beats%len(c.counts)] = nil, count
	c.beats++
	c.replicas.Store(slices.Max(c.counts[:]))
	if inTime && c.down.Swap(false) {
		c.log.Info("the fleet's buckets can be reached again")
	}
}
