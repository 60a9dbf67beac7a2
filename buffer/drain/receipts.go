package drain

import (
	"context"
	"sync"
	"time"

	"seawall/buffer/internal/ledger"
	"seawall/internal/loop"
)

const (
	// mostOwed bounds the outcomes that wait for Redis. A receipt that is dropped
	// beyond it goes on saying "queued".
	mostOwed = 100_000
	// owedBatch is how many of them go in one round trip.
	owedBatch = 256
	// lastCall is how long they may delay an exit.
	lastCall = time.Second
)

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
	err := r.ledger.Settle(map[string]ledger.Outcome{receipt: o})
	r.mu.Lock()
	defer r.mu.Unlock()
	if delete(r.owed, receipt); err != nil && len(r.owed) < mostOwed {
		r.owed[receipt] = o
	}
}

// catchUp settles what is owed each second, and once more when ctx ends.
func (r *receipts) catchUp(ctx context.Context) {
	for loop.Sleep(ctx, time.Second) {
		r.repay(ctx)
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastCall)
	defer cancel()
	r.repay(last)
}

// repay settles what is owed, until Redis fails or ctx ends.
func (r *receipts) repay(ctx context.Context) {
	for ctx.Err() == nil {
		batch := map[string]ledger.Outcome{}
		r.mu.Lock()
		for receipt, o := range r.owed {
			if batch[receipt] = o; len(batch) == owedBatch {
				break
			}
		}
		r.mu.Unlock()
		if len(batch) == 0 || r.ledger.Settle(batch) != nil {
			return
		}
		r.mu.Lock()
		for receipt, o := range batch {
			if r.owed[receipt] == o {
				delete(r.owed, receipt)
			}
		}
		r.mu.Unlock()
	}
}
