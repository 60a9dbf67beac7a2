package cache

import (
	"container/list"
	"context"
	"time"
)

const (
	// failurePause spaces the retries that waiters make of a failing origin.
	failurePause = 250 * time.Millisecond
	// maxFailures is the number of failures in a row after which waiters are
	// refused, so that they need not sit out their whole wait.
	maxFailures = 3
)

// A flight is the queue of requests that want one response, and the one among
// them that is fetching it.
type flight struct {
	page     *page
	id       digest
	headOnly bool      // the fetch is a HEAD, so no GET waits for it
	leader   *Fill     // nil during the pause after a failure
	waiters  list.List // of *waiter, the longest waiting first

	// timer ends the present turn: a leader's time, or a pause. A timer that
	// has fired may still be waiting for the lock when its turn ends in
	// another way, so it checks turn before it acts.
	timer *time.Timer
	turn  int

	failures int
	suspect  *query // the last request to fail, or to be complained of
	followed bool   // some other request has waited, or been given a stale copy
}

type waiter struct {
	query   *query
	flight  *flight
	element *list.Element // nil once the verdict has been sent
	verdict chan verdict
}

func (c *Cache) newFlight(p *page, id digest, headOnly bool) *flight {
	if p.flights == nil {
		p.flights = map[digest]*flight{}
	}
	f := &flight{page: p, id: id, headOnly: headOnly}
	p.flights[id] = f
	return f
}

// appoint makes a request the leader of a flight, for the policy's FillTimeout.
// A leader that is replaced keeps its fill, and may yet be the first to finish.
func (c *Cache) appoint(now time.Time, f *flight, q *query) verdict {
	f.leader = c.newFill(now, f.page, f.id, q, f)
	c.handOverAfter(f, q.policy.FillTimeout)
	if f.leader.stale {
		return verdict{outcome: Refresh, fill: f.leader}
	}
	return verdict{outcome: Miss, fill: f.leader}
}

func (c *Cache) handOverAfter(f *flight, d time.Duration) {
	turn := f.endTurn()
	f.timer = time.AfterFunc(d, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if f.turn == turn {
			c.handOver(f)
		}
	})
}

func (f *flight) endTurn() int {
	if f.timer != nil {
		f.timer.Stop()
	}
	f.turn++
	return f.turn
}

// handOver gives the lead to exactly one waiter, or ends a flight that has none.
func (c *Cache) handOver(f *flight) {
	select {
	case <-c.stopped:
		// Stopping ends every fill. Were each to promote the next waiter, the
		// whole queue would reach the origin.
		c.land(f, func(q *query) verdict { return f.fallback(time.Now(), q, ErrStopped) })
		return
	default:
	}
	if w := f.successor(); w != nil {
		c.settle(w, c.appoint(time.Now(), f, w.query))
		return
	}
	c.land(f, func(*query) verdict { return verdict{} })
}

// successor returns the waiter that has waited longest, among those least like
// the last request to go wrong, which may itself have been the cause. A HEAD
// cannot fetch for a GET.
func (f *flight) successor() *waiter {
	var best *waiter
	bestLikeness := sameRequest + 1
	for w := range f.queue {
		if w.query.head && !f.headOnly {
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

// queue yields the waiters in order. The one in hand may be settled.
func (f *flight) queue(yield func(*waiter) bool) {
	for e := f.waiters.Front(); e != nil; {
		w := e.Value.(*waiter)
		if e = e.Next(); !yield(w) {
			return
		}
	}
}

// fail records that a fetch failed. Waiters that have a stale copy to fall back
// on get it. The rest stay queued while one of them, after a pause, tries again.
func (c *Cache) fail(now time.Time, f *flight, fill *Fill) {
	f.failures++
	f.suspect = fill.query
	for w := range f.queue {
		if v := f.fallback(now, w.query, ErrOriginFailing); v.err == nil || f.failures >= maxFailures {
			c.settle(w, v)
		}
	}
	if f.leader == fill {
		c.pause(f)
	}
}

// free sends waiters to fetch for themselves, after an answer that cannot be
// shared. It keeps back those of whom that answer says nothing: strangers, if it
// was given to a member, and everyone if it is a first complaint about a request
// and another kind of request can be tried.
func (c *Cache) free(now time.Time, f *flight, fill *Fill, why Reason, complaint bool) {
	q, retry := fill.query, false
	if complaint && f.suspect == nil {
		f.suspect = q
		next := f.successor()
		retry = next != nil && likenessOf(next.query, q) != sameRequest
	}
	for w := range f.queue {
		if !retry && (w.query.personal || !q.personal) {
			c.settle(w, c.pass(now, f.page, f.id, w.query, why))
		}
	}
	if f.leader == fill {
		c.handOver(f)
	}
}

// pass lets a request fetch alone. Its answer is stored if it can be, unless the
// body is known to be too large, when the request may as well keep its Range.
func (c *Cache) pass(now time.Time, p *page, id digest, q *query, why Reason) verdict {
	fill := c.newFill(now, p, id, q, nil)
	fill.partial = why == tooLarge
	return verdict{outcome: Pass, fill: fill}
}

// pause leaves a flight without a leader for a moment. A flight that nobody
// else has cared about just ends.
func (c *Cache) pause(f *flight) {
	if !f.followed {
		c.land(f, nil)
		return
	}
	f.leader, f.followed = nil, f.waiters.Len() > 0
	c.handOverAfter(f, failurePause)
}

// land ends a flight, and settles each waiter with the verdict made for it.
func (c *Cache) land(f *flight, verdictFor func(*query) verdict) {
	for w := range f.queue {
		c.settle(w, verdictFor(w.query))
	}
	f.endTurn()
	f.leader = nil
	delete(f.page.flights, f.id)
	c.store.dropIfUnused(f.page)
}

// fallback returns the stale copy that may stand in for an error, or else err.
func (f *flight) fallback(now time.Time, q *query, err error) verdict {
	if e := f.page.spare(now, f.id, q); e != nil {
		return verdict{outcome: Stale, entry: e}
	}
	return verdict{err: err}
}

func (c *Cache) enqueue(f *flight, q *query) *waiter {
	w := &waiter{query: q, flight: f, verdict: make(chan verdict, 1)}
	w.element = f.waiters.PushBack(w)
	f.followed = true
	c.waiters++
	return w
}

func (c *Cache) settle(w *waiter, v verdict) {
	w.flight.waiters.Remove(w.element)
	w.element = nil
	c.waiters--
	w.verdict <- v
}

// wait blocks until the waiter is settled. A wait that runs out is never a
// licence to fetch.
func (c *Cache) wait(ctx context.Context, w *waiter, deadline time.Time) verdict {
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	err := ErrWaitExpired
	select {
	case v := <-w.verdict:
		return v
	case <-timer.C:
	case <-c.stopped:
		err = ErrStopped
	case <-ctx.Done():
		err = ctx.Err()
	}
	// A verdict may have been sent meanwhile. It stands: if it is the lead,
	// the caller passes that on by closing the fill.
	c.mu.Lock()
	defer c.mu.Unlock()
	if w.element != nil {
		c.settle(w, w.flight.fallback(time.Now(), w.query, err))
	}
	return <-w.verdict
}
