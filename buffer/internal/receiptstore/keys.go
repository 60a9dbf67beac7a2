package receiptstore

import (
	"context"
	_ "embed"
	"time"

	"github.com/redis/go-redis/v9"
)

//go:embed key.lua
var keySource string

var keyScript = redis.NewScript(keySource)

// An Attempt is one request to store the write of an idempotency key.
type Attempt struct {
	ID          string
	Key         string
	Fingerprint string // the hash of what the request means
	Receipt     string
	// Life is how long the key is remembered.
	Life time.Duration
	// FirstRelease, if set, is what the first release would have stored for the request.
	FirstRelease *OldKey
}

// An OldKey is a key as the first release stored it: scoped to the visitor or else the
// address, and with a hash of the request's exact bytes.
type OldKey struct {
	Key string
	// Fingerprint is called only if the key is there.
	Fingerprint func() string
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
	var old *redis.SliceCmd
	err := s.do(func(ctx context.Context, pipe redis.Pipeliner) {
		step = s.step(ctx, pipe, "begin", a)
		if a.FirstRelease != nil {
			old = pipe.HMGet(ctx, s.key("write", a.FirstRelease.Key), "print", "receipt", "stored")
		}
	})
	if err != nil {
		return "", "", err
	}
	reply, err := step.StringSlice()
	if err != nil {
		return "", "", err
	}
	if KeyStatus(reply[0]) == Fresh && old != nil && old.Val()[0] != nil && old.Val()[0] == a.FirstRelease.Fingerprint() {
		a.Receipt, _ = old.Val()[1].(string)
		return s.migrate(a, old.Val()[2] != nil)
	}
	return KeyStatus(reply[0]), reply[1], nil
}

// migrate gives a key that has just been begun the receipt and the status that it had in the first release.
func (s *Store) migrate(a Attempt, stored bool) (KeyStatus, string, error) {
	status, step := Open, "begin"
	if stored {
		status, step = Stored, "confirm"
	}
	return status, a.Receipt, s.do(func(ctx context.Context, pipe redis.Pipeliner) {
		s.step(ctx, pipe, "withdraw", a)
		s.step(ctx, pipe, step, a)
	})
}

// Confirm notes that an attempt has stored its write, and opens its receipt.
func (s *Store) Confirm(a Attempt, at Place) {
	// If this fails, a repeat on another replica is stored again, and the drain drops it.
	_ = s.do(func(ctx context.Context, pipe redis.Pipeliner) {
		s.step(ctx, pipe, "confirm", a)
		s.queue(ctx, pipe, a.Receipt, at)
	})
}

// Withdraw notes that an attempt has certainly stored nothing.
func (s *Store) Withdraw(a Attempt) {
	// If this fails, the key stays open.
	_ = s.do(func(ctx context.Context, pipe redis.Pipeliner) { s.step(ctx, pipe, "withdraw", a) })
}

// Forget frees a key for a new write, if it still has the attempt's receipt.
func (s *Store) Forget(a Attempt) {
	// If this fails, so does the Begin that follows, and the replica goes by its own memory.
	_ = s.do(func(ctx context.Context, pipe redis.Pipeliner) { s.step(ctx, pipe, "forget", a) })
}

func (s *Store) step(ctx context.Context, pipe redis.Pipeliner, name string, a Attempt) *redis.Cmd {
	return s.run(ctx, pipe, keyScript, s.key("key", a.Key), name, a.ID, a.Fingerprint, a.Receipt, a.Life.Milliseconds())
}
