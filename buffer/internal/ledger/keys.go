package ledger

import (
	"context"
	_ "embed"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed key.lua
	keySource string
	keyScript = redis.NewScript(keySource)
)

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
	reply, err := l.run("begin", a)
	if err != nil {
		return "", "", err
	}
	return Standing(reply[0]), reply[1], nil
}

// Confirm notes that an attempt has stored its write.
func (l *Ledger) Confirm(a Attempt) {
	_, _ = l.run("confirm", a) // without it, a repeat is stored too
}

// Withdraw notes that an attempt has surely stored nothing.
func (l *Ledger) Withdraw(a Attempt) {
	_, _ = l.run("withdraw", a) // without it, the key stays doubtful
}

func (l *Ledger) run(step string, a Attempt) (reply []string, err error) {
	err = l.call(func(ctx context.Context, r redis.UniversalClient) (err error) {
		reply, err = keyScript.Run(ctx, r, []string{l.key("write", a.Key)}, step, a.ID, a.Print, a.Receipt, l.opts.Remember.Milliseconds()).StringSlice()
		return err
	})
	return reply, err
}
