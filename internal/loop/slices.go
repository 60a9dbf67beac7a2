package loop

import (
	"iter"
	"runtime"
	"sync"
)

// SliceSteps is how many small steps, such as the removal of one entry, long work may take
// before it lets go of a lock that requests need. That many take well under a millisecond.
const SliceSteps = 128

// Yield lets those who wait for a lock have it, and then takes it again. Unlocking alone would
// not do, since Go lets a running goroutine take a lock ahead of one that has to be woken.
func Yield(lock sync.Locker) {
	lock.Unlock()
	runtime.Gosched()
	lock.Lock()
}

// InSlices ranges over a map whose lock the caller holds, and yields the lock after every
// SliceSteps entries. As in any range, an entry that is added meanwhile may be left out.
func InSlices[K comparable, V any](lock sync.Locker, m map[K]V) iter.Seq2[K, V] {
	return func(visit func(K, V) bool) {
		steps := 0
		for k, v := range m {
			if !visit(k, v) {
				return
			}
			if steps++; steps%SliceSteps == 0 {
				Yield(lock)
			}
		}
	}
}
