package limiter

import (
	"sync"
	"sync/atomic"
	"time"

	"seawall/internal/loop"
)

const (
	// maxDebts bounds the ledger, to about 25 MiB.
	maxDebts = 200_000
	// debtsPerTrip is how many debts join one round trip. The requests in it wait for them.
	debtsPerTrip = 128
	// debtIsNew is the age up to which a debt is charged in full.
	debtIsNew = 250 * time.Millisecond
)

// A ledger holds what this replica has admitted without Redis, until Redis has been charged
// for it. Without that, the bucket in Redis would refill while the shares were being spent,
// and each outage, however short, would be worth a burst.
type ledger struct {
	size      atomic.Int64 // len(debts), so that an empty ledger costs no lock
	overflows atomic.Uint64

	mu    sync.Mutex // guards debts
	debts map[id]debt
}

// A debt is what one bucket in Redis has yet to be charged.
type debt struct {
	digest digest
	rule   *Rule
	// tokens is negative if Redis has made a charge that the replica gave up waiting for.
	tokens float64
	since  instant
	// full is when the share will have refilled, at rate, or when the window ends.
	full instant
	rate float64
}

// due returns what to charge at now. The bucket in Redis stops refilling once it is full, so
// an older debt is worth only what the share itself has not refilled. Otherwise a client
// would pay after a long outage for requests that were within its limit.
func (d debt) due(now instant) float64 {
	switch {
	case d.rule.Window > 0 && now >= d.full:
		return 0
	case d.rule.Window > 0, now-d.since < debtIsNew:
		return d.tokens
	default:
		return min(d.tokens, max(d.full-now, 0).Seconds()*d.rate)
	}
}

// lapsed reports whether the debt can be forgotten.
func (d debt) lapsed(now instant) bool {
	return now >= d.full && (d.rule.Window > 0 || now-d.since >= debtIsNew)
}

// add puts d on top of the bucket's debt. If the ledger is full, Redis never learns of d.
func (g *ledger) add(now instant, key id, d debt) {
	g.mu.Lock()
	defer g.mu.Unlock()
	earlier, known := g.debts[key]
	switch {
	case known && !earlier.lapsed(now):
		d.tokens, d.since = d.tokens+earlier.tokens, min(d.since, earlier.since)
		d.full, d.rate = max(d.full, earlier.full), max(d.rate, earlier.rate)
	case !known && !g.makeRoomLocked(now):
		g.overflows.Add(1)
		return
	}
	if g.debts == nil {
		g.debts = map[id]debt{}
	}
	g.debts[key] = d
	g.size.Store(int64(len(g.debts)))
}

// makeRoomLocked samples a few debts for those that have lapsed.
func (g *ledger) makeRoomLocked(now instant) bool {
	tries := 4
	for key, d := range g.debts {
		if d.lapsed(now) {
			delete(g.debts, key)
		}
		tries--
		if tries == 0 {
			break
		}
	}
	return len(g.debts) < maxDebts
}

// collect removes the debts of one round trip, and returns an op for each. The caller adds
// back those that Redis does not answer.
func (g *ledger) collect(now instant) (ops []op, debts []debt) {
	if g.size.Load() == 0 {
		return nil, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for key, d := range loop.InSlices(&g.mu, g.debts) { // after a long outage, most are worth nothing
		if d.tokens < 0 && now-d.since < debtIsNew {
			continue // the request that it belongs to may be about to add its debt
		}
		delete(g.debts, key)
		if cost := d.due(now); cost > 0 {
			ops = append(ops, op{first: true, spent: true, id: key, digest: d.digest, rule: d.rule, cost: cost})
			debts = append(debts, d)
		}
		if len(ops) == debtsPerTrip {
			break
		}
	}
	if len(g.debts) == 0 {
		g.debts = nil // a map never shrinks
	}
	g.size.Store(int64(len(g.debts)))
	return ops, debts
}

// owe records a charge that Redis has not made. share is the charge to this replica's share
// with its answer, and may be nil for a window.
func (l *Limiter) owe(now time.Time, c, share *Charge) {
	at := now.Sub(l.table.start)
	d := debt{digest: digestOf(c), rule: c.Rule, tokens: c.Cost, since: at}
	if c.Rule.Window > 0 {
		d.full = at + c.Rule.windowLeft(now)
	} else {
		d.full, d.rate = at+share.Reset, share.Rule.Rate
	}
	l.ledger.add(at, l.table.idOf(c), d)
	l.wake()
}

// offset takes off the ledger what Redis has charged for a batch whose requests did not get
// the answer, since they go to the ledger as well. A charge whose reply was lost counts as made.
func (l *Limiter) offset(ops []op) {
	now := time.Now()
	at := now.Sub(l.table.start)
	for _, op := range ops {
		if op.cost <= 0 || op.verdict != charged && op.verdict != inDoubt && (op.verdict != over || op.rule.Window == 0) {
			continue
		}
		d := debt{digest: op.digest, rule: op.rule, tokens: -op.cost, since: at}
		if op.rule.Window > 0 {
			d.full = at + op.rule.windowLeft(now)
		}
		l.ledger.add(at, op.id, d)
	}
}
