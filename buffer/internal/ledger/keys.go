package ledger

import (
	"context"
	_ "embed"

	"github.com/redis/go-redis/v9"
)

// keyScript is short, and is sent whole, since a batch could not load it midway.
//
//go:embed key.lua
var keyScript string

// An Attempt is one request to store the write of an idempotency key.
type Attempt struct {
	ID      string
	Key     string
	Print   string // stands for the request
	Receipt string
}

// A Standing is what earlier attempts have made of a key.
type Standing string

// The standings.
const (
	Fresh    Standing = "fresh"    // no attempt can have stored anything
	Doubtful Standing = "doubtful" // one is under way, or its outcome is unknown
	Stored   Standing = "stored"
	Taken    Standing = "taken" // by another request
)

// Begin notes an attempt, and returns the key's standing and its receipt.
func (l *Ledger) Begin(a Attempt) (Standing, string, error) {
	var step *redis.Cmd
	if err := l.call(func(ctx context.Context, pipe redis.Pipeliner) { step = l.step(ctx, pipe, "begin", a) }); err != nil {
		return "", "", err
	}
	reply, err := step.StringSlice()
	if err != nil {
		return "", "", err
	}
	return Standing(reply[0]), reply[1], nil
}

// Confirm notes that an attempt has stored its write, and opens its receipt.
func (l *Ledger) Confirm(a Attempt) {
	// Without it, a repeat is stored too.
	_ = l.call(func(ctx context.Context, pipe redis.Pipeliner) {
		l.step(ctx, pipe, "confirm", a)
		l.queue(ctx, pipe, a.Receipt)
	})
}

// Withdraw notes that an attempt has surely stored nothing.
func (l *Ledger) Withdraw(a Attempt) {
	// Without it, the key stays doubtful.
	_ = l.call(func(ctx context.Context, pipe redis.Pipeliner) { l.step(ctx, pipe, "withdraw", a) })
}

func (l *Ledger) step(ctx context.Context, pipe redis.Pipeliner, name string, a Attempt) *redis.Cmd {
	return pipe.Eval(ctx, keyScript, []string{l.key("write", a.Key)}, name, a.ID, a.Print, a.Receipt, l.opts.Remember.Milliseconds())
}
