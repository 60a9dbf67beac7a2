package buffer

import (
	"context"
	"regexp"
	"time"

	"seawall/buffer/internal/receiptstore"
	"seawall/internal/loop"
)

// The states of a Receipt.
const (
	Queued  = receiptstore.Queued
	Done    = receiptstore.Done
	Failed  = receiptstore.Failed
	InDoubt = receiptstore.InDoubt
	Unknown = receiptstore.Unknown
)

// A Receipt says what has become of a write.
type Receipt struct {
	ID    string `json:"receipt"`
	State string `json:"state"`
	// Status is the origin's, if it has answered.
	Status int `json:"status,omitzero"`

	outcome receiptstore.Outcome
}

// Finished reports whether nothing more will happen to the write by itself.
func (r Receipt) Finished() bool { return r.outcome.Finished() }

// Room returns the room that a queued write came through, or "".
func (r Receipt) Room() string { return r.outcome.Place.Room }

// Age returns how long the write has been in its state, or 0 if that is not known.
func (r Receipt) Age() time.Duration {
	if r.outcome.Time.IsZero() {
		return 0
	}
	return time.Since(r.outcome.Time)
}

var receiptPattern = regexp.MustCompile(`^[A-Z2-7]{26,64}$`)

// IsReceiptID reports whether a text has the form of a receipt's ID.
func IsReceiptID(text string) bool { return receiptPattern.MatchString(text) }

// Tracks reports whether receipts can ever say more than Unknown.
func (b *Buffer) Tracks() bool { return b.tracks }

// Lookup reads a receipt for its sender. inPage says that a browser will show it.
func (b *Buffer) Lookup(id string, inPage bool) Receipt {
	r := Receipt{ID: id, State: Unknown}
	b.read(func() {
		r = b.lookup(id)
		if inPage && r.State != Unknown {
			b.receipts.Note(r.outcome, receiptstore.SawPage, formLife)
		}
		if r.Finished() && r.Age() < doubleTap {
			b.receipts.Note(r.outcome, receiptstore.SawOutcome, doubleTap)
		}
	})
	return r
}

// read calls f, unless too many are reading from Redis for too long.
func (b *Buffer) read(f func()) {
	select {
	case b.readers <- struct{}{}:
		defer func() { <-b.readers }()
		f()
	case <-time.After(time.Second):
	}
}

func (b *Buffer) lookup(id string) Receipt {
	o := b.receipts.Lookup(id)
	if o.State == Queued && b.topics.lacks(o.Place, o.Time) {
		// Kafka has removed the record. No drain has reported on it, though one may have sent it.
		o.State = InDoubt
	}
	return Receipt{ID: id, State: o.State, Status: o.Status, outcome: o}
}

const (
	// awaiterBytes is what a write counts in Await beside its body. The rest is in the budget of held requests.
	awaiterBytes = 4 << 10
	// The polls of Await slow down with the wait, so that they add at most a quarter to it.
	quickestPoll, slowestPoll = 10 * time.Millisecond, 500 * time.Millisecond
)

// Await returns the receipt of a write once that is finished, or as it is when ctx ends or the Buffer stops.
// It does not wait if the writes that do would take over half of Options.Memory.
func (b *Buffer) Await(ctx context.Context, r Receipt, bodyBytes int) Receipt {
	size := int64(bodyBytes) + awaiterBytes
	defer b.awaiting.Add(-size)
	if b.awaiting.Add(size) > b.producer.memory/2 || !b.tracks {
		return r
	}
	b.producer.bytes.Add(size)
	defer b.producer.bytes.Add(-size)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(b.stopped, cancel)()
	for began := time.Now(); !r.Finished() && loop.Sleep(ctx, min(max(time.Since(began)/4, quickestPoll), slowestPoll)); {
		b.read(func() {
			if now := b.lookup(r.ID); now.State != Unknown {
				r = now
			}
		})
	}
	return r
}
