package room

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"seawall/internal/redisbatch"
	"seawall/room/internal/linestate"
)

const (
	// batchTimeout is the longest that a request waits for a frozen Redis.
	batchTimeout = time.Second
	// catchUpTimeout bounds the reading at start, and the sending at the end.
	catchUpTimeout = 3 * time.Second
	// firstReportTimeout is a little longer than the store waits for a first report.
	firstReportTimeout = 4 * time.Second
)

// syncState is how far a line has got with its store.
type syncState struct {
	group atomic.Pointer[syncGroup] // nil before the line has started, and once it is closing
	due   atomic.Bool               // the line has something to send or to read
	asks  atomic.Int64              // counts the calls of ask
	// vouchedAt is the last time at which the board showed that the resting line had not changed.
	vouchedAt atomic.Pointer[time.Time]

	// mu is held for the whole of a round trip, so that views follow each other in
	// the store's own order. It guards the fields below, and the line's state file.
	mu       sync.Mutex
	seen     *linestate.State
	cursor   int64
	triedAt  time.Time  // when the last batch was sent
	starting bool       // as in LineOptions
	leaving  bool       // the next batches are this replica's last
	arrivals []arrivals // by the lane's number
}

// requestSync asks for the line to be in its group's next round trip. It never blocks.
func (l *Line) requestSync() {
	l.sync.due.Store(true)
	if g := l.sync.group.Load(); g != nil {
		g.worker.Wake()
	}
}

// catchUp syncs a line that is in no group, until there is nothing more to send or to read.
func (l *Line) catchUp() {
	for began, more := time.Now(), true; more && time.Since(began) < catchUpTimeout; {
		more = syncLines([]*Line{l})
	}
}

// housekeep drops expired revocations, and saves a state file that is out of date.
func (l *Line) housekeep() {
	l.revocations.sweep(l.view.Load().now())
	if l.file != nil && l.file.isStale(l.sync.seen) {
		l.file.save(l, false)
	}
}

// syncLines sends one batch for each line in one round trip, and reports whether any
// of them needs another at once. The caller must have sole use of each line's syncState.
func syncLines(lines []*Line) (more bool) {
	if len(lines) == 0 {
		return false
	}
	batches, requests := make([]sentBatch, len(lines)), make([]*linestate.Request, len(lines))
	for i, l := range lines {
		l.sync.due.Store(false)
		batches[i] = l.nextBatch()
		requests[i] = &batches[i].Request
	}

	ctx, cancel := redisbatch.WithTimeout(context.Background(), batchTimeout)
	linestate.ApplyAll(ctx, requests)
	cancel()

	for i, l := range lines {
		if l.finishBatch(&batches[i]) {
			l.sync.due.Store(true)
			more = true
		}
	}
	return more
}

// A sentBatch is a line's request to its store, with what it was made from.
type sentBatch struct {
	linestate.Request
	before snapshot
	asks   int64
	// stock is the origin's report that the batch's last operation stores, or nil.
	stock *bool
	// The batch's operations are those from the outbox, then those of the calls, and then any of its own.
	async []linestate.Op
	calls *redisbatch.Batch[call] // nil if there are none
}

// nextBatch leaves its operations queued, since they are sent again if the store finds
// the rules stale. Those of the outbox come first, so that a seat is renewed or freed
// before it is claimed.
func (l *Line) nextBatch() sentBatch {
	l.sync.triedAt = time.Now()
	b := sentBatch{asks: l.sync.asks.Load(), before: l.snapshot(), calls: l.calls.Next()}
	b.async = l.outbox.peek()
	ops := slices.Clone(b.async)
	for i, op := range ops {
		ops[i].Ended = op.Kind == linestate.Renew && op.Stamp <= l.revocations.at(op.ID)
	}
	if b.calls != nil {
		for i := range b.calls.Items {
			ops = append(ops, b.calls.Items[i].op)
		}
	}
	if op, stock, needed := l.settingsOp(b.before.view); needed {
		ops, b.stock = append(ops, op), stock
	}
	b.Store, b.Batch = l.store, &linestate.Batch{
		Replica: l.replica, Starting: l.sync.starting, Leaving: l.sync.leaving, Retry: b.before.down, MayRest: l.mayRest(b.before.view),
		Seen: l.sync.seen, Cursor: l.sync.cursor, Tickets: l.witnessed.peek(), Rules: b.before.Rules, Seed: rand.Text(), Ops: ops,
		CodeCursor: l.codes.heard, Relogging: len(l.codes.unconfirmed.places)+len(l.codes.unconfirmed.fates) > 0,
	}
	if seen := l.sync.seen; seen != nil && b.before.known() && b.before.pace.isDue(seen.Merged(&b.before.Rules)) {
		b.Batch.Pace = b.before.pace.advance(seen.Merged(&b.before.Rules), b.before.Rules).encode()
	}
	return b
}

