package linestate

import "cmp"

// seat admits a called visitor, if a seat is left once all before it in its lane have theirs.
// showRate is the share of the unanswered who are expected to come. elsewhere is the number of
// seats to leave for other lanes.
func (m *Memory) seat(l *Lane, op Op, p place, rank int64, showRate float64, elsewhere int64) (Outcome, bool) {
	sets := m.sets(rank)
	awaitingAhead := float64(sets.awaitingSeat.count(0, rank-1))
	if m.rules.Rate > 0 && m.Tokens < awaitingAhead+1 {
		return Outcome{}, false
	}
	ahead := float64(m.unanswered(l, rank-1))*showRate + awaitingAhead
	if m.rules.Capacity > 0 && ahead+0.5 >= float64(m.rules.Capacity-m.Inside-elsewhere) {
		return Outcome{}, false
	}
	expiry := m.newExpiry()
	sets.answered.add(rank, p)
	sets.awaitingSeat.remove(p)
	sets.lastClaim.remove(p)
	m.leases.add(expiry, p.id)
	m.began[p.id] = m.now
	m.Admitted++
	m.countEntry(l, op)
	if m.rules.Rate > 0 {
		m.Tokens--
	}
	m.recount()
	return m.seated(p, expiry), true
}

// HasSeat reports whether a visitor who joined a lane at the time now would be seated at
// once. That takes an empty lane, and a seat and a share of the rate beyond those
// that are held for the called.
func (s *State) HasSeat(l *Lane, r *Rules, now int64) bool {
	refill := r.Rate * float64(max(now-s.Now, 0)) / 1000
	return r.Joining && r.Calling && now >= r.Opening(l.Name) && !s.Recovering && !l.Gathering && l.Waiting() == 0 &&
		(r.Capacity == 0 || s.Inside+s.AwaitingSeat+s.Reserved < r.Capacity) &&
		(r.Rate == 0 || s.Credit+refill >= 1 && min(s.Tokens+refill, max(r.Rate, 1)) >= float64(s.AwaitingSeat+1))
}

func (m *Memory) hasSeat(l *Lane) bool {
	m.Reserved = m.reserved(nil)
	return m.HasSeat(l, &m.rules, m.now)
}

func (m *Memory) join(op Op) Outcome {
	l := m.LaneNamed(op.Lane)
	switch expiry, position := m.lease(op.ID), m.position(op.ID); {
	case expiry != 0:
		m.RepeatedAt = m.now
		return m.seated(place{op.ID, position}, expiry)
	case position != 0 && position != op.Position:
		return m.look(op)
	case m.Recovering, l == nil:
		return Outcome{Code: Again}
	case !m.rules.Joining:
		return Outcome{Code: Closed}
	case l.Waiting() >= m.rules.MaxWaiting:
		return Outcome{Code: Full}
	case op.WalkIn && !m.hasSeat(l):
		return Outcome{Code: NoSeat}
	case op.Code != "" && m.mayBeTaken(op):
		return Outcome{Code: Unheard}
	}
	if op.Lane != "" {
		if old, unused := m.LaneOf(op.Position), m.giveUp(op); unused && old != nil && op.Rank > old.Lapsed {
			old.Uncounted++
		}
		m.uncount(op)
	} else if crowded, doubtful := m.isCrowded(op); crowded {
		return Outcome{Code: Crowded, Text: doubtful}
	} else {
		m.count(op)
	}
	return m.addPlace(l, op)
}

func (m *Memory) addPlace(l *Lane, op Op) Outcome {
	l.Joined++
	sets := m.sets(l.Joined)
	m.dropPlace(op.ID)
	sets.places.add(l.Joined, op.ID)
	if op.Code != "" {
		m.logCode(op.Code, CodePlaced, l.Joined)
	}
	if l.Waiting() == 1 {
		m.call()
	}
	// A newcomer walks in only if a whole seat is held for everyone before it, in every lane.
	if l.Waiting() == 0 {
		elsewhere := m.reserved(l) + m.AwaitingSeat - sets.awaitingSeat.len()
		if outcome, ok := m.seat(l, op, place{op.ID, l.Joined}, l.Joined, 1, elsewhere); ok {
			m.logCode("", CodeSeated, l.Joined)
			return outcome
		}
	}
	return Outcome{Code: Placed, Position: l.Joined}
}

// claim leaves no seat for the called of other lanes. The shares are kept by how many of each lane are
// called, and two lanes that each left a seat for the other would both wait for ever.
func (m *Memory) claim(op Op) Outcome {
	p, l, sets := place{op.ID, op.Position}, m.LaneOf(op.Rank), m.sets(op.Rank)
	switch expiry := m.resumeLease(op.ID); {
	case op.Epoch != m.Epoch:
		return Outcome{Code: Lapsed}
	case expiry != 0:
		m.spend(op) // again, since an Unspend may have undone it
		m.RepeatedAt = m.now
		return m.seated(p, expiry)
	case l == nil || op.Rank > l.Called || m.Recovering:
		return Outcome{Code: Again}
	case !sets.awaitingSeat.has(p) && (op.Rank <= l.Lapsed || sets.answered.has(p) || sets.givenUp.has(p)):
		return Outcome{Code: Lapsed}
	case !m.running(l):
		return Outcome{Code: Again}
	}
	if op.Rank <= l.Overdue && !sets.awaitingSeat.has(p) {
		m.correctPass(l, -1)
	}
	if outcome, ok := m.seat(l, op, p, op.Rank, m.ShowRate, 0); ok {
		if !op.Lost {
			m.logCode("", CodeSeated, op.Position)
		}
		return outcome
	}
	sets.answered.add(op.Rank, p)
	sets.awaitingSeat.add(op.Rank, p)
	sets.lastClaim.add(l.Clock, p)
	m.recount()
	return Outcome{Code: AwaitingSeat, Position: op.Position}
}

// giveUp marks a place as one that can no longer be claimed. The mark lasts as long as the place would have.
// It reports whether the place had yet to be used.
func (m *Memory) giveUp(op Op) (unused bool) {
	p, sets := place{op.ID, op.Position}, m.sets(op.Position)
	if p.position == 0 || sets.givenUp.has(p) {
		return false
	}
	unused = m.countLeaver(p, op.Rank)
	sets.givenUp.add(p.position, p)
	sets.awaitingSeat.remove(p)
	sets.lastClaim.remove(p)
	m.logCode("", CodeGivenUp, p.position)
	m.recount()
	return unused
}

// restorePlace records a place that was lost, so that it counts for its address.
func (m *Memory) restorePlace(op Op) {
	position := cmp.Or(m.position(op.ID), op.Position)
	m.sets(position).places.add(position, op.ID)
	m.count(op)
}
