package redisbatch

import "sync/atomic"

// A Breaker remembers that Redis is down, so that no request waits for it, and so that
// an outage is reported once. It starts with Redis up.
type Breaker struct {
	// OnDown and OnUp are called when an outage begins and when it ends. Both are
	// required, and neither may use the Queue.
	OnDown func(cause error)
	OnUp   func()

	state atomic.Int32
	cause atomic.Pointer[error]
}

// The states of a Breaker.
//
//	up      to down     by Trip, or Queue.Fail
//	down    to up       by Reset
//	either  to stopped  by Queue.Close, for good
const (
	up int32 = iota
	down
	stopped
)

// Down reports whether the breaker is open, so that requests fail at once.
func (b *Breaker) Down() bool { return b.state.Load() != up }

// Cause returns the error of the latest failure, or nil if there has been none.
func (b *Breaker) Cause() error {
	if cause := b.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Reset closes the breaker, if it is open.
func (b *Breaker) Reset() {
	if b.state.CompareAndSwap(down, up) {
		b.OnUp()
	}
}

// Trip opens the breaker, if it is closed. The owner of a Queue calls Queue.Fail instead.
func (b *Breaker) Trip(cause error) {
	b.cause.Store(&cause)
	if b.state.CompareAndSwap(up, down) {
		b.OnDown(cause)
	}
}