// finishBatch takes in the store's answer, and reports whether another batch should follow at once.
func (l *Line) finishBatch(b *sentBatch) (more bool) {
	ops, result, err := b.Batch.Ops, b.Result, b.Err
	if err == nil && !result.Stale && len(result.Outcomes) != len(ops) {
		err = fmt.Errorf("%d operations got %d outcomes", len(ops), len(result.Outcomes))
	}
	if err != nil {
		l.failBatch(b, err)
		return false
	}
	l.syncer.failing.Store(false)

	v := l.publishView(b, result)
	if result.Woke || !b.before.known() && v.Recovering && v.Born == v.Now {
		l.syncer.news.add(l.name) // in the second case, a resting replica may know the line that Redis lacked
	}
	l.witnessed.ack(b.Batch.Tickets)
	l.breaker.Reset()
	if l.file != nil && l.file.isBehind(l.sync.seen) {
		l.file.save(l, false)
	}
	if result.Stale {
		return true
	}

	var settled []linestate.Op
	for i, outcome := range result.Outcomes {
		if outcome.Code == linestate.Failed {
			l.log.Error("the line's state refused an operation, which is dropped", "operation", ops[i].Kind, "error", outcome.Error)
		}
		l.recordOutcome(b, i, v)
		switch call := i - len(b.async); {
		case call < 0 && outcome.Code != linestate.Again:
			settled = append(settled, b.async[i])
		case call >= 0 && b.calls != nil && call < len(b.calls.Items):
			b.calls.Items[call].reply = reply{outcome, v}
		}
	}
	moreOps, moreCalls := l.outbox.ack(settled), b.calls != nil && l.calls.Finish(b.calls)
	moreCodes := l.relogCodes(&v.State)
	return moreOps || moreCalls || moreCodes || result.Sweeping || l.sync.cursor < v.Feed || v.Version != b.before.State.Version
}

func (l *Line) failBatch(b *sentBatch, cause error) {
	l.calls.Fail(cause)
	l.syncer.failing.Store(true)
	if len(b.Batch.Ops) > 0 {
		l.sync.due.Store(true)
		l.syncer.news.add(l.name) // the store may have applied them
	}
}

// recordOutcome gives the recorder what one of a batch's operations has to tell it.
func (l *Line) recordOutcome(b *sentBatch, i int, v *view) {
	switch ops, outcome := b.Batch.Ops, b.Result.Outcomes[i]; {
	case outcome.Code != linestate.Done:
	case ops[i].Kind == linestate.Tally:
		l.recorder.addCounts(outcome.Text, v.Now)
	case b.stock != nil && i == len(ops)-1:
		l.recorder.addAction(stockAction(*b.stock, v.Now))
	}
}

// publishView makes a result the view from which polls are answered.
func (l *Line) publishView(b *sentBatch, result *linestate.Result) *view {
	before, state := b.before, &result.State
	if seen := l.sync.seen; seen != nil && seen.Generation != state.Generation {
		if _, inMemory := l.store.(*linestate.Memory); !inMemory {
			l.log.Warn("the line's state may have been lost, and is rebuilt from what the replicas have seen")
		}
		for _, r := range l.revocations.all() {
			l.publish(r)
		}
	}
	for _, r := range result.Revocations {
		l.revocations.add(r)
	}
	l.codes.read(state.Epoch, state.Generation, result.CodesFrom, result.Codes)
	l.sync.seen, l.sync.cursor = state, result.Cursor

	v := before.next(*state, time.Now())
	if result.Stale && before.known() {
		v.Now = max(v.Now, before.now()) // a stale batch does not move the store's time
	}
	rules := before.setup.resolve(&v.settings.Settings, *l.podCapacity.Load(), v.Version, v.Now)
	merged := v.Merged(&rules.Rules)
	v.forecast = v.forecastAfter(before.forecast, merged, rules.Rules)
	v.firstJoined = l.sync.firstArrival(state)
	v.othersWait = merged.Waiting()+v.AwaitingSeat > 0 && v.Now >= rules.FirstOpening() && !rules.closed()
	v.called = merged.Called
	v.sent, v.asks, v.resting, v.calling = l.sync.triedAt, b.asks, result.Rests && v.Version == before.State.Version, before.Calling
	l.view.Store(v)
	return v
}
