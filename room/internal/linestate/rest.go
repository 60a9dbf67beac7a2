package linestate

// isIdle reports whether nothing would happen to the line if time passed, and no batch came.
func (m *Memory) isIdle() bool {
	for _, l := range m.AllLanes() {
		if m.running(l) && !m.isSettled(l) {
			return false
		}
	}
	return m.Inside+m.AwaitingSeat == 0 && !m.Recovering
}

// isSettled reports whether all who have joined a lane have answered their call, or are too late for it.
func (m *Memory) isSettled(l *Lane) bool { return m.unspent(l) == 0 }

// unspent returns the number of a lane's ranks that have neither lapsed nor been answered for.
func (m *Memory) unspent(l *Lane) int64 {
	return max(l.Joined-l.Lapsed-m.sets(l.Joined).answered.count(l.Lapsed, l.Joined), 0)
}

// rest lets the batch's replica rest if it may, and notes whether those that were resting must be woken.
func (m *Memory) rest(result *Result, changed bool) {
	idle := (m.Resting || m.batch.MayRest) && m.isIdle()
	result.Woke = m.Resting && (changed || !idle)
	result.Rests = idle && m.batch.MayRest
	m.Resting = result.Rests || m.Resting && !result.Woke
	if result.Rests {
		m.replicas.remove(m.batch.Replica)
	}
}
