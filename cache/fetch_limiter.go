package cache

import (
	"container/list"
	"time"

	"seawall/cache/internal/redisstore"
	"seawall/internal/loop"
)

// A fetchLimiter bounds the concurrent fetches of one route, and queues the rest in order.
type fetchLimiter struct {
	limit, active int
	queue         list.List // of *flight, the longest waiting first
	resuming      bool      // the background is about to go on with admit and trim

	// pace is a moving average of how long a slot is held, and samples is its window.
	// Both are reset whenever a slot is left free, so that an origin which has
	// recovered is not taken for slow.
	pace    time.Duration
	samples int
}

// recordDuration adds the time for which a slot was held to the pace.
func (l *fetchLimiter) recordDuration(held time.Duration) {
	l.samples = min(l.samples+1, max(l.limit, 16))
	l.pace += (held - l.pace) / time.Duration(l.samples)
}

// tooLate reports whether a flight with so many ahead of it should be refused at once,
// because it would need over four fifths of maxWait. The last fifth is a margin for the
// pace. The next round is never too late, since the fetches under way may be about to end.
func (l *fetchLimiter) tooLate(ahead int, maxWait time.Duration) bool {
	roundsAhead := ahead / l.limit
	return roundsAhead > 0 && l.pace*time.Duration(roundsAhead+1) > maxWait-maxWait/5
}

// A slot is a fetchLimiter's permission for one fetch.
type slot struct {
	limiter *fetchLimiter // nil once the slot is free
	taken   time.Time
	timer   *time.Timer
}

// limiterOf returns a route's limiter, which outlives a reload.
func (c *Cache) limiterOf(policy *Policy) *fetchLimiter {
	l := c.limiters[policy.Route]
	if l == nil {
		l = new(fetchLimiter)
		c.limiters[policy.Route] = l
	}
	l.limit = policy.MaxFills
	return l
}

// queueToFetch starts a flight's fetch as soon as it has a slot, or refuses it as too late.
func (c *Cache) queueToFetch(f *flight) {
	if f.slot != nil {
		c.startFetch(f)
		return
	}
	f.limiter = c.limiterOf(f.policy)
	if f.limiter.tooLate(f.limiter.queue.Len(), f.policy.MaxWait) {
		c.refuseAsBusy(f)
		return
	}
	c.transition(f, slotRequested)
	f.queueElement = f.limiter.queue.PushBack(f)
	c.admit(f.limiter)
	if !f.isQueued() {
		return
	}
	if c.holdsLease(f) {
		// Another replica may have a free slot, and should not have to wait for this one.
		c.releaseLease(f, redisstore.FetchResult{})
		c.transition(f, leaseGivenUp)
	}
	c.shedWaiters(f)
}

// admit gives the free slots to the flights at the front of the queue.
func (c *Cache) admit(l *fetchLimiter) {
	for l.active < l.limit && l.queue.Len() > 0 && c.mayGoOn(l) {
		f := l.queue.Front().Value.(*flight)
		f.leaveQueue()
		l.active++
		f.slot = &slot{limiter: l, taken: time.Now()}
		if f.state == queuedToReclaim && c.mustClaim(f) {
			c.claimShared(f)
		} else {
			c.startFetch(f)
		}
	}
}

// trim refuses the end of the queue, which may have formed before the pace was known.
func (c *Cache) trim(l *fetchLimiter) {
	for l.queue.Len() > 0 {
		last := l.queue.Back().Value.(*flight)
		if !l.tooLate(l.queue.Len()-1, last.policy.MaxWait) || !c.mayGoOn(l) {
			return
		}
		c.refuseAsBusy(last)
	}
}

// mayGoOn reports whether the slice has room for one more flight of a queue. If not, the
// background goes on with that queue. One response can answer or refuse all of it.
func (c *Cache) mayGoOn(l *fetchLimiter) bool {
	if c.mu.spend(1) {
		return true
	}
	if !l.resuming {
		l.resuming = true
		c.later(func() {
			l.resuming = false
			c.advance(l)
		})
	}
	return false
}

// advance moves a queue on after a slot has been freed.
func (c *Cache) advance(l *fetchLimiter) {
	c.admit(l)
	if l.active < l.limit && l.queue.Len() == 0 {
		l.pace, l.samples = 0, 0
	}
	c.trim(l)
}

func (c *Cache) refuseAsBusy(f *flight) {
	now := time.Now()
	c.finish(f, func(w *waiter) decision { return f.fallback(now, w.lookup, ErrOriginBusy) })
}

func (f *flight) leaveQueue() {
	if f.queueElement != nil {
		f.limiter.queue.Remove(f.queueElement)
		f.queueElement = nil
	}
}

// takeSlot makes the caller responsible for freeing the flight's slot, which may be nil.
func (f *flight) takeSlot() (s *slot) {
	s, f.slot = f.slot, nil
	return s
}

// freeSlot frees a slot, unless it is nil or free already.
func (c *Cache) freeSlot(s *slot) {
	if s == nil {
		return
	}
	if s.timer != nil {
		s.timer.Stop()
	}
	if l := s.limiter; l != nil {
		s.limiter = nil
		l.active--
		l.recordDuration(time.Since(s.taken))
		c.advance(l)
	}
}

// freeSlotAfter limits the time for which a body holds its slot. A body moves at
// the pace of the leader's client, and slow readers must not use up a route's slots.
func (c *Cache) freeSlotAfter(s *slot, d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.timer = time.AfterFunc(d, loop.Guard(c.log, func() { c.locked(func() { c.freeSlot(s) }) }))
}
