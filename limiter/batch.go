package limiter

import (
	"context"
	"runtime"
	"slices"
	"time"
)

// maxBatch bounds the time for which one script holds Redis.
const maxBatch = 512

// An op is a charge on its way to Redis and back. It is a copy, since the request
// may give up while the op is being sent.
type op struct {
	charge int  // its index in the request
	first  bool // it is the first op of its request
	spent  bool // it is made even if it does not fit, or its request is refused
	id     id
	digest digest
	rule   *Rule
	cost   float64

	verdict verdict
	bucket  bucket // as the charge left it
}

// operations returns an op for each charge that Redis must decide, if the mirror has allowed
// the request, or must count.
func (l *Limiter) operations(charges []Charge, allowed bool) (ops []op) {
	for i := range charges {
		if c := &charges[i]; c.mirror && (c.counted || allowed && !c.Over) {
			ops = append(slices.Grow(ops, len(charges)-i), op{charge: i, spent: c.Spent, id: l.table.idOf(c), digest: digestOf(c), rule: c.Rule, cost: c.Cost})
		}
	}
	return ops
}

// exchange sends one request's ops in the next batch, and returns them with their
// answers. It reports false if Redis is down, or did not answer in time.
func (l *Limiter) exchange(ops []op) (answered []op, ok bool) {
	for i := range ops {
		ops[i].first = i == 0
	}
	answered, err := l.queue.Do(context.Background(), ops...)
	return answered, err == nil
}

// flush sends the oldest batch, and some debts. It goes on sending debts while the breaker is
// open, for as long as Redis answers at all, so that a slow Redis still keeps the fleet's count.
func (l *Limiter) flush() (more bool) {
	// The scheduler runs a woken goroutine next. Yielding lets the other requests
	// that came in the same read from Envoy join this batch.
	runtime.Gosched()
	batch := l.queue.Next()
	if batch == nil && l.heartbeat.failing {
		return false
	}
	var ops []op
	if batch != nil {
		ops = batch.Items
		l.roundTrips.Add(1)
	}
	paid, err := l.send(ops)
	switch {
	case err != nil:
		l.fail(err)
	case batch != nil:
		more = l.queue.Finish(batch)
	}
	if batch != nil && batch.Failed() {
		l.offset(ops)
		if err == nil {
			l.heartbeat.probes = probesFor(ops)
		}
	}
	return more || paid || batch != nil && batch.Failed()
}

// send answers the ops in place, in one round trip that also pays some debts, and copies the
// buckets that come back into the mirror. It reports whether there were debts.
func (l *Limiter) send(ops []op) (paid bool, err error) {
	// The buckets are dated before Redis can have read them, so that a mirror
	// never refills late.
	now := time.Since(l.table.start)
	all, debts := l.ledger.collect(now)
	if len(debts) == 0 {
		all = ops
	} else {
		all = append(all, ops...)
	}
	if len(all) == 0 {
		return false, nil
	}
	err = l.store.take(all, now)
	for i, op := range all {
		switch {
		case op.verdict.answered():
			l.table.copyIn(op.id, op.rule, op.bucket)
		case i < len(debts):
			l.ledger.add(now, op.id, debts[i]) // one in doubt too, since the limit must hold
		}
	}
	if len(debts) > 0 {
		copy(ops, all[len(debts):])
	}
	if err != nil {
		l.heartbeat.probes = probesFor(all)
	}
	return len(debts) > 0, err
}

// fail opens the breaker. No debt is sent until a heartbeat has had an answer.
func (l *Limiter) fail(err error) {
	l.heartbeat.failing, l.heartbeat.inTime = true, 0
	l.queue.Fail(err)
}
