package buffer

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"
	"time"

	"seawall/buffer/internal/receiptstore"
	"seawall/buffer/internal/record"
	"seawall/buffer/internal/sender"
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
func (b *Buffer) Accept(w *Write) (a Accepted, err error) {
	w.credential = sender.CredentialOf(w.Request.Header)
	switch {
	case w.Key != "":
		a, err = b.acceptByKey(w)
	case w.Form:
		a, err = b.acceptForm(w)
	default:
		a, err = b.acceptNew(w)
	}
	a.Browser = w.browserOf(a.ID, b.sealer.Load())
	return a, err
}

func queued(receipt string) Accepted { return Accepted{Receipt: Receipt{ID: receipt, State: Queued}} }

// acceptNew stores a write that nothing could show to be a repeat.
func (b *Buffer) acceptNew(w *Write) (Accepted, error) {
	receipt := rand.Text()
	place, err := b.store(w, receiptstore.Attempt{Receipt: receipt}, "")
	if err == nil {
		b.receipts.Queue(receipt, place)
	}
	return queued(receipt), err
}

func (b *Buffer) acceptByKey(w *Write) (Accepted, error) {
	attempt := receiptstore.Attempt{
		ID: rand.Text(), Key: digest(w.scope(), w.Key), Fingerprint: w.fingerprint(), Life: b.remember,
		FirstRelease: &receiptstore.OldKey{Key: digest(cmp.Or(w.visitor(), w.address()), w.Key), Fingerprint: w.exactFingerprint},
	}
	a, err := b.storeOnce(w, &attempt)
	if err != nil || !a.Repeat || a.State != Failed || isFinalRefusal(a.Status) {
		return a, err
	}
	// The origin has not carried the write out, and may now: the retry can have a fresh token.
	place, err := b.store(w, attempt, Failed)
	if err == nil {
		_ = b.receipts.Reopen(a.outcome, place) // if this fails, the receipt says failed until the drain is done
	}
	return queued(a.ID), err
}

// isFinalRefusal reports whether the origin would give the same answer to the same write, whoever sent it.
func isFinalRefusal(status int) bool {
	switch status {
	case http.StatusBadRequest, http.StatusPaymentRequired, http.StatusConflict, http.StatusGone, http.StatusPreconditionFailed,
		http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity:
		return true
	}
	return false
}

// storeOnce stores a write unless its key is stored. It fills in the attempt's receipt.
func (b *Buffer) storeOnce(w *Write, attempt *receiptstore.Attempt) (Accepted, error) {
	var status receiptstore.KeyStatus
	status, attempt.Receipt = b.keys.begin(*attempt)
	switch status {
	case receiptstore.Taken:
		return Accepted{}, ErrKeyTaken
	case receiptstore.Stored:
		return Accepted{Receipt: b.lookup(attempt.Receipt), Repeat: true}, nil
	}
	place, err := b.store(w, *attempt, "")
	switch {
	case err == nil:
		b.keys.confirm(*attempt, place)
	case !errors.Is(err, ErrUnknown):
		b.keys.withdraw(*attempt)
		if status == receiptstore.Open {
			err = ErrUnknown
		}
	}
	return queued(attempt.Receipt), err
}

func (b *Buffer) store(w *Write, a receiptstore.Attempt, again string) (receiptstore.Place, error) {
	keys, id := b.sealer.Load(), a.Key
	if w.Key == "" {
		id = digest(a.Receipt)
	}
	stored := w.toRecord(a.Receipt, id, w.browserOf(a.Receipt, keys))
	stored.Fingerprint, stored.Again = a.Fingerprint, again
	r := record.Encode(stored, w.Topic, w.lane(id), keys)
	if record.Size(r) > record.MaxSize {
		return receiptstore.Place{}, ErrTooLarge
	}
	if err := b.producer.produce(r); err != nil {
		return receiptstore.Place{}, err
	}
	return receiptstore.Place{Topic: w.Topic, TopicID: b.topics.id(w.Topic), Partition: r.Partition, Offset: r.Offset, Room: w.Room}, nil
}

// A form has no key, so its sender and its content stand in for one. Unlike a key, they name a
// write only for a time: a person who has seen the answer and sends the form again wants another order.
const (
	// formLife is the longest that they do, while the first is queued.
	formLife = time.Hour
	// untrackedFormLife takes its place while nobody knows whether the first is queued.
	untrackedFormLife = time.Minute
	// doubleTap is how long they go on after a delivery, unless the sender has been told of it.
	doubleTap = 5 * time.Second
)

func (b *Buffer) acceptForm(w *Write) (a Accepted, err error) {
	attempt := receiptstore.Attempt{ID: rand.Text(), Fingerprint: w.fingerprint(), Life: formLife}
	keyOf := func(who ...string) string { return digest(append(who, "form", attempt.Fingerprint)...) }
	attempt.Key = keyOf(w.Browser)
	if w.Browser == "" {
		attempt.Key = keyOf(w.scope(), w.Request.Header.Get("user-agent"))
	}
	// This replica and Redis may each remember an earlier write.
	for range 3 {
		if a, err = b.storeOnce(w, &attempt); err != nil || !a.Repeat || b.isSameForm(w, attempt, a.Receipt) {
			break
		}
		b.keys.forget(attempt)
	}
	if browser := w.browserOf(a.ID, b.sealer.Load()); err == nil && !a.Repeat && browser != w.Browser {
		// From now on the browser has our cookie, and its next tap comes under another key.
		attempt.Key = keyOf(browser)
		b.keys.alias(attempt)
	}
	return a, err
}

// isSameForm reports whether a form is the write of an earlier one that looks the same.
func (b *Buffer) isSameForm(w *Write, attempt receiptstore.Attempt, earlier Receipt) bool {
	anonymous := w.Browser == "" && w.Visitor == "" && w.Account == "" && w.credential.Certainty < sender.Likely
	switch o := earlier.outcome; {
	case anonymous && b.receipts.Happened(o, receiptstore.SawPage):
		return false // That browser has our cookie by now, so this is another at its address.
	case o.Finished():
		return time.Since(o.Time) < doubleTap && !b.receipts.Happened(o, receiptstore.SawOutcome)
	case o.State == Unknown:
		return b.keys.age(attempt) < untrackedFormLife
	}
	return true
}
