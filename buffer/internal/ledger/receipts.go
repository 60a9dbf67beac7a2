package ledger

import (
	"context"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// The states of a write.
const (
	Queued  = "queued"
	Done    = "done"
	Failed  = "failed"
	Unknown = "unknown"
)

// An Outcome is what has become of a write.
type Outcome struct {
	State  string
	Status int // the origin's, if it gave one
}

// Queue opens a receipt, unless a drain has been quicker.
func (l *Ledger) Queue(receipt string) {
	// Without it, the receipt says "unknown" until it is settled.
	_ = l.call(func(ctx context.Context, pipe redis.Pipeliner) { l.queue(ctx, pipe, receipt) })
}

func (l *Ledger) queue(ctx context.Context, pipe redis.Pipeliner, receipt string) {
	pipe.SetNX(ctx, l.key("receipt", receipt), Queued, l.opts.Remember)
}

// Settle notes how writes ended, by their receipts, in one round trip.
func (l *Ledger) Settle(outcomes map[string]Outcome) error {
	return l.call(func(ctx context.Context, pipe redis.Pipeliner) {
		for receipt, o := range outcomes {
			pipe.Set(ctx, l.key("receipt", receipt), o.State+" "+strconv.Itoa(o.Status), l.opts.Remember)
		}
	})
}

// Lookup reads a receipt.
func (l *Ledger) Lookup(receipt string) Outcome {
	var get *redis.StringCmd
	err := l.call(func(ctx context.Context, pipe redis.Pipeliner) { get = pipe.Get(ctx, l.key("receipt", receipt)) })
	if err != nil || get.Val() == "" {
		return Outcome{State: Unknown}
	}
	state, rest, _ := strings.Cut(get.Val(), " ")
	status, _ := strconv.Atoi(rest) // a queued write has none
	return Outcome{state, status}
}
