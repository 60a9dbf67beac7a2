package linestate

import (
	"cmp"
	"slices"
	"strconv"
)

func (m *Memory) do(op Op) Outcome {
	switch op.Kind {
	case Join:
		return m.join(op)
	case Claim:
		return m.claim(op)
	case Renew:
		return m.renew(op)
	case End:
		m.end(op)
	case Publish:
		m.publishRevocation(Revocation{op.ID, op.Stamp, op.Until})
	case Unspend:
		if position := cmp.Or(op.Position, m.position(op.ID)); m.leases.has(op.ID) {
			m.sets(position).answered.remove(place{op.ID, position})
		}
	case GiveUp:
		if op.Epoch == m.Epoch {
			m.giveUp(op)
		}
	case Recount:
		if op.Epoch == m.Epoch {
			m.restorePlace(op)
		}
	case Relog:
		if op.Epoch == m.Epoch {
			m.appendToCodeLog([]byte(op.Text))
		}
	case Look:
		return m.look(op)
	case Tally:
		return m.tally()
	case Steer:
		if op.Stamp != m.Version {
			return Outcome{Code: Again}
		}
		m.Settings, m.Version = op.Text, max(m.now, m.Version+1)
	case Reset:
		m.empty(max(m.now, m.Epoch+1))
		m.ResetAt = m.Epoch
	}
	return Outcome{Code: Done}
}

func (m *Memory) seated(p place, until int64) Outcome {
	return Outcome{Code: Seated, Position: p.position, Until: until, Began: m.began[p.id]}
}

// lease returns the expiry of a lease for which a token can still be given, or 0.
func (m *Memory) lease(id string) int64 {
	if expiry := m.leases.score(id); expiry-LeaseMargin > m.now {
		return expiry
	}
	return 0
}

// resumeLease is lease for a visitor who asks for its seat. An outage may have swallowed the
// answer that admitted it, so a lease that has been kept through one begins again.
func (m *Memory) resumeLease(id string) int64 {
	if m.now < m.KeepUntil && m.leases.has(id) && m.lease(id) == 0 {
		m.leases.add(m.newExpiry(), id)
	}
	return m.lease(id)
}

func (m *Memory) newExpiry() int64 { return (m.now+m.rules.Session+999)/1000*1000 + LeaseMargin }

// renew extends a lease. A token that is still good may have none, if the lease was lost
// or its renewal was held up. The session then gets one again, even if that takes the room
// over its capacity: the visitor is inside already, and the next seat that is freed makes up for it.
func (m *Memory) renew(op Op) Outcome {
	if op.Stamp < m.ResetAt {
		return Outcome{Code: Done}
	}
	m.spend(op)
	m.logCode("", CodeSeated, op.Position)
	leased := m.leases.has(op.ID)
	if !leased && op.Until <= m.now {
		return Outcome{Code: Done}
	}
	if !leased && (op.Ended || m.hasEnded(op)) {
		m.publishRevocation(Revocation{op.ID, op.Stamp, op.Until}) // the renewed token may outlast the first one
		return Outcome{Code: Done}
	}
	if returned := m.noteReturn(op); !leased && !returned {
		m.Admitted++
		if op.Emergency && op.Force {
			m.countEmergencyEntry(op)
		}
	}
	if !leased {
		m.count(op)
	}
	m.leases.add(max(op.Until, m.leases.score(op.ID)), op.ID)
	m.began[op.ID] = cmp.Or(m.began[op.ID], op.Stamp)
	m.recount()
	return Outcome{Code: Done}
}

// hasEnded reports whether a session was ended by a revocation that the batch's replica has yet to hear of.
func (m *Memory) hasEnded(op Op) bool {
	return slices.ContainsFunc(m.unheardRevocations(), func(r scored[Revocation]) bool {
		return r.member.ID == op.ID && op.Stamp <= r.member.Stamp
	})
}

func (m *Memory) unheardRevocations() []scored[Revocation] {
	return m.feed.order[len(m.feed.upTo(m.cursor)):]
}

// spend marks an operation's ticket as used, if it names one.
func (m *Memory) spend(op Op) {
	if op.Rank != 0 {
		m.sets(op.Rank).answered.add(op.Rank, place{op.ID, op.Position})
	}
}

func (m *Memory) end(op Op) {
	if op.Stamp != 0 && op.Stamp < m.ResetAt {
		return // the visitor may be in the new line by now
	}
	m.spend(op)
	m.logCode("", CodeSeated, op.Position)
	if returned := op.Stamp != 0 && m.noteReturn(op); op.Finished && (returned || m.leases.has(op.ID)) {
		m.Completed++
	}
	// A fault may have left no record that the session's place is used. Its position stands in for its rank.
	p := place{op.ID, m.position(op.ID)}
	if answered := &m.sets(p.position).answered; m.leases.has(op.ID) && p.position > m.LaneOf(p.position).Lapsed && !answered.has(p) {
		answered.add(p.position, p)
	}
	if m.leases.has(op.ID) && op.Stamp != 0 && len(m.Stays) < maxStays {
		m.Stays += strconv.FormatInt(max(m.now-op.Stamp, 0), 10) + " "
	}
	m.leases.remove(op.ID)
	delete(m.began, op.ID)
	if op.Force {
		m.dropPlace(op.ID)
	}
	m.recount()

	// Until now, other replicas may have given and renewed tokens for the seat. But if the news
	// was held up, an account may also have a new ticket or session, which should be spared.
	ended := m.now
	if op.At != 0 {
		ended = max(op.At, m.RepeatedAt)
	}
	m.publishRevocation(Revocation{op.ID, max(op.Stamp, ended), max(op.Until, m.newExpiry())})
}

// publishRevocation adds a revocation to the feed that every replica reads, unless it is there.
func (m *Memory) publishRevocation(e Revocation) {
	if !m.feedExpiry.has(e) {
		m.Feed++
		m.feed.add(m.Feed, e)
		m.feedExpiry.add(e.Until, e)
	}
}

func (m *Memory) look(op Op) Outcome {
	p := place{op.ID, m.position(op.ID)}
	switch expiry, sets := m.lease(op.ID), m.sets(p.position); {
	case expiry != 0:
		return m.seated(p, expiry)
	case p.position == 0:
		return Outcome{Code: Done}
	case sets.awaitingSeat.has(p):
		return Outcome{Code: AwaitingSeat, Position: p.position}
	case sets.answered.has(p), sets.givenUp.has(p):
		return Outcome{Code: Lapsed, Position: p.position}
	}
	return Outcome{Code: Known, Position: p.position}
}
