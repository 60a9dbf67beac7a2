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
	followed bool // some other request has waited, or been given a stale copy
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
	if f.leader.stale != nil {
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
// A HEAD cannot fetch for a GET, so it is sent to look again by itself.
func (c *Cache) handOver(f *flight) {
	select {
	case <-c.stopped:
		// Stopping ends every fill. Were each to promote the next waiter, the
		// whole queue would reach the origin.
		c.land(f, func(q *query) verdict { return f.fallback(time.Now(), q, ErrStopped) })
		return
	default:
	}
	for f.waiters.Len() > 0 {
		w := f.waiters.Front().Value.(*waiter)
		if !w.query.head || f.headOnly {
			c.settle(w, c.appoint(time.Now(), f, w.query))
			return
		}
		c.settle(w, verdict{})
	}
	c.land(f, nil)
}

// fail records that the leader's fetch failed. Waiters that have a stale copy
// to fall back on get it. The rest stay queued while one of them, after a
// pause, tries again.
func (c *Cache) fail(now time.Time, f *flight) {
	f.failures++
	for e := f.waiters.Front(); e != nil; {
		w := e.Value.(*waiter)
		e = e.Next()
		if v := f.fallback(now, w.query, ErrOriginFailing); v.err == nil || f.failures >= maxFailures {
			c.settle(w, v)
		}
	}
	c.pause(f)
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
	for f.waiters.Len() > 0 {
		w := f.waiters.Front().Value.(*waiter)
		c.settle(w, verdictFor(w.query))
	}
	f.endTurn()
	f.leader = nil
	delete(f.page.flights, f.id)
	c.store.dropIfUnused(f.page)
}

// fallback returns the stale copy that may stand in for an error, or else err.
func (f *flight) fallback(now time.Time, q *query, err error) verdict {
	if it := f.page.items[f.id]; it.state(now, q.policy) >= ifError {
		return verdict{outcome: Stale, entry: it.entry}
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
