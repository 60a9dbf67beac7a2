package limiter

import (
	"hash/maphash"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	shardCount = 256

	// defaultCapacity costs about 70 MiB when it is all in use.
	defaultCapacity = 1_500_000

	// sweepGap is how often a shard that stays full looks for room.
	sweepGap = 250 * time.Millisecond
)

// A table holds buckets in memory, for one process.
//
// It forgets a bucket only when that bucket is full, since forgetting is a
// refill. While a shard has no room, its newcomers share one overflow bucket
// for each rule. They may then be refused early, but never admitted late.
type table struct {
	seed      maphash.Seed
	start     time.Time
	perShard  int
	overflows atomic.Uint64
	shards    [shardCount]shard
}

// An id is the hash of a rule's name and a key. The seed is secret, so clients
// cannot aim at a collision, and a chance one only makes two keys share.
type id uint64

type shard struct {
	mu        sync.Mutex // guards the fields below
	buckets   map[id]bucket
	overflow  map[string]bucket // by the rule's name
	penalties map[id]penalty
	sweepAt   int // the size at which to sweep next
	swept     instant
}

// newTable returns a table that keeps that many buckets.
func newTable(capacity int) *table {
	t := &table{
		seed:     maphash.MakeSeed(),
		start:    time.Now(),
		perShard: max(capacity/shardCount, 1),
	}
	for i := range t.shards {
		t.shards[i] = shard{buckets: map[id]bucket{}, overflow: map[string]bucket{}, penalties: map[id]penalty{}}
	}
	return t
}

func (t *table) idOf(c *Charge) id {
	return id(maphash.Comparable(t.seed, [2]string{c.Rule.Name, c.Key}))
}

// A pendingCharge is a charge that has been checked against its bucket, and not yet made.
type pendingCharge struct {
	id            id
	rule          *Rule
	before, after bucket
	overflow      bool // the shard has no room for the bucket
}

// take charges every bucket, or none, and fills in each charge's answer. It
// reports whether the request may go on.
func (t *table) take(now time.Time, charges []Charge) bool {
	pending, locks := make([]pendingCharge, 0, 8), make([]id, 0, 8)
	for i := range charges {
		key := t.idOf(&charges[i])
		pending, locks = append(pending, pendingCharge{id: key, rule: charges[i].Rule}), append(locks, key%shardCount)
	}
	// Locking in one order rules out a deadlock between two requests.
	slices.Sort(locks)
	locks = slices.Compact(locks)
	for _, i := range locks {
		t.shards[i].mu.Lock()
	}
	defer func() {
		for _, i := range locks {
			t.shards[i].mu.Unlock()
		}
	}()

	allowed := true
	for i := range charges {
		t.check(now, &charges[i], pending[:i+1])
		allowed = allowed && !charges[i].refuses()
	}
	for i := range charges {
		c, p := &charges[i], &pending[i]
		switch {
		case c.Over && c.Rule.Window == 0: // check has set the wait, and nothing is taken
		case c.Over, allowed, c.Spent:
			c.counted = c.Rule.Window > 0 && c.Cost != 0 && (c.Cost < 0 || p.before.tokens+slack >= 0)
			t.commit(c, p)
			c.answer(p.after)
		default:
			c.answer(p.before)
		}
	}
	return allowed
}

// check finds the bucket of the last pending charge, and sets c.Over if c does not fit.
func (t *table) check(now time.Time, c *Charge, pending []pendingCharge) {
	at, p := now.Sub(t.start), &pending[len(pending)-1]
	s := &t.shards[p.id%shardCount]
	b, known := s.buckets[p.id]
	if !known {
		// The newcomer may have been drawing on the overflow bucket, so it
		// starts from that level. A fresh bucket would be a refill.
		b, known = s.overflow[c.Rule.Name]
		if !known || c.mirror {
			b = bucket{tokens: c.Rule.Burst, at: max(at, s.swept), full: math.MinInt64}
		}
		p.overflow = !s.makeRoom(at, t.perShard)
		if p.overflow && !c.mirror {
			t.overflows.Add(1)
		}
	}
	for _, earlier := range pending[:len(pending)-1] {
		if earlier.id == p.id { // one request names the bucket twice
			b = earlier.after.stored(earlier.rule)
		}
	}
	b = b.refilled(c.Rule, at, now)
	b.tokens = min(b.tokens, c.Rule.Burst-c.shortfall)
	p.before, p.after = b, b

	c.Over = c.Cost >= 0 && b.tokens+slack < c.Cost
	c.answer(b)
	if c.Rule.MaxBackoff > 0 && c.Cost > 0 && !c.Shared && !p.overflow {
		c.Reset = s.backOff(at, p.id, b.until(c.Rule, c.Cost), c.Rule.MaxBackoff, t.perShard/penaltyShare+1)
		c.Over, c.Remaining = c.Reset > 0, 0
	}
	if !c.Over || c.Rule.Window > 0 {
		p.after.tokens = min(b.tokens-c.Cost, c.Rule.Burst)
	}
}

// refuses reports whether a charge's bucket is known to lack the tokens, or its client to be backing off.
func (t *table) refuses(now time.Time, c *Charge) bool {
	at, key := now.Sub(t.start), t.idOf(c)
	s := &t.shards[key%shardCount]
	s.mu.Lock()
	defer s.mu.Unlock()
	if p, known := s.penalties[key]; known && p.told+p.wait > at {
		return true
	}
	b, known := s.buckets[key]
	return known && b.refilled(c.Rule, at, now).tokens+slack < c.Cost
}

// commit stores the bucket as the charge leaves it.
func (t *table) commit(c *Charge, p *pendingCharge) {
	switch s := &t.shards[p.id%shardCount]; {
	case !p.overflow:
		s.buckets[p.id] = p.after.stored(c.Rule)
	case !c.mirror:
		s.overflow[c.Rule.Name] = p.after.stored(c.Rule)
	}
}

// copyIn stores a bucket whose true level has been learned, if there is room.
func (t *table) copyIn(key id, r *Rule, b bucket) {
	s := &t.shards[key%shardCount]
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.buckets[key]; known || s.makeRoom(b.at, t.perShard) {
		s.buckets[key] = b.stored(r)
	}
}

// used returns how far below full a charge's bucket is known to be.
func (t *table) used(now time.Time, c *Charge) float64 {
	key := t.idOf(c)
	s := &t.shards[key%shardCount]
	s.mu.Lock()
	defer s.mu.Unlock()
	if b, known := s.buckets[key]; known {
		return c.Rule.Burst - b.refilled(c.Rule, now.Sub(t.start), now).tokens
	}
	return 0
}

// makeRoom reports whether the shard can take one more bucket. It sweeps out
// the full ones each time that it has doubled, so an insert costs O(1).
func (s *shard) makeRoom(now instant, capacity int) bool {
	if len(s.buckets) >= s.sweepAt && (len(s.buckets) < capacity || now-s.swept >= sweepGap) {
		maps.DeleteFunc(s.buckets, func(_ id, b bucket) bool { return b.full <= now })
		s.sweepAt = min(2*len(s.buckets)+16, capacity)
		s.swept = now
	}
	return len(s.buckets) < capacity
}

func (t *table) stats() TableStats {
	stats := TableStats{Overflows: t.overflows.Load()}
	for i := range t.shards {
		s := &t.shards[i]
		s.mu.Lock()
		stats.Buckets += len(s.buckets)
		s.mu.Unlock()
	}
	return stats
}
