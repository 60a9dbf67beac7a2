package room

import (
	"sync"
	"time"

	"seawall/internal/loop"
	"seawall/room/internal/linestate"
)

const (
	// sweepEvery is how often, in milliseconds, expired revocations are dropped.
	sweepEvery = 30_000
	// revocationMargin covers renewals by replicas that have yet to hear of an end.
	revocationMargin = 5 * time.Second
)

// revocationEnd returns when the revocation of tokens with this expiry, in seconds, may be forgotten.
func revocationEnd(expiry int64) int64 {
	return expiry*1000 + (leeway + revocationMargin).Milliseconds()
}

// revocations is this replica's copy of the sessions that were ended before their
// tokens expired. The zero value is empty.
type revocations struct {
	mu    sync.RWMutex // guards the fields below
	byID  map[string]linestate.Revocation
	swept int64
}

func (e *revocations) add(next linestate.Revocation) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.byID == nil {
		e.byID = map[string]linestate.Revocation{}
	}
	old := e.byID[next.ID]
	next.Stamp, next.Until = max(next.Stamp, old.Stamp), max(next.Until, old.Until)
	e.byID[next.ID] = next
}

// at returns the time up to which all that was issued to a visitor is void, or -1.
func (e *revocations) at(visitor string) int64 {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if revocation, ok := e.byID[visitor]; ok {
		return revocation.Stamp
	}
	return -1
}

// voids reports whether a token has been revoked. One that does not say when it was issued
// counts as older than its visitor's revocation unless it outlives that.
func (e *revocations) voids(a Admission) bool {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if _, ended := e.byID[a.digest]; ended {
		return true
	}
	revocation, ok := e.byID[a.Visitor]
	if a.began == 0 {
		return ok && revocationEnd(a.expiry) <= revocation.Until
	}
	return ok && a.began <= revocation.Stamp
}

// all returns every revocation that was there when it was called.
func (e *revocations) all() []linestate.Revocation {
	e.mu.RLock()
	size := len(e.byID)
	e.mu.RUnlock()
	all := make([]linestate.Revocation, 0, size+size/8) // so that it seldom grows under the lock

	e.mu.RLock()
	defer e.mu.RUnlock()
	for _, revocation := range loop.InSlices(e.mu.RLocker(), e.byID) {
		all = append(all, revocation)
	}
	return all
}

func (e *revocations) sweep(now int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if now-e.swept < sweepEvery {
		return
	}
	e.swept = now
	for id, revocation := range loop.InSlices(&e.mu, e.byID) {
		if revocation.Until <= now {
			delete(e.byID, id)
		}
	}
}
