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
		if m.leases.has(op.ID) {
			m.answered.remove(place{op.ID, cmp.Or(op.Position, m.places.score(op.ID))})
		}
	case Look:
		return m.look(op)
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

func seated(position, until int64) Outcome {
	return Outcome{Code: Seated, Position: position, Until: until}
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

// seat admits a called visitor, if a seat is left once all before it have
// theirs. showRate is the share of the unanswered who are expected to come.
func (m *Memory) seat(p place, rank int64, showRate float64) (Outcome, bool) {
	awaitingAhead := float64(m.awaitingSeat.count(0, rank-1))
	if m.rules.Rate > 0 && m.Tokens < awaitingAhead+1 {
		return Outcome{}, false
	}
	if ahead := float64(m.unanswered(rank-1))*showRate + awaitingAhead; m.rules.Capacity > 0 && ahead+0.5 >= float64(m.rules.Capacity-m.Inside) {
		return Outcome{}, false
	}
	expiry := m.newExpiry()
	m.answered.add(rank, p)
	m.awaitingSeat.remove(p)
	m.lastClaim.remove(p)
	m.leases.add(expiry, p.id)
	m.Admitted++
	if m.rules.Rate > 0 {
		m.Tokens--
	}
	m.recount()
	return seated(p.position, expiry), true
}

// HasSeat reports whether a visitor who joined at the time now would be seated at
// once. That takes an empty line, and a seat and a share of the rate beyond those
// that are held for the called.
func (s *State) HasSeat(r Rules, now int64) bool {
	refill := r.Rate * float64(max(now-s.Now, 0)) / 1000
	return r.Joining && r.Calling && now >= r.OpensAt && !s.Recovering && !s.Gathering && s.Called == s.Joined &&
		(r.Capacity == 0 || s.Inside+s.AwaitingSeat+s.Reserved < r.Capacity) &&
		(r.Rate == 0 || s.Credit+refill >= 1 && min(s.Tokens+refill, max(r.Rate, 1)) >= float64(s.AwaitingSeat+1))
}

func (m *Memory) hasSeat() bool {
	m.Reserved = m.unanswered(m.Called)
	return m.HasSeat(m.rules, m.now)
}

func (m *Memory) join(op Op) Outcome {
	switch expiry, position := m.lease(op.ID), m.places.score(op.ID); {
	case expiry != 0:
		m.RepeatedAt = m.now
		return seated(position, expiry)
	case position != 0 && position != op.Position:
		return m.look(op)
	case m.Recovering:
		return Outcome{Code: Again}
	case !m.rules.Joining:
		return Outcome{Code: Closed}
	case m.Joined-m.Called >= m.rules.MaxWaiting:
		return Outcome{Code: Full}
	case op.WalkIn && !m.hasSeat():
		return Outcome{Code: NoSeat}
	}
	m.Joined++
	m.places.add(m.Joined, op.ID)
	if m.Called == m.Joined-1 {
		m.call()
	}
	// A newcomer walks in only if a whole seat is held for everyone before it.
	if m.Called == m.Joined {
		if outcome, ok := m.seat(place{op.ID, m.Joined}, m.Joined, 1); ok {
			return outcome
		}
	}
	return Outcome{Code: Placed, Position: m.Joined}
}

func (m *Memory) claim(op Op) Outcome {
	p := place{op.ID, op.Position}
	switch expiry := m.resumeLease(op.ID); {
	case op.Epoch != m.Epoch:
		return Outcome{Code: Lapsed}
	case expiry != 0:
		m.spend(op) // again, since an Unspend may have undone it
		m.RepeatedAt = m.now
		return seated(op.Position, expiry)
	case op.Rank > m.Called || m.Recovering:
		return Outcome{Code: Again}
	case !m.awaitingSeat.has(p) && (op.Rank <= m.Lapsed || m.answered.has(p)):
		return Outcome{Code: Lapsed}
	case !m.running():
		return Outcome{Code: Again}
	}
	if outcome, ok := m.seat(p, op.Rank, m.ShowRate); ok {
		return outcome
	}
	m.answered.add(op.Rank, p)
	m.awaitingSeat.add(op.Rank, p)
	m.lastClaim.add(m.Clock, p)
	m.recount()
	return Outcome{Code: AwaitingSeat, Position: op.Position}
}

// renew extends a lease. A token that is still good may have none, if the lease was lost
// or its renewal was held up. The session then gets one again, even if that takes the room
// over its capacity: the visitor is inside already, and the next seat that is freed makes up for it.
func (m *Memory) renew(op Op) Outcome {
	if op.Stamp < m.ResetAt {
		return Outcome{Code: Done}
	}
	m.spend(op)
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
	}
	m.leases.add(max(op.Until, m.leases.score(op.ID)), op.ID)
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
		m.answered.add(op.Rank, place{op.ID, op.Position})
	}
}

func (m *Memory) end(op Op) {
	if op.Stamp != 0 && op.Stamp < m.ResetAt {
		return // the visitor may be in the new line by now
	}
	m.spend(op)
	if op.Stamp != 0 {
		m.noteReturn(op)
	}
	// A fault may have left no record that the session's place is used. Its position stands in for its rank.
	if p := (place{op.ID, m.places.score(op.ID)}); m.leases.has(op.ID) && p.position > m.Lapsed && !m.answered.has(p) {
		m.answered.add(p.position, p)
	}
	if m.leases.has(op.ID) && op.Stamp != 0 && len(m.Stays) < maxStays {
		m.Stays += strconv.FormatInt(max(m.now-op.Stamp, 0), 10) + " "
	}
	m.leases.remove(op.ID)
	if op.Force {
		m.places.remove(op.ID)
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
	p := place{op.ID, m.places.score(op.ID)}
	switch expiry := m.lease(op.ID); {
	case expiry != 0:
		return seated(p.position, expiry)
	case p.position == 0:
		return Outcome{Code: Done}
	case m.awaitingSeat.has(p):
		return Outcome{Code: AwaitingSeat, Position: p.position}
	case m.answered.has(p):
		return Outcome{Code: Lapsed, Position: p.position}
	}
	return Outcome{Code: Known, Position: p.position}
}
