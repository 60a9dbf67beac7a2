// Package ledger keeps receipts and idempotency keys in Redis. Writes go on
// without it, so no call waits long, and none is made while Redis is known to be
// down.
package ledger

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// retryEvery is how often one call tries a Redis that has failed.
const retryEvery = time.Second

var errDown = errors.New("no Redis answers")

// Options configure a Ledger.
type Options struct {
	Redis    redis.UniversalClient // may be nil
	Prefix   string
	Timeout  time.Duration
	Remember time.Duration
	Log      *slog.Logger
}

// A Ledger is safe for concurrent use.
type Ledger struct {
	opts    Options
	retryAt atomic.Pointer[time.Time] // nil while Redis answers
}

// New returns a Ledger.
func New(opts Options) *Ledger {
	// A limit gives up sooner than this. Here that would let a repeat through.
	opts.Timeout = max(opts.Timeout, 250*time.Millisecond)
	return &Ledger{opts: opts}
}

// Up reports whether there is a Redis, and it answered when last asked.
func (l *Ledger) Up() bool { return l.opts.Redis != nil && l.retryAt.Load() == nil }

func (l *Ledger) key(kind, name string) string {
	return l.opts.Prefix + ":v1:" + kind + ":" + name
}

// call takes no context from a client, whose hang-up would look like an outage.
func (l *Ledger) call(do func(context.Context, redis.UniversalClient) error) error {
	if l.opts.Redis == nil {
		return errDown
	}
	if at := l.retryAt.Load(); at != nil && (time.Now().Before(*at) || !l.retryAt.CompareAndSwap(at, new(time.Now().Add(retryEvery)))) {
		return errDown
	}
	ctx, cancel := context.WithTimeout(context.Background(), l.opts.Timeout)
	defer cancel()
	if err := do(ctx, l.opts.Redis); err != nil && !errors.Is(err, redis.Nil) {
		if l.retryAt.Swap(new(time.Now().Add(retryEvery))) == nil {
			l.opts.Log.Warn("Redis does not answer; writes go on without receipts or shared idempotency keys", "error", err)
		}
		return err
	}
	if l.retryAt.Load() != nil && l.retryAt.Swap(nil) != nil {
		l.opts.Log.Info("receipts and idempotency keys are in Redis again")
	}
	return nil
}
