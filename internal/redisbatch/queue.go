// Package redisbatch lets many requests share one round trip to Redis, and keeps them
// from waiting for a Redis that is down. The limiter, the rooms and the buffer use it,
// and the cache uses its Breaker.
//
// Requests put their items in a Queue, and wait. A Worker takes the oldest batch, sends
// it, and wakes them. Whatever arrives during one round trip goes in the next, so no
// timer delays a request. A failure opens the queue's Breaker, and requests then fail
// at once until the owner finds that Redis has recovered.
package redisbatch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// The ways in which Do fails, apart from its context.
var (
	ErrDown = errors.New("no Redis answers")
	ErrFull = errors.New("too many requests are waiting for Redis")
)

// Options configure a Queue. Breaker, Log, Wake and MaxBatch are required.
type Options struct {
	Breaker *Breaker
	Log     *slog.Logger
	// Wake is called when there is a batch to send. It must not block.
	Wake func()
	// MaxBatch is the size at which a batch takes no more items. The items of one
	// request are never split, so the last request may take a batch beyond it.
	MaxBatch int
	// MaxQueued, if positive, is the number of unanswered items at which Do refuses more.
	MaxQueued int
	// Timeout, if positive, fails the queue when a batch has waited that long. A pause of
	// the process does not count, since it says nothing of Redis.
	Timeout time.Duration
	// RetryAfter, if positive, lets one request through an open breaker that long after
	// the last failure. Without it, the owner has to probe Redis itself.
	RetryAfter time.Duration
}

// A Queue gathers the items of concurrent requests into batches, in order.
type Queue[T any] struct {
	opts Options

	mu       sync.Mutex  // guards the fields below, and each batch until Next has returned it
	batches  []*Batch[T] // unanswered, oldest first
	items    int         // in all of them
	failedAt time.Time
}

// A Batch is the items of one round trip.
type Batch[T any] struct {
	// Items receive their answers in place, from the goroutine that sends them.
	Items []T

	state   batchState
	timeout *runTimer // nil without Options.Timeout
	done    chan struct{}
}

// A batch goes from filling to sending to answered. It can fail from either of the first two.
type batchState int

const (
	filling batchState = iota
	sending
	answered
	failed
)

// NewQueue returns an empty Queue.
func NewQueue[T any](opts Options) *Queue[T] { return &Queue[T]{opts: opts} }

// Do puts copies of the items in one batch, waits for it, and returns them with their
// answers. If ctx ends first, the items are still sent.
func (q *Queue[T]) Do(ctx context.Context, items ...T) ([]T, error) {
	b, from, err := q.add(items)
	if err != nil {
		return nil, err
	}
	q.opts.Wake()

	if cancelled := ctx.Done(); cancelled == nil {
		<-b.done // this costs less than a select
	} else {
		select {
		case <-b.done:
		case <-cancelled:
			return nil, ctx.Err()
		}
	}
	if b.state == failed {
		return nil, ErrDown
	}
	return b.Items[from : from+len(items)], nil
}

// add returns the batch that took the items, and the index of the first.
func (q *Queue[T]) add(items []T) (*Batch[T], int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.opts.Breaker.Down() && !q.retryDueLocked():
		return nil, 0, ErrDown
	case q.opts.MaxQueued > 0 && q.items >= q.opts.MaxQueued:
		return nil, 0, ErrFull
	}
	b := q.fillingBatchLocked()
	from := len(b.Items)
	b.Items = append(b.Items, items...)
	q.items += len(items)
	return b, from, nil
}

func (q *Queue[T]) retryDueLocked() bool {
	return q.opts.RetryAfter > 0 && q.opts.Breaker.state.Load() == down &&
		len(q.batches) == 0 && time.Since(q.failedAt) >= q.opts.RetryAfter
}

// fillingBatchLocked returns the newest batch, or a new one if that takes no more.
func (q *Queue[T]) fillingBatchLocked() *Batch[T] {
	if n := len(q.batches); n > 0 {
		if last := q.batches[n-1]; last.state == filling && len(last.Items) < q.opts.MaxBatch {
			return last
		}
	}
	b := &Batch[T]{done: make(chan struct{})}
	if q.opts.Timeout > 0 {
		b.timeout = afterRunning(q.opts.Timeout, q.opts.Log, func() { q.timeOut(b) })
	}
	q.batches = append(q.batches, b)
	return b
}

// timeOut fails the queue, unless b was answered while its timer was firing.
func (q *Queue[T]) timeOut(b *Batch[T]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if b.state == filling || b.state == sending {
		q.opts.Breaker.Trip(fmt.Errorf("no answer within %s", q.opts.Timeout))
		q.failAllLocked()
	}
}

// Next returns the oldest unanswered batch, or nil. That batch takes no more items, and
// Next goes on returning it until it is finished or the queue fails.
func (q *Queue[T]) Next() *Batch[T] {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.batches) == 0 {
		return nil
	}
	q.batches[0].state = sending
	return q.batches[0]
}

// Finish wakes the requests of a batch from Next, unless they have failed meanwhile.
// It reports whether another batch is waiting.
func (q *Queue[T]) Finish(b *Batch[T]) (more bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if b.state == sending {
		q.batches = slices.Delete(q.batches, 0, 1)
		q.items -= len(b.Items)
		b.end(answered)
	}
	return len(q.batches) > 0
}

// Fail opens the breaker, and fails every request that is waiting. Batches that have not
// been sent never will be.
func (q *Queue[T]) Fail(cause error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.opts.Breaker.Trip(cause)
	q.failAllLocked()
}

// Close fails every request from now on. It is not reported as an outage.
func (q *Queue[T]) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.opts.Breaker.state.Store(stopped)
	q.failAllLocked()
}

func (q *Queue[T]) failAllLocked() {
	for _, b := range q.batches {
		b.end(failed)
	}
	q.batches, q.items, q.failedAt = nil, 0, time.Now()
}

// Failed reports whether the batch's requests were told that Redis is down. It may be called
// only after Finish or Fail.
func (b *Batch[T]) Failed() bool { return b.state == failed }

func (b *Batch[T]) end(state batchState) {
	if b.timeout != nil {
		b.timeout.stop()
	}
	b.state = state
	close(b.done)
}
