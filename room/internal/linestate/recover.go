package linestate

import (
	"math"
	"slices"
)

// After a loss, the store waits at least long enough for every running replica
// to report, and at most long enough for one that has to reconnect.
const minRecovery, maxRecovery = 1000, 5000

// load creates the line, or rebuilds it from what a replica saw before
// the process restarted. It returns what the replica saw, if that belongs to this line.
//
// Memory is lost whole or not at all, and only one process knows it. load.lua and
// recover.lua also repair a Redis that is damaged or has gone back in time, and settle
// which of several replicas knows the most.
func (m *Memory) load() *State {
	seen := m.batch.Seen
	switch {
	case m.Born == 0 && seen == nil:
		m.State = State{Born: m.now, Now: m.now, Recovery: Recovery{Generation: m.now}}
		m.empty(m.now)
	case m.Born == 0:
		m.State, m.visitors, m.reported = *seen, newVisitors(), map[string]bool{}
		m.Lanes, m.CodeLog = slices.Clone(seen.Lanes), 0
		m.Recovery = Recovery{
			Generation: max(m.now, seen.Generation+1), Recovering: true, Lost: true,
			PresumeUntil: m.now + m.rules.Session + 2000, BaseCapacity: m.rules.Capacity,
		}
	case seen != nil && seen.Born != m.Born:
		seen = nil
	}
	if seen != nil && seen.Generation != m.Generation {
		m.report(seen)
	}
	return seen
}

// report merges what one replica had seen before the loss. A replica has seen
// every number and token that it gave out, so all reports together miss none.
func (m *Memory) report(seen *State) {
	m.reported[m.batch.Replica] = true
	m.Reported = int64(len(m.reported))
	m.Expected = max(m.Expected, seen.Replicas)
	m.Rev, m.SeenAt = max(m.Rev, seen.Rev), max(m.SeenAt, seen.Now)
	if seen.Version > m.Version {
		m.Settings, m.Version = seen.Settings, seen.Version
	}
	if until := m.PresumeUntil; seen.Epoch > m.Epoch {
		m.empty(seen.Epoch)
		m.ResetAt, m.PresumeUntil = seen.ResetAt, until
	}
	if seen.Epoch < m.Epoch {
		return
	}

	m.LostSessions = max(m.LostSessions, seen.Inside)
	if !m.Recovering {
		return
	}
	m.Admitted, m.Completed = max(m.Admitted, seen.Admitted), max(m.Completed, seen.Completed)
	for number, theirs := range seen.AllLanes() {
		if number > len(m.Lanes) {
			m.Lanes = append(m.Lanes, newLane(number, theirs.Name))
		}
		m.LaneOf(theirs.Joined).merge(theirs)
	}
}

// SetAside takes one position for all whose positions may have been lost.
func (l *Lane) SetAside() {
	l.Joined++
	l.Uncounted++
}

func (l *Lane) merge(seen *Lane) {
	l.Joined, l.Called = max(l.Joined, seen.Joined), max(l.Called, seen.Called)
	l.Overdue, l.Lapsed = max(l.Overdue, seen.Overdue), max(l.Lapsed, seen.Lapsed)
	l.Entered, l.Uncounted = max(l.Entered, seen.Entered), max(l.Uncounted, seen.Uncounted)
	if seen.ShuffledAt > l.ShuffledAt {
		l.Gathering, l.From, l.To, l.Seed, l.ShuffledAt = seen.Gathering, seen.From, seen.To, seen.Seed, seen.ShuffledAt
		l.WakeBy = seen.WakeBy
	}
}

// finishRecovery lets joins and claims go on once the replicas have had time to report.
// A replica that never reported may have given out
// positions that nobody else saw, and one is set aside for all of those.
func (m *Memory) finishRecovery() {
	waited, missing := m.now-m.Generation, m.Reported < m.Expected
	if !m.Recovering || waited < minRecovery || missing && waited < maxRecovery {
		return
	}
	if rate := m.rules.Rate; missing && rate > 0 {
		unseen := math.Ceil(rate*float64(m.Generation-m.SeenAt)/1000 + m.burst())
		m.BaseCapacity = min(m.BaseCapacity, m.LostSessions+int64(unseen))
	}
	for _, l := range m.AllLanes() {
		if missing {
			l.SetAside()
		}
		l.LastLostPosition, l.Unmeasured = l.Joined, l.Called
	}
	m.Recovering = false
	m.Rev++
}

// leasesIncomplete reports whether valid tokens may exist whose leases were lost.
func (m *Memory) leasesIncomplete() bool {
	return m.now < m.PresumeUntil && (m.Lost || m.Recovering || m.Reported < m.Expected)
}

// presume returns the number of seats to keep for such tokens. A replica that
// never reported may have filled the room, as far as the rate let it.
func (m *Memory) presume() int64 {
	if !m.leasesIncomplete() {
		return 0
	}
	lost := m.LostSessions
	if m.Reported < m.Expected {
		lost = max(lost, m.BaseCapacity-m.BaseLeases)
	}
	return max(lost-m.Returned, 0)
}

// noteReturn reports whether a session is one of the lost, and is heard of for the first
// time. It then stops counting as lost. One that began in an emergency is among the
// lost only if the store had been told of it.
func (m *Memory) noteReturn(op Op) bool {
	if m.now >= m.PresumeUntil || op.Stamp >= m.Generation || m.returned[op.ID] {
		return false
	}
	if m.returned == nil {
		m.returned = map[string]bool{}
	}
	m.returned[op.ID] = true
	neverCounted := op.Emergency && (op.Force || op.Stamp >= m.SeenAt)
	if neverCounted || m.leases.has(op.ID) {
		return false
	}
	m.Returned++
	return true
}
