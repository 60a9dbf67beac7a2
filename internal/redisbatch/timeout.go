package redisbatch

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"seawall/internal/loop"
)

const (
	// maxSlice is the longest that a runTimer sleeps at once.
	maxSlice = 10 * time.Millisecond
	// PauseThreshold is how late a timer or a socket's deadline must be noticed to show that the process was not running.
	PauseThreshold = 5 * time.Millisecond
	// maxPauses bounds the pauses that one timeout leaves out, so that a process which is
	// always starved of CPU still gives up on a Redis that is down.
	maxPauses = 20
)

// A runTimer is a timer that counts only the time in which the process runs.
//
// CPU throttling can stop a process for longer than it waits for Redis. An ordinary timer
// would then fire before the reply, which has long been in the socket, could be read. This
// one sleeps in short slices, and does not count a slice that ends late.
type runTimer struct {
	expire func()

	mu      sync.Mutex // guards the fields below
	timer   *time.Timer
	budget  budget
	sleptAt time.Time
	stopped bool
}

// A budget is the running time that a runTimer has left.
type budget struct {
	left, slice time.Duration
	pauses      int
}

func newBudget(d time.Duration) budget { return budget{left: d, slice: min(d/4+1, maxSlice)} }

// next returns the length of the next slice.
func (b *budget) next() time.Duration { return min(b.left, b.slice) }

// spend ends a slice that took that long, and reports whether any time is left.
func (b *budget) spend(took time.Duration) bool {
	if took > b.next()+PauseThreshold && b.pauses < maxPauses {
		b.pauses++
	} else {
		b.left -= took
	}
	return b.left > 0
}

// afterRunning calls expire once the process has run for d, unless the timer is stopped.
func afterRunning(d time.Duration, log *slog.Logger, expire func()) *runTimer {
	t := &runTimer{expire: expire, budget: newBudget(d), sleptAt: time.Now()}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timer = time.AfterFunc(t.budget.next(), loop.Guard(log, t.wake))
	return t
}

func (t *runTimer) wake() {
	t.mu.Lock()
	expired := !t.stopped && !t.budget.spend(time.Since(t.sleptAt))
	if !t.stopped && !expired {
		t.sleptAt = time.Now()
		t.timer.Reset(t.budget.next())
	}
	t.mu.Unlock()
	if expired {
		t.expire()
	}
}

// stop does not wait for a call of expire that has begun.
func (t *runTimer) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopped = true
	t.timer.Stop()
}

// WithTimeout is context.WithTimeout for a call to Redis. It does not count a pause of the
// process, so the context may be done some time after its Deadline. The connections of
// package redisconn make the same allowance for the deadlines of their sockets.
func WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	deadline := time.Now().Add(d)
	if sooner, ok := parent.Deadline(); ok && sooner.Before(deadline) {
		deadline = sooner
	}
	ctx, cancel := context.WithCancelCause(parent)
	timer := afterRunning(d, slog.Default(), func() { cancel(context.DeadlineExceeded) })
	return &runContext{ctx, deadline}, func() {
		timer.stop()
		cancel(nil)
	}
}

type runContext struct {
	context.Context
	deadline time.Time
}

func (c *runContext) Deadline() (time.Time, bool) { return c.deadline, true }

func (c *runContext) Err() error { return context.Cause(c.Context) }
