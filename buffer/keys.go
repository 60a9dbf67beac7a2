package buffer

import (
	"crypto/rand"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"seawall/buffer/internal/ledger"
)

// mostKeys is how many idempotency keys a replica remembers by itself.
const mostKeys = 100_000

// keys knows the attempts of each idempotency key: this replica's from memory,
// and the others' from the ledger while that answers.
//
// A key counts as stored only once Kafka has said so. Until then every attempt
// stores the write again, under the same receipt.
type keys struct {
	ledger   *ledger.Ledger
	remember time.Duration

	mu    sync.Mutex // guards known and its values
	known *simplelru.LRU[string, *keyState]
}

type keyState struct {
	print, receipt string
	open           int // attempts that may have stored the write
	stored         bool
	expires        time.Time
}

func newKeys(l *ledger.Ledger, remember time.Duration) *keys {
	known, _ := simplelru.NewLRU[string, *keyState](mostKeys, nil) // only a size of zero fails
	return &keys{ledger: l, remember: remember, known: known}
}

// begin returns the standing of the attempt's key, and its receipt. If that is
// Fresh or Doubtful, the attempt is open until it is confirmed or withdrawn.
func (k *keys) begin(a ledger.Attempt) (ledger.Standing, string) {
	var here ledger.Standing
	if here, a.Receipt = k.beginHere(a); here == ledger.Stored || here == ledger.Taken {
		return here, a.Receipt
	}
	shared, receipt, err := k.ledger.Begin(a)
	if err != nil {
		return here, a.Receipt
	}
	k.update(a, func(s *keyState) {
		if shared == ledger.Taken {
			s.open--
		} else {
			s.receipt, s.stored = receipt, s.stored || shared == ledger.Stored
		}
	})
	if shared == ledger.Fresh {
		return here, receipt
	}
	return shared, receipt
}

func (k *keys) beginHere(a ledger.Attempt) (ledger.Standing, string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := time.Now()
	switch s, ok := k.known.Get(a.Key); {
	case !ok || now.After(s.expires):
		s = &keyState{print: a.Print, receipt: rand.Text(), open: 1, expires: now.Add(k.remember)}
		k.known.Add(a.Key, s)
		return ledger.Fresh, s.receipt
	case s.print != a.Print:
		return ledger.Taken, ""
	case s.stored:
		return ledger.Stored, s.receipt
	default:
		s.open++
		return ledger.Doubtful, s.receipt
	}
}

func (k *keys) confirm(a ledger.Attempt) {
	k.update(a, func(s *keyState) { s.receipt, s.stored = a.Receipt, true })
	k.ledger.Confirm(a)
}

func (k *keys) withdraw(a ledger.Attempt) {
	k.update(a, func(s *keyState) { s.open-- })
	k.ledger.Withdraw(a)
}

// update changes the state of an attempt's key, and frees a key that nothing holds.
func (k *keys) update(a ledger.Attempt, change func(*keyState)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if s, ok := k.known.Peek(a.Key); ok && s.print == a.Print {
		if change(s); s.open <= 0 && !s.stored {
			k.known.Remove(a.Key)
		}
	}
}
