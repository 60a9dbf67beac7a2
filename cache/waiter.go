package cache

import (
	"container/list"
	"context"
	"time"

	"seawall/internal/loop"
)

// A waiter is a request in the queue of a flight.
type waiter struct {
	lookup   *lookup
	purges   *tagPurge // the newest purge by tag when it arrived
	state    waiterState
	flight   *flight
	element  *list.Element // its place in the flight's queue
	decision decision
	woken    chan struct{} // closed some time after decision is set
}

// A waiterState only moves forward. A waiter that gets its decision on arrival is never parked.
type waiterState int

const (
	waiterArriving waiterState = iota // Its lookup still holds c.mu.
	waiterParked                      // Its lookup has ended in a Wait.
	waiterWoken                       // It has its decision.
)

func (c *Cache) newWaiter(lk *lookup) *waiter {
	return &waiter{lookup: lk, purges: c.tagPurges, woken: make(chan struct{})}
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

// wake takes a waiter out of its queue, and gives it a decision. It never blocks. To make a
// goroutine run costs far more than that, so a crowd is signalled outside the lock.
func (c *Cache) wake(w *waiter, d decision) {
	c.dequeue(w)
	w.state, w.decision = waiterWoken, d
	if c.mu.wakes++; c.mu.wakes <= loop.SliceSteps {
		close(w.woken)
		return
	}
	if c.unsignalled = append(c.unsignalled, w); len(c.unsignalled) == 1 {
		c.background(c.signalWaiters)
	}
}

func (c *Cache) signalWaiters() {
	var crowd []*waiter
	c.locked(func() { crowd, c.unsignalled = c.unsignalled, nil })
	for _, w := range crowd {
		close(w.woken)
	}
}

// eachWaiter yields the waiters in order. The loop may dequeue the current one.
func (f *flight) eachWaiter(yield func(*waiter) bool) {
	for e := f.waiters.Front(); e != nil; {
		w := e.Value.(*waiter)
		e = e.Next()
		if !yield(w) {
			return
		}
	}
}

// shedWaiters is called once it is clear that a flight will take time. It wakes the
// waiters that may have a stale copy, and the newest one if there are over MaxWaiters.
func (c *Cache) shedWaiters(f *flight) {
	now, served := time.Now(), false
	for w := range f.eachWaiter {
		e := f.resource.staleFallback(now, f.id, w.lookup)
		switch {
		case e != nil && !w.lookup.rejects(now, e) && (f.originFailing() || e.usability(now, w.lookup.policy) >= usableStale):
			c.wake(w, decision{outcome: Stale, entry: e})
			served = true
		case c.waiters > c.opts.MaxWaiters && w.element == f.waiters.Back():
			c.wake(w, f.fallback(now, w.lookup, ErrTooManyWaiters))
		}
	}
	if served && f.isQueued() && f.passReason == "" {
		f.servedStale = true // The copy still needs its refresh, so the flight stays queued.
	}
	if !f.servedStale {
		c.finishIfUnwanted(f)
	}
}

// finishIfUnwanted finishes a queued flight that has no request left to send.
func (c *Cache) finishIfUnwanted(f *flight) {
	if f.isQueued() && f.replay == nil && f.waiters.Len() == 0 {
		c.finish(f, nil)
	}
}

// fallback returns the stale copy that may stand in for an error, or else err.
func (f *flight) fallback(now time.Time, lk *lookup, err error) decision {
	return f.resource.fallback(now, f.id, lk, err)
}

func (res *resource) fallback(now time.Time, id digest, lk *lookup, err error) decision {
	if e := res.staleFallback(now, id, lk); e != nil {
		return decision{outcome: Stale, entry: e}
	}
	return decision{err: err}
}

// wait blocks until the waiter is woken. If its time runs out first, it gets a stale copy
// or an error. It never goes to the origin then, since all the waiters would go together.
func (c *Cache) wait(ctx context.Context, w *waiter, deadline time.Time) decision {
	w.lookup.fingerprint() // Otherwise nextLeader might hash every waiter under the lock.
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	var err error
	select {
	case <-w.woken:
		return w.decision
	case <-timer.C:
	case <-c.stopped.Done():
		err = ErrStopped
	case <-ctx.Done():
		err = ctx.Err()
	}
	// A decision may have been sent meanwhile, and is then returned. If it holds a fill,
	// the caller closes that, which promotes the next waiter.
	c.mu.Lock()
	defer c.mu.Unlock()
	if f := w.flight; w.state != waiterWoken {
		switch {
		case err != nil:
		case f.isQueued():
			err = ErrOriginBusy
		default:
			err = ErrWaitExpired
		}
		c.wake(w, f.fallback(time.Now(), w.lookup, err))
		c.finishIfUnwanted(f)
	}
	return w.decision
}

// nextLeader returns the waiter that has waited longest, among those least like
// the last request to go wrong, which may itself have been the cause. A HEAD
// cannot fetch for a GET, and only-if-cached cannot fetch at all.
func (f *flight) nextLeader() *waiter {
	var best *waiter
	bestLikeness := sameRequest + 1
	for w := range f.eachWaiter {
		if w.lookup.head && !f.headOnly || w.lookup.onlyIfCached {
			continue
		}
		if l := likenessOf(w.lookup, f.lastFailed); l < bestLikeness {
			best, bestLikeness = w, l
		}
		if bestLikeness == unlike {
			break
		}
	}
	return best
}

// A likeness says how closely one request resembles another.
type likeness int

const (
	unlike likeness = iota
	sameNetwork
	sameRequest
)

func likenessOf(lk, other *lookup) likeness {
	switch {
	case other == nil || lk.req.Network() != other.req.Network():
		return unlike
	case lk.fingerprint() != other.fingerprint():
		return sameNetwork
	}
	return sameRequest
}
