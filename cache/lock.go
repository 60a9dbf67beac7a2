package cache

import (
	"iter"
	"runtime"
	"sync"

	"seawall/internal/loop"
)

// Every hit takes the cache's one lock, perhaps on a thread of the proxy. So work that grows with
// the size of the cache is done in slices, between which others get the lock. What a request sets
// off, but need not wait for, moves to the background once it is more than a slice.

// A slicedMutex counts the work that has been done since it was last locked.
type slicedMutex struct {
	mu    sync.Mutex
	steps int
	wakes int // the waiters that have been signalled
}

func (m *slicedMutex) Lock() {
	m.mu.Lock()
	m.steps, m.wakes = 0, 0
}

func (m *slicedMutex) Unlock() { m.mu.Unlock() }

// spend counts steps, and reports whether the slice had room for them.
func (m *slicedMutex) spend(steps int) bool {
	m.steps += steps
	return m.steps <= loop.SliceSteps
}

// yield counts steps, and lets others have the lock if the slice is used up. So the caller
// must leave the cache in order, and expect it to change.
func (m *slicedMutex) yield(steps int) {
	if !m.spend(steps) {
		loop.Yield(m)
	}
}

// locked calls do under c.mu.
func (c *Cache) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

// background runs work that Close waits for. The caller holds c.mu.
func (c *Cache) background(work func()) {
	if c.closed.Err() == nil {
		c.work.Go(loop.Guard(c.log, work))
	}
}

// later calls do under c.mu, in the background. The caller holds c.mu.
func (c *Cache) later(do func()) {
	c.background(func() {
		runtime.Gosched() // Those who were waiting for the lock go first.
		c.locked(do)
	})
}

// forEach calls do under c.mu for each of n values: at once if they fit in a slice, and otherwise
// in the background. The caller holds c.mu, and keeps it throughout.
func forEach[V any](c *Cache, n int, values iter.Seq[V], do func(V)) {
	if n <= loop.SliceSteps {
		c.mu.spend(n)
		for v := range values {
			do(v)
		}
		return
	}
	c.later(func() {
		for v := range values {
			do(v)
			c.mu.yield(1)
		}
	})
}
