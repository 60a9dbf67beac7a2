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
	_ = l.call(func(ctx context.Context, r redis.UniversalClient) error {
		return r.SetNX(ctx, l.key("receipt", receipt), Queued, l.opts.Remember).Err()
	})
}

// Settle notes how a write ended.
func (l *Ledger) Settle(receipt string, o Outcome) error {
	return l.call(func(ctx context.Context, r redis.UniversalClient) error {
		return r.Set(ctx, l.key("receipt", receipt), o.State+" "+strconv.Itoa(o.Status), l.opts.Remember).Err()
	})
}

// Lookup reads a receipt.
func (l *Ledger) Lookup(receipt string) Outcome {
	var text string
	err := l.call(func(ctx context.Context, r redis.UniversalClient) (err error) {
		text, err = r.Get(ctx, l.key("receipt", receipt)).Result()
		return err
	})
	if err != nil || text == "" {
		return Outcome{State: Unknown}
	}
	state, rest, _ := strings.Cut(text, " ")
	status, _ := strconv.Atoi(rest) // a queued write has none
	return Outcome{state, status}
}
