package room

import (
	"cmp"
	"sync"

	"seawall/room/internal/linestate"
)

// maxOutbox bounds what an outage can pile up. There is one operation for each
// session, so only a room larger than this could lose any.
const maxOutbox = 1 << 20

// An outbox holds the operations that no request waits for, such as renewals. Unlike
// calls, they outlast an outage: each is kept until the store has applied it. The zero
// value is empty.
type outbox struct {
	mu  sync.Mutex // guards ops
	ops map[outboxKey]linestate.Op
}

type outboxKey struct {
	kind linestate.Kind
	id   string
}

// send queues an operation whose outcome does not matter. It never blocks.
func (l *Line) send(op linestate.Op) {
	l.outbox.add(op)
	l.requestSync()
}

// add merges an operation with any of the same kind for the same visitor. An End also
// replaces the visitor's Renew.
func (o *outbox) add(op linestate.Op) {
	key := outboxKey{op.Kind, op.ID}
	o.mu.Lock()
	defer o.mu.Unlock()
	old, known := o.ops[key]
	op.Stamp, op.Until, op.Force = max(op.Stamp, old.Stamp), max(op.Until, old.Until), op.Force || old.Force
	if op.Kind == linestate.End {
		renewal := outboxKey{linestate.Renew, op.ID}
		old = cmp.Or(o.ops[renewal], old)
		delete(o.ops, renewal)
	}
	if op.Rank == 0 && old.Rank != 0 {
		op.Position, op.Rank = old.Position, old.Rank
	}
	if o.ops == nil {
		o.ops = map[outboxKey]linestate.Op{}
	}
	if known || len(o.ops) < maxOutbox {
		o.ops[key] = op
	}
}

// pending returns an operation that the store has not applied yet.
func (o *outbox) pending(kind linestate.Kind, id string) (linestate.Op, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	op, ok := o.ops[outboxKey{kind, id}]
	return op, ok
}

// peek returns the operations for the next batch, and leaves them in the outbox.
func (o *outbox) peek() (ops []linestate.Op) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, op := range o.ops {
		if _, ending := o.ops[outboxKey{linestate.End, op.ID}]; ending && op.Kind == linestate.Renew {
			continue // it is of a later session, whose lease the End would take
		}
		ops = append(ops, op)
		if len(ops) == maxBatch {
			break
		}
	}
	return ops
}

// ack removes operations that the store has applied, unless they have changed since
// they were sent. It reports whether any are left.
func (o *outbox) ack(applied []linestate.Op) (more bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, op := range applied {
		if key := (outboxKey{op.Kind, op.ID}); o.ops[key] == op {
			delete(o.ops, key)
		}
	}
	return len(o.ops) > 0
}
