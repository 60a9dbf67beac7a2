package limiter

import (
	"sync"
	"time"
)

const (
	// refreshEvery is how long a mirror's refusal is trusted in a Cluster.
	refreshEvery = time.Second
	// maxRefreshes is the most buckets refreshed in that time, so that a flood
	// from many addresses still stays off Redis.
	maxRefreshes = 1000
)

// refreshesDue returns a read of each bucket whose mirror is about to refuse, and may be stale.
//
// In a Cluster, a mirror may have been copied while another replica held tokens
// that it has since given back. A mirror that refuses asks Redis nothing, so it
// would otherwise stay wrong until the bucket refilled.
func (l *Limiter) refreshesDue(now time.Time, charges []Charge) (reads []op) {
	if !l.store.sharded.Load() || l.breaker.Down() {
		return nil
	}
	for i := range charges {
		c := &charges[i]
		if c.Rule.Local || c.Rule.Burst-l.table.used(now, c)+slack >= c.Cost {
			continue
		}
		if key := l.table.idOf(c); l.refreshes.allow(now, key) {
			reads = append(reads, op{id: key, digest: digestOf(c), rule: c.Rule})
		}
	}
	return reads
}

// refreshAndTake reads some buckets into the mirror, and then charges the request.
func (l *Limiter) refreshAndTake(now time.Time, charges []Charge, reads []op) (bool, error) {
	l.exchange(reads) // this updates the mirror, or opens the breaker
	allowed, wait, err := l.takeFromMirror(now, charges)
	if wait != nil {
		return wait()
	}
	return allowed, err
}

// A refreshBudget bounds the reads that refresh the mirror.
type refreshBudget struct {
	mu    sync.Mutex // guards the fields below
	since time.Time
	done  map[id]bool
}

// allow reports whether a bucket may be refreshed now, and counts it if so.
func (r *refreshBudget) allow(now time.Time, key id) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.since) >= refreshEvery {
		r.since, r.done = now, map[id]bool{}
	}
	if r.done[key] || len(r.done) >= maxRefreshes {
		return false
	}
	r.done[key] = true
	return true
}
