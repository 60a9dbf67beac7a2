package buffer

import (
	"crypto/rand"
	"time"

	"seawall/buffer/internal/receiptstore"
	"seawall/buffer/internal/sender"
)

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
	keys := b.sealer.Load()
	if keys.Empty() {
		return a, ErrNotStored // A reload has just taken them away.
	}
	attempt := receiptstore.Attempt{ID: rand.Text(), Fingerprint: w.fingerprint(), Life: formLife}
	keyOf := func(who ...string) string { return secretID(keys, append(who, "form", attempt.Fingerprint)...) }
	attempt.Key = keyOf(w.formSender()...)
	// This replica and Redis may each remember an earlier write.
	for range 3 {
		if attempt.Receipt = ""; !b.receipts.Up() && !w.isAnonymous() {
			// Another replica gives a second tap the same receipt, and the drain sends only one of the two.
			attempt.Receipt = secretID(keys, attempt.Key, time.Now().UTC().Truncate(untrackedFormLife).String())
		}
		if a, err = b.storeOnce(w, &attempt); err != nil || !a.Repeat || b.isSameForm(w, attempt, a.outcome) {
			break
		}
		if a.State == Failed && !w.isAnonymous() {
			a, err = b.storeAgain(w, attempt, a.outcome)
			break
		}
		b.keys.forget(attempt)
	}
	a.Browser = w.browserOf(attempt, keys)
	if err == nil && !a.Repeat && a.Browser != w.Browser {
		// From now on the browser has our cookie, and its next tap comes under another key.
		attempt.Key = keyOf(a.Browser)
		b.keys.alias(attempt)
	}
	return a, err
}

// formSender returns all that tells a browser from others.
func (w *Write) formSender() []string {
	if w.Browser != "" {
		return []string{w.Browser}
	}
	who := []string{w.account(), w.visitor(), w.network(), w.Request.Header.Get("user-agent")}
	for _, f := range w.credential().Fields {
		who = append(who, f.Name, f.Value)
	}
	return who
}

// isAnonymous reports whether another browser at the write's address could look the same.
func (w *Write) isAnonymous() bool {
	return w.Browser == "" && w.Visitor == "" && w.Account == "" && w.credential().Certainty < sender.Named
}

// isSameForm reports whether a form is the write of an earlier one that looks the same.
func (b *Buffer) isSameForm(w *Write, attempt receiptstore.Attempt, earlier receiptstore.Outcome) bool {
	switch {
	case w.isAnonymous() && b.receipts.Happened(earlier, receiptstore.SawPage):
		return false // That browser has our cookie by now, so this is another at its address.
	case earlier.Finished():
		return time.Since(earlier.Time) < doubleTap && !b.receipts.Happened(earlier, receiptstore.SawOutcome)
	case earlier.State == Unknown && w.isAnonymous():
		return b.keys.age(attempt) < doubleTap
	case earlier.State == Unknown:
		return b.keys.age(attempt) < untrackedFormLife
	}
	return true
}
