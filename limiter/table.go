package limiter

import (
	"cmp"
	"hash/maphash"
	"maps"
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

// Options configure a Table.
type Options struct {
	// Capacity is the number of buckets kept. The default is 1,500,000.
	Capacity int
}

// A Table holds buckets in memory, for one process.
//
// It forgets a bucket only when that bucket is full, since forgetting is a
// refill. While a shard has no room, its newcomers share one overflow bucket
// for each rule. They may then be refused early, but never admitted late.
type Table struct {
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

// NewTable returns an empty Table.
func NewTable(opts Options) *Table {
	t := &Table{
		seed:     maphash.MakeSeed(),
		start:    time.Now(),
		perShard: max(cmp.Or(opts.Capacity, defaultCapacity)/shardCount, 1),
	}
	for i := range t.shards {
		t.shards[i] = shard{buckets: map[id]bucket{}, overflow: map[string]bucket{}, penalties: map[id]penalty{}}
	}
	return t
}

// A claim is a charge's hold on its bucket, between the test and the debit.
type claim struct {
	id       id
	shard    *shard
	bucket   bucket
	overflow bool
}

// Take charges every bucket, or none, and fills in each charge's answer. It
// reports whether the request may go on. No two charges may name one rule.
func (t *Table) Take(now time.Time, charges []Charge) bool {
	at := now.Sub(t.start)
	claims, locks := make([]claim, 0, 8), make([]id, 0, 8)
	for _, c := range charges {
		key := id(maphash.Comparable(t.seed, [2]string{c.Rule.Name, c.Key}))
		claims = append(claims, claim{id: key, shard: &t.shards[key%shardCount]})
		locks = append(locks, key%shardCount)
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
		t.test(at, &charges[i], &claims[i])
		allowed = allowed && (!charges[i].Over || charges[i].Rule.Shadow)
	}
	for i := range charges {
		c, cl := &charges[i], &claims[i]
		if c.Over {
			continue
		}
		if allowed {
			cl.debit(c.Rule)
		}
		c.Remaining = int64(cl.bucket.tokens + slack)
		c.Reset = cl.bucket.until(c.Rule, c.Rule.Burst)
	}
	return allowed
}

// test finds a charge's bucket, and says whether it has a token to give.
func (t *Table) test(now instant, c *Charge, cl *claim) {
	s := cl.shard
	b, known := s.buckets[cl.id]
	if !known {
		// The newcomer may have been drawing on the overflow bucket, so it
		// starts from that level. A fresh bucket would be a refill.
		if b, known = s.overflow[c.Rule.Name]; !known {
			b = bucket{tokens: c.Rule.Burst, at: max(now, s.swept)}
		}
		if cl.overflow = !s.makeRoom(now, t.perShard); cl.overflow {
			t.overflows.Add(1)
		}
	}
	cl.bucket = b.refilled(c.Rule, now)

	wait := cl.bucket.until(c.Rule, 1)
	if c.Rule.MaxBackoff > 0 && !c.Shared && !cl.overflow {
		wait = s.backOff(now, cl.id, wait, c.Rule.MaxBackoff, t.perShard/penaltyShare+1)
	}
	c.Over, c.Remaining, c.Reset = wait > 0, 0, wait
}

func (cl *claim) debit(r *Rule) {
	b := &cl.bucket
	b.tokens--
	b.full = b.at + b.until(r, r.Burst)
	if cl.overflow {
		cl.shard.overflow[r.Name] = *b
	} else {
		cl.shard.buckets[cl.id] = *b
	}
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

// Stats describe a Table.
type Stats struct {
	Buckets   int
	Overflows uint64 // charges that found no room for a bucket of their own
}

// Stats returns the table's size now, and its counts so far.
func (t *Table) Stats() Stats {
	stats := Stats{Overflows: t.overflows.Load()}
	for i := range t.shards {
		s := &t.shards[i]
		s.mu.Lock()
		stats.Buckets += len(s.buckets)
		s.mu.Unlock()
	}
	return stats
}
