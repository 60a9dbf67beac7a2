package room

import (
	"container/list"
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
	mu  sync.Mutex // guards the fields below
	ops map[outboxKey]*list.Element
	// turns holds each *linestate.Op, the next to be sent first. To range over the map instead would
	// take as long as the map was ever large.
	turns list.List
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
	old, known := o.getLocked(key)
	op.Stamp, op.Until, op.Force = max(op.Stamp, old.Stamp), max(op.Until, old.Until), op.Force || old.Force
	op.Wait, op.Finished = max(op.Wait, old.Wait), op.Finished || old.Finished
	if op.Kind == linestate.End {
		renewal := outboxKey{linestate.Renew, op.ID}
		if replaced, ok := o.getLocked(renewal); ok {
			old = replaced
			o.removeLocked(renewal)
		}
	}
	if op.Rank == 0 && old.Rank != 0 {
		op.Position, op.Rank = old.Position, old.Rank
	}
	if o.ops == nil {
		o.ops = map[outboxKey]*list.Element{}
	}
	if known {
		*o.ops[key].Value.(*linestate.Op) = op
	} else if len(o.ops) < maxOutbox {
		o.ops[key] = o.turns.PushBack(new(op))
	}
}

func (o *outbox) getLocked(key outboxKey) (linestate.Op, bool) {
	if e := o.ops[key]; e != nil {
		return *e.Value.(*linestate.Op), true
	}
	return linestate.Op{}, false
}

func (o *outbox) removeLocked(key outboxKey) {
	o.turns.Remove(o.ops[key])
	delete(o.ops, key)
}

// pending returns an operation that the store has not applied yet.
func (o *outbox) pending(kind linestate.Kind, id string) (linestate.Op, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.getLocked(outboxKey{kind, id})
}

// peek returns the operations for the next batch. It leaves them in the outbox, behind all
// the others, so that those which the store puts off do not hold up the rest.
func (o *outbox) peek() (ops []linestate.Op) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for range min(o.turns.Len(), maxBatch) {
		op := o.turns.Front().Value.(*linestate.Op)
		o.turns.MoveToBack(o.turns.Front())
		if op.Kind == linestate.Renew && o.ops[outboxKey{linestate.End, op.ID}] != nil {
			continue // it is of a later session, whose lease the End would take
		}
		ops = append(ops, *op)
	}
	return ops
}

// ack removes operations that the store has applied, unless they have changed since
// they were sent. It reports whether any are left.
func (o *outbox) ack(applied []linestate.Op) (more bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, op := range applied {
		key := outboxKey{op.Kind, op.ID}
		if queued, ok := o.getLocked(key); ok && queued == op {
			o.removeLocked(key)
		}
	}
	return len(o.ops) > 0
}
