package drain

import (
	"context"
	"maps"
	"sync"
	"time"

	"seawall/buffer/internal/ledger"
)

// mostOwed bounds the outcomes that wait for Redis. A receipt that is dropped
// beyond it goes on saying "queued".
const mostOwed = 100_000

// receipts tells the ledger how writes ended, later if it does not answer now.
type receipts struct {
	ledger *ledger.Ledger
	kept   bool // there is a Redis

	mu   sync.Mutex // guards owed
	owed map[string]ledger.Outcome
}

// done reports whether the origin is known to have accepted the write.
func (r *receipts) done(receipt string) bool {
	return receipt != "" && r.ledger.Lookup(receipt).State == ledger.Done
}

func (r *receipts) settle(receipt string, o ledger.Outcome) {
	if !r.kept || receipt == "" {
		return
	}
	err := r.ledger.Settle(receipt, o)
	r.mu.Lock()
	defer r.mu.Unlock()
	if delete(r.owed, receipt); err != nil && len(r.owed) < mostOwed {
		r.owed[receipt] = o
	}
}

// catchUp settles what is owed each second, and once more when ctx ends.
func (r *receipts) catchUp(ctx context.Context) {
	for running := true; running; {
		running = sleep(ctx, time.Second)
		r.mu.Lock()
		owed := maps.Clone(r.owed)
		r.mu.Unlock()
		for receipt, o := range owed {
			if r.settle(receipt, o); !r.ledger.Up() {
				break
			}
		}
	}
}
