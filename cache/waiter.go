package cache

import (
	"container/list"
	"context"
	"time"
)

// A waiter is a request in the queue of a flight.
type waiter struct {
	query   *query
	purges  *tagPurge // the newest when it arrived
	held    bool      // it was not settled on arrival
	flight  *flight
	element *list.Element // nil once the verdict has been sent
	verdict chan verdict
}

func (c *Cache) newWaiter(q *query) *waiter {
	return &waiter{query: q, purges: c.tagPurges, verdict: make(chan verdict, 1)}
}

func (c *Cache) enqueue(f *flight, w *waiter) {
	w.flight, w.element = f, f.waiters.PushBack(w)
	c.waiters++
}

func (c *Cache) dequeue(w *waiter) {
	w.flight.waiters.Remove(w.element)
	w.element = nil
	c.waiters--
}

func (c *Cache) settle(w *waiter, v verdict) {
	c.dequeue(w)
	w.verdict <- v
}

// queue yields the waiters in order. The one in hand may be settled.
func (f *flight) queue(yield func(*waiter) bool) {
	for e := f.waiters.Front(); e != nil; {
		w := e.Value.(*waiter)
		if e = e.Next(); !yield(w) {
			return
		}
	}
}

// hold is called when a flight's waiters are in for a real wait. It lets go of
// those who can do with a stale copy, and of any that are over the bound.
func (c *Cache) hold(f *flight) {
	now, served := time.Now(), false
	for w := range f.queue {
		e := f.page.spare(now, f.id, w.query)
		switch {
		case e != nil && !w.query.spurns(now, e) && (f.troubled() || e.state(now, w.query.policy) >= revalidate):
			c.settle(w, verdict{outcome: Stale, entry: e})
			served = true
		case c.waiters > c.opts.MaxWaiters && w.element == f.waiters.Back():
			c.settle(w, f.fallback(now, w.query, ErrTooManyWaiters))
		}
	}
	if f.relieved = f.relieved || served && f.queued != nil && f.solo == ""; !f.relieved {
		c.dropIfDeserted(f)
	}
}

// dropIfDeserted takes a flight that nobody wants out of the gate's queue.
func (c *Cache) dropIfDeserted(f *flight) {
	if f.queued != nil && f.errand == nil && f.waiters.Len() == 0 {
		c.land(f, nil)
	}
}

// fallback returns the stale copy that may stand in for an error, or else err.
func (f *flight) fallback(now time.Time, q *query, err error) verdict {
	return f.page.fallback(now, f.id, q, err)
}

func (p *page) fallback(now time.Time, id digest, q *query, err error) verdict {
	if e := p.spare(now, id, q); e != nil {
		return verdict{outcome: Stale, entry: e}
	}
	return verdict{err: err}
}

// wait blocks until the waiter is settled. A wait that runs out is never a
// licence to fetch.
func (c *Cache) wait(ctx context.Context, w *waiter, deadline time.Time) verdict {
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	var err error
	select {
	case v := <-w.verdict:
		return v
	case <-timer.C:
	case <-c.stopped.Done():
		err = ErrStopped
	case <-ctx.Done():
		err = ctx.Err()
	}
	// A verdict may have been sent meanwhile. It stands: if it is the lead,
	// the caller passes that on by closing the fill.
	c.mu.Lock()
	defer c.mu.Unlock()
	if f := w.flight; w.element != nil {
		switch {
		case err != nil:
		case f.queued != nil:
			err = ErrOriginBusy
		default:
			err = ErrWaitExpired
		}
		c.settle(w, f.fallback(time.Now(), w.query, err))
		c.dropIfDeserted(f)
	}
	return <-w.verdict
}

// successor returns the waiter that has waited longest, among those least like
// the last request to go wrong, which may itself have been the cause. A HEAD
// cannot fetch for a GET, and only-if-cached cannot fetch at all.
func (f *flight) successor() *waiter {
	var best *waiter
	bestLikeness := sameRequest + 1
	for w := range f.queue {
		if w.query.head && !f.headOnly || w.query.onlyIfCached {
			continue
		}
		if l := likenessOf(w.query, f.suspect); l < bestLikeness {
			if best, bestLikeness = w, l; l == unlike {
				break
			}
		}
	}
	return best
}

type likeness int

const (
	unlike likeness = iota
	sameNetwork
	sameRequest
)

func likenessOf(q, other *query) likeness {
	switch {
	case other == nil || q.req.Network() != other.req.Network():
		return unlike
	case q.fingerprint() != other.fingerprint():
		return sameNetwork
	}
	return sameRequest
}
