package buffer

import (
	"cmp"
	"crypto/rand"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"seawall/buffer/internal/receiptstore"
)

// maxKeys is how many idempotency keys a replica remembers by itself.
const maxKeys = 100_000

// keys knows the attempts of each idempotency key: this replica's from memory,
// and the others' from Redis while that answers.
//
// A key counts as stored only once Kafka has said so. Until then every attempt
// stores the write again, under the same receipt.
type keys struct {
	store *receiptstore.Store

	mu    sync.Mutex // guards known and its values
	known *simplelru.LRU[string, *keyState]
}

type keyState struct {
	fingerprint, receipt string
	open                 int // attempts that may have stored the write
	stored               bool
	begun                time.Time
}

func newKeys(store *receiptstore.Store) *keys {
	known, _ := simplelru.NewLRU[string, *keyState](maxKeys, nil) // only a size of zero fails
	return &keys{store: store, known: known}
}

// begin returns the status of the attempt's key, and its receipt. A new key takes the attempt's
// receipt, if that has one. If the status is Fresh or Open, the attempt is open until it is confirmed or withdrawn.
func (k *keys) begin(a receiptstore.Attempt) (receiptstore.KeyStatus, string) {
	var local receiptstore.KeyStatus
	local, a.Receipt = k.beginLocally(a)
	if local == receiptstore.Stored || local == receiptstore.Taken {
		return local, a.Receipt
	}
	shared, receipt, err := k.store.Begin(a)
	if err != nil {
		return local, a.Receipt
	}
	k.update(a, func(s *keyState) {
		if shared == receiptstore.Taken {
			s.open--
		} else {
			s.receipt, s.stored = receipt, s.stored || shared == receiptstore.Stored
		}
	})
	if shared == receiptstore.Fresh {
		return local, receipt
	}
	return shared, receipt
}

func (k *keys) beginLocally(a receiptstore.Attempt) (receiptstore.KeyStatus, string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := time.Now()
	switch s, ok := k.known.Get(a.Key); {
	case !ok || now.Sub(s.begun) > a.Life:
		s = &keyState{fingerprint: a.Fingerprint, receipt: cmp.Or(a.Receipt, rand.Text()), open: 1, begun: now}
		k.known.Add(a.Key, s)
		return receiptstore.Fresh, s.receipt
	case s.fingerprint != a.Fingerprint:
		return receiptstore.Taken, ""
	case s.stored:
		return receiptstore.Stored, s.receipt
	default:
		s.open++
		return receiptstore.Open, s.receipt
	}
}

func (k *keys) confirm(a receiptstore.Attempt, at receiptstore.Place) {
	k.update(a, func(s *keyState) { s.receipt, s.stored = a.Receipt, true })
	k.store.Confirm(a, at)
}

func (k *keys) withdraw(a receiptstore.Attempt) {
	k.update(a, func(s *keyState) { s.open-- })
	k.store.Withdraw(a)
}

// alias makes one more key stand for a write that is stored.
func (k *keys) alias(a receiptstore.Attempt) {
	k.beginLocally(a)
	k.confirm(a, receiptstore.Place{})
}

// forget frees a key for a new write, if it still stands for the attempt's receipt.
func (k *keys) forget(a receiptstore.Attempt) {
	k.update(a, func(s *keyState) {
		if s.receipt == a.Receipt {
			s.open, s.stored = 0, false
		}
	})
	k.store.Forget(a)
}

// age returns how long this replica has known a key.
func (k *keys) age(a receiptstore.Attempt) (age time.Duration) {
	k.update(a, func(s *keyState) { age = time.Since(s.begun) })
	return age
}

// update changes the state of an attempt's key, and forgets a key that has no
// open attempt and no stored write.
func (k *keys) update(a receiptstore.Attempt, change func(*keyState)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if s, ok := k.known.Peek(a.Key); ok && s.fingerprint == a.Fingerprint {
		change(s)
		if s.open <= 0 && !s.stored {
			k.known.Remove(a.Key)
		}
	}
}
