// Package receiptstore keeps receipts and idempotency keys in Redis. Writes go on
// without it, so no call waits long, and while Redis is down only one call a second tries it.
package receiptstore

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"seawall/internal/loop"
	"seawall/internal/redisbatch"
)

const (
	// retryAfter is how long after a failure one call tries Redis again.
	retryAfter = time.Second
	maxBatch   = 256
	// minTimeout is longer than a limit's timeout, since giving up here lets a repeat through.
	minTimeout = 250 * time.Millisecond
)

// Options configure a Store.
type Options struct {
	Redis    redis.UniversalClient // may be nil
	Prefix   string
	Timeout  time.Duration
	Remember time.Duration
	Log      *slog.Logger
}

// A Store is safe for concurrent use.
type Store struct {
	opts    Options
	breaker redisbatch.Breaker
	calls   *redisbatch.Queue[call]

	// sendSource says that Redis has lacked a script. Only the worker uses it.
	sendSource bool

	stop    context.CancelFunc
	stopped sync.WaitGroup
}

// A call adds one caller's commands to the next round trip.
type call func(context.Context, redis.Pipeliner)

// New returns a Store, which must be closed.
func New(opts Options) *Store {
	opts.Timeout = max(opts.Timeout, minTimeout)
	s := &Store{opts: opts}
	s.breaker.OnDown = func(cause error) {
		opts.Log.Warn("Redis does not answer; writes go on without receipts or shared idempotency keys", "error", cause)
	}
	s.breaker.OnUp = func() { opts.Log.Info("receipts and idempotency keys are in Redis again") }
	worker := redisbatch.NewWorker()
	s.calls = redisbatch.NewQueue[call](redisbatch.Options{
		Breaker: &s.breaker, Log: opts.Log, Wake: worker.Wake, MaxBatch: maxBatch, RetryAfter: retryAfter,
	})

	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	if opts.Redis != nil {
		s.stopped.Go(loop.Guard(opts.Log, func() { worker.Run(ctx, redisbatch.Jobs{Flush: s.flush, Fail: s.calls.Fail, Log: opts.Log}) }))
	}
	return s
}

// Close makes every later call fail, as if Redis were down.
func (s *Store) Close() {
	s.stop()
	s.stopped.Wait()
	s.calls.Close()
}

// Up reports whether there is a Redis, and it answered when last asked.
func (s *Store) Up() bool { return s.opts.Redis != nil && !s.breaker.Down() }

// Ping asks whether Redis answers now.
func (s *Store) Ping() error {
	return s.do(func(ctx context.Context, pipe redis.Pipeliner) { pipe.Ping(ctx) })
}

func (s *Store) key(kind, name string) string {
	return s.opts.Prefix + ":v1:" + kind + ":" + name
}

// do sends a call's commands in the next batch, and waits for their replies. It takes
// no context, since the caller reads the replies and so must not return before them.
func (s *Store) do(c call) error {
	if s.opts.Redis == nil {
		return redisbatch.ErrDown
	}
	_, err := s.calls.Do(context.Background(), c)
	return err
}

// flush sends the oldest batch.
func (s *Store) flush() (more bool) {
	batch := s.calls.Next()
	if batch == nil {
		return false
	}
	err := s.send(batch.Items)
	if redis.HasErrorPrefix(err, "NOSCRIPT") { // Every call is safe to repeat.
		s.sendSource = true
		err = s.send(batch.Items)
		s.sendSource = false
	}
	if err != nil {
		s.calls.Fail(err)
		return false
	}
	s.breaker.Reset()
	return s.calls.Finish(batch)
}

// run adds a script's run to the next round trip.
func (s *Store) run(ctx context.Context, pipe redis.Pipeliner, script *redis.Script, key string, args ...any) *redis.Cmd {
	if s.sendSource {
		return script.Eval(ctx, pipe, []string{key}, args...)
	}
	return script.EvalSha(ctx, pipe, []string{key}, args...)
}

func (s *Store) send(calls []call) error {
	ctx, cancel := redisbatch.WithTimeout(context.Background(), s.opts.Timeout)
	defer cancel()
	pipe := s.opts.Redis.Pipeline()
	for _, add := range calls {
		add(ctx, pipe)
	}
	commands, err := pipe.Exec(ctx)
	if !errors.Is(err, redis.Nil) {
		return err
	}
	// Exec gives only the first error. An absent key is no failure, but a later error is.
	for _, c := range commands {
		if err := c.Err(); err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
	}
	return nil
}
