package linestate

const (
	// outage is the gap between batches beyond which the store is taken to have been
	// down. catchUp is how long the replicas then have to send their delayed renewals.
	outage, catchUp = 3000, 5000

	ageEvery = 200
	// maxReservation is how long a seat is held for a visitor who has been
	// called and is awake.
	maxReservation = 10_000
	// keepPlace is how long a place is kept after its call.
	keepPlace = NewTicketLife + 30_000

	// minShowRate bounds overbooking, and showWeight is the number of calls
	// that count for as much as all earlier ones in ShowRate.
	minShowRate, showWeight = 0.01, 20
)

// A checkpoint records the frontiers at one Clock.
type checkpoint struct {
	clock, called int64
	// floor is the last rank that was overdue with nobody before it awaiting a seat.
	floor int64
}

func (m *Memory) burst() float64 { return max(m.rules.Rate, 1) }

func (m *Memory) reservation() int64 { return min(maxReservation, m.rules.Window/2) }

func (m *Memory) running() bool { return m.rules.Calling && !m.Recovering && m.now >= m.rules.OpensAt }

// overbook returns how many visitors to call so that n answer: n/ShowRate, capped at
// 5n + slack. The cap is there because all who answer and find no seat keep polling the store.
func (m *Memory) overbook(n, slack float64) float64 {
	return min(n/m.ShowRate, 5*n+slack)
}

// tick does all that follows from the passing of time.
func (m *Memory) tick() {
	elapsed := max(m.now-m.Now, 0)
	m.Now = m.now
	if elapsed > outage {
		elapsed, m.KeepUntil = 0, m.now+catchUp
	}
	m.finishRecovery()
	if !m.running() {
		elapsed = 0
	}
	m.Clock += elapsed
	if rate, seconds := m.rules.Rate, float64(elapsed)/1000; rate > 0 {
		m.Tokens = min(m.Tokens+rate*seconds, m.burst())
		m.Credit = min(m.Credit+m.overbook(rate, 100)*seconds, m.overbook(m.burst(), 100))
	}

	if m.now >= m.KeepUntil && !m.leasesIncomplete() {
		m.leases.trim(m.now)
	}
	for _, revocation := range m.feedExpiry.trim(m.now) {
		m.feed.remove(revocation.member)
	}
	if !m.Recovering {
		m.schedule()
	}
	m.age()
	m.recount()
	m.call()
}

func (m *Memory) recount() {
	m.Presumed = m.presume()
	m.Inside = m.leases.len() + m.Presumed
	m.AwaitingSeat = m.awaitingSeat.len()
}

// unanswered returns the number of seats that are held for ranks up to rank.
// After a loss or an emergency, several may have answered under one rank.
func (m *Memory) unanswered(rank int64) int64 {
	return max(rank-m.Overdue-m.answered.count(m.Overdue, rank), 0)
}

// call moves the frontier as far as the free seats and the rate allow. A call is only
// an invitation: seat enforces the capacity and the rate.
func (m *Memory) call() {
	n := m.Joined - m.Called
	if n == 0 || !m.running() || m.Gathering {
		return
	}
	if m.rules.Capacity > 0 {
		free := max(m.rules.Capacity-m.Inside-m.AwaitingSeat, 0)
		n = min(n, int64(m.overbook(float64(free), 1000)+0.5)-m.unanswered(m.Called))
	}
	if m.rules.Rate > 0 {
		n = min(n, int64(m.Credit))
		if n <= 0 || float64(m.AwaitingSeat) > m.burst() {
			return
		}
		m.Credit -= float64(n)
	}
	m.Called += max(n, 0)
}

// schedule starts to gather early arrivals, or shuffles them. One write ranks
// them all. A second opening shuffles again only once the first is used up.
func (m *Memory) schedule() {
	switch early := m.now < m.rules.OpensAt; {
	case early && !m.Gathering && m.Lapsed >= m.To:
		m.Gathering, m.From, m.To, m.Seed = true, m.Joined, m.Joined, ""
	case !early && m.Gathering:
		m.Gathering, m.To, m.Seed = false, m.Joined, m.batch.Seed
		m.WakeBy = m.now + min((m.To-m.Called)*1000/PollSpeed, LongestSleep)
	default:
		return
	}
	m.ShuffledAt = m.now
	m.Rev++
}

// checkpointAt returns the frontiers as they were some time ago.
func (m *Memory) checkpointAt(ago int64) checkpoint {
	if checkpoints := m.checkpoints.upTo(m.Clock - ago); len(checkpoints) > 0 {
		return checkpoints[len(checkpoints)-1].member
	}
	return checkpoint{}
}

// age moves the two rear frontiers, and forgets what lies behind them.
func (m *Memory) age() {
	elapsed := m.Clock - m.Aged
	if elapsed < ageEvery {
		return
	}
	m.Aged = m.Clock
	// A called visitor who stops polling loses its priority for a seat.
	for _, silent := range m.lastClaim.trim(m.Clock - m.reservation() - ageEvery) {
		m.awaitingSeat.remove(silent.member)
		m.answered.remove(silent.member)
	}
	m.releaseReservations(elapsed)

	floor := m.Overdue
	if m.awaitingSeat.len() > 0 {
		floor = min(floor, m.awaitingSeat.order[0].score-1)
	}
	m.checkpoints.add(m.Clock, checkpoint{m.Clock, m.Called, floor})
	m.Lapsed = max(m.Lapsed, min(m.checkpointAt(m.rules.Window-m.reservation()).floor, floor))

	// Places are kept by position, which within a shuffle says nothing of rank.
	forgotten := min(m.Lapsed, m.checkpointAt(keepPlace).floor)
	if forgotten < m.To {
		forgotten = min(forgotten, m.From)
	}
	m.places.trim(forgotten)
	m.answered.trim(m.Lapsed)
	m.checkpoints.trim(m.Clock - max(m.rules.Window, keepPlace) - outage - catchUp)
}

// releaseReservations stops holding seats for those who have had time to answer, and updates
// ShowRate from how many did. A visitor sleeps for as long as the frontier would
// take to reach it at PollSpeed. So however far Called has leapt, Overdue moves
// no faster than that, and passes nobody who is sleeping as told.
func (m *Memory) releaseReservations(elapsed int64) {
	overdue := min(m.checkpointAt(m.reservation()).called, m.Overdue+elapsed*PollSpeed/1000)
	overdue = max(overdue, m.checkpointAt(m.reservation()+LongestSleep).called)
	n := float64(overdue - m.Overdue)
	if n <= 0 || m.now < m.WakeBy+m.reservation() {
		return
	}
	if m.Overdue >= m.Unmeasured {
		showRate := min(float64(m.answered.count(m.Overdue, overdue))/n, 1)
		m.ShowRate = max(m.ShowRate+(showRate-m.ShowRate)*n/(n+showWeight), minShowRate)
	}
	m.Overdue = overdue
}
