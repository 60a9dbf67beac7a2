package linestate

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// alive is how recently a replica must have sent a batch to count as running.
	alive = 3000
	// unbounded stands for no bound, and is exact in Lua.
	unbounded = 1e12
	// maxStays is the length in bytes from which State.Stays takes no more.
	maxStays = 1000
)

// Memory is a Store for one process. The zero value is ready to use.
type Memory struct {
	mu sync.Mutex // guards all else
	State
	visitors
	feed, feedExpiry sortedSet[Revocation] // by number, and by expiry
	replicas         sortedSet[string]     // by when each was last heard
	reported         map[string]bool

	// The batch that is being applied.
	batch  *Batch
	rules  Rules
	now    int64
	cursor int64 // the batch's, or 0 if that belongs to another generation
}

// visitors holds the sets that last for one epoch.
type visitors struct {
	laneSets  []*laneSets         // by the lane's number
	leases    sortedSet[string]   // by expiry
	began     map[string]int64    // when the session of each lease began
	addresses map[string][]string // the visitors who joined from each
	codeLog   []byte
	returned  map[string]bool
	// waits and waitsSince are as in Counts.
	waits      map[string]int64
	waitsSince int64
}

func newVisitors() visitors {
	return visitors{began: map[string]int64{}, addresses: map[string][]string{}, waits: map[string]int64{}}
}

// A place tells apart the turns of an account that queues more than once.
type place struct {
	id       string
	position int64
}

// Apply implements Store.
func (m *Memory) Apply(_ context.Context, b *Batch) (*Result, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.batch, m.rules, m.now = b, b.Rules, cmp.Or(b.Now, time.Now().UnixMilli())

	seen := m.load()
	m.replicas.add(m.now, b.Replica)
	if b.Leaving {
		m.replicas.remove(b.Replica)
	}
	m.replicas.trim(m.now - alive)
	m.Replicas = m.replicas.len()
	// The feed is numbered afresh after a loss.
	m.cursor = b.Cursor
	if seen == nil || seen.Generation != m.Generation {
		m.cursor = 0
	}

	result := &Result{Stale: m.rules.Version != m.Version}
	if !result.Stale {
		rev := m.Rev
		m.keepPace(seen)
		m.tick()
		for _, op := range b.Ops {
			result.Outcomes = append(result.Outcomes, m.do(op))
		}
		if slices.ContainsFunc(b.Ops, func(op Op) bool { return !op.Kind.OnlyReads() }) {
			m.Rev++
		}
		// The batch's rules are out of date if this batch steered.
		if m.rules.Version == m.Version {
			m.call()
		}
		m.rest(result, m.Rev != rev)
	}
	m.Reserved = m.reserved(nil)
	result.State = m.State
	result.State.Lanes = slices.Clone(m.Lanes)
	result.Codes, result.CodesFrom = m.unheardCodes(seen)

	page := m.unheardRevocations()
	result.Cursor = m.Feed
	if len(page) > pageSize {
		page = page[:pageSize]
		result.Cursor = page[pageSize-1].score
	}
	for _, revocation := range page {
		result.Revocations = append(result.Revocations, revocation.member)
	}
	return result, nil
}

// keepPace stores the batch's Pace, if it follows from the one that is stored.
func (m *Memory) keepPace(seen *State) {
	if m.batch.Pace != "" && seen != nil && seen.Pace == m.Pace {
		m.Pace, m.Stays = m.batch.Pace, m.Stays[min(len(seen.Stays), len(m.Stays)):]
	}
}

// empty starts an epoch with nobody in the line or the room.
func (m *Memory) empty(epoch int64) {
	m.visitors = newVisitors()
	m.Epoch, m.Lane, m.Lanes, m.CodeLog, m.Completed = epoch, Lane{}, nil, 0, 0
	m.ShowRate, m.Credit, m.Tokens = 1, unbounded, unbounded
	m.Inside, m.Presumed, m.AwaitingSeat = 0, 0, 0
	m.LostSessions, m.Returned, m.PresumeUntil = 0, 0, 0
}
