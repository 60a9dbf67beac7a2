package receiptstore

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
	ID          string
	Key         string
	Fingerprint string // the hash of the request's method, host, target and body
	Receipt     string
}

// A KeyStatus says what earlier attempts have done with a key.
type KeyStatus string

// The statuses, as key.lua returns them.
const (
	Fresh  KeyStatus = "fresh"    // no attempt can have stored anything
	Open   KeyStatus = "doubtful" // one is under way, or its outcome is unknown
	Stored KeyStatus = "stored"
	Taken  KeyStatus = "taken" // the key belongs to a different request
)

// Begin records an attempt, and returns the key's status and its receipt.
func (s *Store) Begin(a Attempt) (KeyStatus, string, error) {
	var step *redis.Cmd
	if err := s.do(func(ctx context.Context, pipe redis.Pipeliner) { step = s.step(ctx, pipe, "begin", a) }); err != nil {
		return "", "", err
	}
	reply, err := step.StringSlice()
	if err != nil {
		return "", "", err
	}
	return KeyStatus(reply[0]), reply[1], nil
}

// Confirm notes that an attempt has stored its write, and opens its receipt.
func (s *Store) Confirm(a Attempt, at Place) {
	// If this fails, a repeat on another replica is stored again.
	_ = s.do(func(ctx context.Context, pipe redis.Pipeliner) {
		s.step(ctx, pipe, "confirm", a)
		s.queue(ctx, pipe, a.Receipt, at)
	})
}

// Withdraw notes that an attempt has certainly stored nothing.
func (s *Store) Withdraw(a Attempt) {
	// If this fails, the key stays in doubt.
	_ = s.do(func(ctx context.Context, pipe redis.Pipeliner) { s.step(ctx, pipe, "withdraw", a) })
}

func (s *Store) step(ctx context.Context, pipe redis.Pipeliner, name string, a Attempt) *redis.Cmd {
	return pipe.Eval(ctx, keyScript, []string{s.key("write", a.Key)}, name, a.ID, a.Fingerprint, a.Receipt, s.opts.Remember.Milliseconds())
}
