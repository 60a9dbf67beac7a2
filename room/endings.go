package room

import (
	"maps"
	"slices"
	"sync"

	"seawall/room/internal/ledger"
)

// sweepEndings is how often, in milliseconds, expired endings are dropped.
const sweepEndings = 30_000

// endings is this replica's copy of the sessions that were ended before their
// tokens expired. The zero value is empty.
type endings struct {
	mu    sync.RWMutex // guards the fields below
	byID  map[string]ledger.Ending
	swept int64
}

func (e *endings) add(next ledger.Ending) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.byID == nil {
		e.byID = map[string]ledger.Ending{}
	}
	old := e.byID[next.ID]
	next.Stamp, next.Until = max(next.Stamp, old.Stamp), max(next.Until, old.Until)
	e.byID[next.ID] = next
}

// at returns the time up to which all that was issued to a visitor is void, or -1.
func (e *endings) at(visitor string) int64 {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if ending, ok := e.byID[visitor]; ok {
		return ending.Stamp
	}
	return -1
}

func (e *endings) all() []ledger.Ending {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return slices.Collect(maps.Values(e.byID))
}

func (e *endings) sweep(now int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if now-e.swept >= sweepEndings {
		e.swept = now
		maps.DeleteFunc(e.byID, func(_ string, ending ledger.Ending) bool { return ending.Until <= now })
	}
}
