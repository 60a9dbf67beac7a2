package drain

import (
	"iter"
	"math/rand/v2"
	"time"

	"seawall/internal/loop"
)

// longestIdle is how long the dispatcher sleeps if it knows of nothing that will become due.
const longestIdle = time.Second

// take starts the write whose turn it is. If there is none, it says how long until there may be.
func (q *queue) take(now time.Time) (*job, time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.control == nil || q.control.Paused || q.running >= q.breaker.workers() {
		return nil, longestIdle
	}
	if lacking := 1 - q.pace.TokensAt(now); lacking > 0 {
		return nil, min(time.Duration(lacking/float64(q.pace.Limit())*float64(time.Second)), longestIdle)
	}
	s := search{queue: q, now: now, wait: longestIdle}
	j := s.oldest()
	if q.breaker.halted() && j != nil {
		j = s.probe(j)
	}
	if j == nil {
		return nil, s.wait
	}
	q.pace.AllowN(now, 1)
	q.running++
	j.from.start(j.lane)
	return j, 0
}

// A search looks for a write to start. The queue's lock is held.
type search struct {
	*queue
	now  time.Time
	wait time.Duration // until the first of the writes that it has passed over is due
}

// due yields the writes of a partition that could start now, oldest first. It asks for the
// first one's record if that is not in memory.
func (s *search) due(p *partition) iter.Seq[*job] {
	return func(yield func(*job) bool) {
		first := true
		for _, l := range p.startable() {
			if l.first.running || l.isPool() || !s.hasCome(l.first.due()) {
				continue
			}
			r := p.records[l.offsets[0]]
			if r == nil && first {
				p.wanted = l.offsets[0]
				loop.Wake(s.mustLoad)
			}
			first = false
			if r != nil && !yield(&job{Record: r, from: p, lane: l, sentBefore: l.first.sent}) {
				return
			}
		}
	}
}

func (s *search) hasCome(t time.Time) bool {
	if t.After(s.now) {
		s.wait = min(s.wait, t.Sub(s.now))
	}
	return !t.After(s.now)
}

// oldest returns the write that has waited longest, or nil.
func (s *search) oldest() (best *job) {
	for _, p := range s.partitions {
		for j := range s.due(p) {
			if best == nil || j.Timestamp.Before(best.Timestamp) {
				best = j
			}
			break
		}
	}
	return best
}

// probe returns the write with which a halted drain tries the origin, or nil if it is too soon.
func (s *search) probe(oldest *job) *job {
	var newest *job
	for _, p := range s.partitions {
		for j := range s.due(p) {
			if j.lane.first.failures > 0 {
				continue
			}
			if s.breaker.suspectsOthers(j.lane.key, func() string { return s.clientLocked(j) }) {
				return j
			}
			if newest == nil || j.Timestamp.After(newest.Timestamp) {
				newest = j
			}
		}
	}
	switch {
	case !s.hasCome(s.breaker.probeAt):
		return nil
	case newest != nil && s.breaker.prefersNewest():
		return newest
	}
	return oldest
}

func (q *queue) clientLocked(j *job) string {
	if j.lane.first.client == nil {
		j.lane.first.client = new(q.clientOf(j.Record))
	}
	return *j.lane.first.client
}

// judge tells the breaker how a try has ended, and reports whether the write is to be tried again.
func (q *queue) judge(j *job, t try) (again bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now, was, first := time.Now(), q.breaker.halt, &j.lane.first
	if again = q.breaker.judge(now, j.lane, t); again {
		first.backoffUntil, first.retryAt = now.Add(backoff(first.failures)), now.Add(t.retryAfter)
		first.failures++
	}
	switch halt := q.breaker.halt; {
	case halt == was:
	case q.breaker.halted():
		q.touchLocked()
		q.log.Error("the drain has halted, and will go on when the origin accepts a write", "cause", halt.String(), "failure", t.reason)
	default:
		q.touchLocked()
		q.log.Info("the drain goes on")
		q.endBackoffsLocked()
	}
	return again
}

// touchLocked has every partition committed anew, so that no checkpoint tells of an old state.
func (q *queue) touchLocked() {
	for _, p := range q.partitions {
		p.changed = true
	}
}

func (q *queue) endBackoffsLocked() {
	for _, p := range q.partitions {
		for _, l := range p.heads {
			if !l.streak.own {
				l.first.backoffUntil = time.Time{}
			}
		}
	}
}

// backoff doubles from a quarter of a second to half a minute, less up to a half.
func backoff(failures int) time.Duration {
	longest := min(250*time.Millisecond<<min(failures, 8), 30*time.Second)
	return longest - rand.N(longest/2)
}
