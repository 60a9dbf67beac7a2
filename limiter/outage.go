package limiter

import (
	"errors"
	"slices"
	"sync"
	"time"
)

var errUnavailable = errors.New("the fleet's buckets cannot be reached")

// takeFromShare charges this replica's part of each budget, while Redis is down, and owes Redis
// what it admits. A part is never fuller than the mirror, so a bucket that was drained stays drained.
func (l *Limiter) takeFromShare(now time.Time, charges []Charge) (bool, error) {
	parts, rules, n := slices.Clone(charges), make([]Rule, len(charges)), float64(l.replicas.Load())
	for i := range parts {
		c, r := &parts[i], &rules[i]
		*r, c.mirror = *c.Rule, false
		if r.Local {
			continue
		}
		if r.Strict && !r.Shadow {
			l.oweSpent(now, charges)
			return false, errUnavailable
		}
		*r = r.share(n)
		c.shortfall, c.Rule = l.table.used(now, c)*r.Burst/max(c.Rule.Burst, 1), r
	}
	allowed := l.table.take(now, parts)
	l.oweSpent(now, charges)
	for i := range parts {
		c, part := &charges[i], &parts[i]
		c.Over, c.Remaining, c.Reset = part.Over, part.Remaining, part.Reset
		if allowed && !c.Rule.Local && !c.Spent && c.Cost != 0 && (!c.Over || c.Rule.Window > 0) {
			l.owe(now, c, part)
		}
	}
	return allowed, nil
}

// share returns the rule for one of n replicas.
func (r Rule) share(n float64) Rule {
	r.Name, r.Rate, r.Burst = r.Name+" shared out", r.Rate/n, max(r.Burst/n, min(r.Burst, 1))
	return r
}

func (l *Limiter) oweSpent(now time.Time, charges []Charge) {
	for i := range charges {
		if c := &charges[i]; c.Spent && !c.Rule.Local && c.Cost != 0 {
			l.owe(now, c, nil)
		}
	}
}

// Redis is unsteady while this many outages have begun within this time.
const (
	unsteadyOutages = 3
	unsteadyWithin  = 10 * time.Second
)

// outages counts the times that the breaker has opened.
type outages struct {
	mu     sync.Mutex // guards the fields below
	count  uint64
	latest [unsteadyOutages]time.Time // a ring
}

func (o *outages) begin(now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.latest[o.count%unsteadyOutages] = now
	o.count++
}

func (o *outages) stats(now time.Time) (count uint64, unsteady bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.count, now.Sub(o.latest[o.count%unsteadyOutages]) < unsteadyWithin
}
