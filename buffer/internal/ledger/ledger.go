// Package ledger keeps receipts and idempotency keys in Redis. Writes go on
// without it, so no call waits long, and none is made while Redis is known to be
// down.
package ledger

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// retryEvery is how often one call tries a Redis that has failed.
	retryEvery   = time.Second
	largestBatch = 256
)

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
	opts Options

	mu       sync.Mutex // guards the fields below
	waiting  []call
	sending  bool
	down     bool
	failedAt time.Time
}

// New returns a Ledger.
func New(opts Options) *Ledger {
	// A limit gives up sooner than this. Here that would let a repeat through.
	opts.Timeout = max(opts.Timeout, 250*time.Millisecond)
	return &Ledger{opts: opts}
}

// Up reports whether there is a Redis, and it answered when last asked.
func (l *Ledger) Up() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.opts.Redis != nil && !l.down
}

func (l *Ledger) key(kind, name string) string {
	return l.opts.Prefix + ":v1:" + kind + ":" + name
}

// A call is some commands that wait for the next round trip.
type call struct {
	add  func(context.Context, redis.Pipeliner)
	done chan error
}

// call sends the commands that add makes, with those of all who wait meanwhile. It
// takes no context from a client, whose hang-up would look like an outage.
func (l *Ledger) call(add func(context.Context, redis.Pipeliner)) error {
	if l.opts.Redis == nil {
		return errDown
	}
	c := call{add, make(chan error, 1)}
	l.mu.Lock()
	if l.down && (l.sending || time.Since(l.failedAt) < retryEvery) {
		l.mu.Unlock()
		return errDown
	}
	if l.waiting = append(l.waiting, c); !l.sending {
		l.sending = true
		go l.sendAll()
	}
	l.mu.Unlock()
	return <-c.done
}

func (l *Ledger) sendAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.waiting) > 0 {
		batch := l.waiting[:min(len(l.waiting), largestBatch)]
		l.waiting = l.waiting[len(batch):]
		l.mu.Unlock()
		err := l.send(batch)
		l.mu.Lock()

		switch {
		case err != nil && !l.down:
			l.opts.Log.Warn("Redis does not answer; writes go on without receipts or shared idempotency keys", "error", err)
		case err == nil && l.down:
			l.opts.Log.Info("receipts and idempotency keys are in Redis again")
		}
		if l.down = err != nil; l.down {
			l.failedAt, batch, l.waiting = time.Now(), slices.Concat(batch, l.waiting), nil
		}
		for _, c := range batch {
			c.done <- err
		}
	}
	l.waiting, l.sending = nil, false
}

func (l *Ledger) send(batch []call) error {
	ctx, cancel := context.WithTimeout(context.Background(), l.opts.Timeout)
	defer cancel()
	pipe := l.opts.Redis.Pipeline()
	for _, c := range batch {
		c.add(ctx, pipe)
	}
	commands, err := pipe.Exec(ctx)
	// A key that is absent is no failure, but may hide one that comes after it.
	for i := 0; i < len(commands) && errors.Is(err, redis.Nil); i++ {
		err = cmp.Or(commands[i].Err(), err)
	}
	if errors.Is(err, redis.Nil) {
		return nil
	}
	return err
}
