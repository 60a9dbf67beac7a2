package buffer

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"

	"seawall/buffer/internal/receiptstore"
	"seawall/buffer/internal/record"
)

// The ways in which Accept fails. Only after ErrUnknown can the write be in Kafka.
var (
	ErrUnknown   = errors.New("the write may or may not have been stored")
	ErrNotStored = errors.New("the write was not stored")
	ErrFull      = errors.New("too many writes are waiting for Kafka")
	ErrTooLarge  = errors.New("the write is larger than Kafka takes")
	ErrKeyTaken  = errors.New("the idempotency key belongs to another request")
)

// Accepted describes a write that is in Kafka.
type Accepted struct {
	Receipt
	// Repeat says that it had been stored before.
	Repeat bool
	// Browser is the value that our cookie should have in the sender's browser, or "".
	Browser string
}

// Accept stores a write, unless it repeats one that is stored.
//
// It takes no context. Cancelling a record fails every other of its partition,
// and a client that has hung up will retry, and should then find the outcome.
func (b *Buffer) Accept(w *Write) (Accepted, error) {
	switch {
	case w.Key != "":
		return b.acceptByKey(w)
	case w.Form:
		return b.acceptForm(w)
	}
	attempt := receiptstore.Attempt{ID: rand.Text(), Receipt: rand.Text()}
	a, place, err := b.store(w, attempt, "")
	if err == nil && b.tracks {
		b.receipts.Queue(a.ID, place)
	}
	return a, err
}

func (b *Buffer) acceptByKey(w *Write) (Accepted, error) {
	attempt := receiptstore.Attempt{
		ID: rand.Text(), Key: digest(w.scope(), w.Key), Fingerprint: w.fingerprint(), Life: b.remember,
		FirstRelease: &receiptstore.OldKey{Key: digest(cmp.Or(w.visitor(), w.address()), w.Key), Fingerprint: w.exactFingerprint},
	}
	a, err := b.storeOnce(w, &attempt)
	if err != nil || !a.Repeat || !mayPassOnRetry(a.outcome) {
		return a, err
	}
	return b.storeAgain(w, attempt, a.outcome)
}

// storeAgain stores a write that has failed, and may now have a fresh token or meet a mended shop.
// It keeps its receipt, so that an operator's replay of the first cannot make a second order.
func (b *Buffer) storeAgain(w *Write, attempt receiptstore.Attempt, failure receiptstore.Outcome) (Accepted, error) {
	a, place, err := b.store(w, attempt, Failed)
	if err == nil {
		_ = b.receipts.Reopen(failure, place) // if this fails, the receipt says failed until the drain is done
	}
	return a, err
}

// mayPassOnRetry reports whether a write has failed for a reason other than what it says.
func mayPassOnRetry(o receiptstore.Outcome) bool {
	switch o.Status {
	case http.StatusBadRequest, http.StatusPaymentRequired, http.StatusConflict, http.StatusGone, http.StatusPreconditionFailed,
		http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity:
		return false
	}
	return o.State == Failed
}

// storeOnce stores a write unless its key is stored. It fills in the attempt's receipt.
func (b *Buffer) storeOnce(w *Write, attempt *receiptstore.Attempt) (Accepted, error) {
	var status receiptstore.KeyStatus
	status, attempt.Receipt = b.keys.begin(*attempt)
	switch status {
	case receiptstore.Taken:
		return Accepted{}, ErrKeyTaken
	case receiptstore.Stored:
		return Accepted{Receipt: b.lookup(attempt.Receipt), Repeat: true, Browser: w.Browser}, nil
	}
	a, place, err := b.store(w, *attempt, "")
	switch {
	case err == nil:
		b.keys.confirm(*attempt, place)
	case !errors.Is(err, ErrUnknown):
		b.keys.withdraw(*attempt)
		if status == receiptstore.Open {
			err = ErrUnknown
		}
	}
	return a, err
}

func (b *Buffer) store(w *Write, attempt receiptstore.Attempt, again string) (a Accepted, at receiptstore.Place, err error) {
	keys, id := b.sealer.Load(), attempt.Key
	if w.Key == "" {
		id = digest(attempt.Receipt)
	}
	a = Accepted{Receipt: Receipt{ID: attempt.Receipt, State: Queued}, Browser: w.browserOf(attempt, keys)}
	stored := w.toRecord(a.ID, id, a.Browser)
	stored.Fingerprint, stored.Again = attempt.Fingerprint, again
	scratch := b.scratches.Get().(*record.Scratch) //nolint:forcetypeassert // the pool holds nothing else
	r := record.Encode(stored, w.Topic, w.recordKey(id), keys, scratch)
	if record.Size(r) > record.MaxSize {
		return a, at, ErrTooLarge
	}
	if err := b.producer.produce(r); err != nil {
		return a, at, err // The client may still have the record, and with it the scratch.
	}
	b.scratches.Put(scratch)
	return a, receiptstore.Place{Topic: w.Topic, TopicID: b.topics.id(w.Topic), Partition: r.Partition, Offset: r.Offset, Room: w.Room}, nil
}
