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

func (m *Memory) running(l *Lane) bool {
	return m.rules.Calling && !m.Recovering && m.now >= m.rules.Opening(l.Name)
}

// overbook returns how many visitors to call so that n answer: n/ShowRate, capped at
// 5n + slack. The cap is there because all who answer and find no seat keep polling the store.
func (m *Memory) overbook(n, slack float64) float64 {
	return min(n/m.ShowRate, 5*n+slack)
}

// tick does all that follows from the passing of time.
func (m *Memory) tick() {
	elapsed := max(m.now-m.Now, 0)
	m.Now = m.now
	if elapsed > outage && !m.Resting {
		elapsed, m.KeepUntil = 0, m.now+catchUp
	}
	m.beginCounting()
	m.finishRecovery()
	if !m.Recovering {
		m.addLanes()
	}
	anyRunning := false
	for _, l := range m.AllLanes() {
		// A lane that has open calls after a rest was not running during it.
		if m.running(l) && (elapsed <= outage || m.isSettled(l)) {
			l.Clock += elapsed
		}
		anyRunning = anyRunning || m.running(l)
	}
	if rate, seconds := m.rules.Rate, float64(elapsed)/1000; rate > 0 && anyRunning {
		m.Tokens = min(m.Tokens+rate*seconds, m.burst())
		m.Credit = min(m.Credit+m.overbook(rate, 100)*seconds, m.overbook(m.burst(), 100))
	}

	if m.now >= m.KeepUntil && !m.leasesIncomplete() {
		for _, lease := range m.leases.trim(m.now) {
			delete(m.began, lease.member)
		}
	}
	for _, revocation := range m.feedExpiry.trim(m.now) {
		m.feed.remove(revocation.member)
	}
	for _, l := range m.AllLanes() {
		if !m.Recovering {
			m.schedule(l)
		}
		l.Pass = min(l.Pass, maxLead/m.rules.Share(l.Name))
		if len(m.Lanes) > 0 && m.now < m.rules.Opening(l.Name) {
			m.dropClaims(l, l.Clock) // its opening was postponed, and the other lanes need the seats
		}
		m.age(l)
	}
	m.sweepAddresses()
	m.recount()
	m.call()
}

func (m *Memory) recount() {
	m.Presumed = m.presume()
	m.Inside = m.leases.len() + m.Presumed
	m.AwaitingSeat = 0
	for _, sets := range m.laneSets {
		m.AwaitingSeat += sets.awaitingSeat.len()
	}
}

// unanswered returns the number of seats that are held for a lane's ranks up to rank.
// After a loss or an emergency, several may have answered under one rank.
func (m *Memory) unanswered(l *Lane, rank int64) int64 {
	return max(rank-l.Overdue-m.sets(l.Joined).answered.count(l.Overdue, rank), 0)
}

// reserved returns the number of seats that are held for the called of all open lanes but one, which may be nil.
func (m *Memory) reserved(except *Lane) (n int64) {
	for _, l := range m.AllLanes() {
		if l != except && m.now >= m.rules.Opening(l.Name) {
			n += m.unanswered(l, l.Called)
		}
	}
	return n
}

// call moves the frontiers as far as the free seats and the rate allow. A call is only
// an invitation: seat enforces the capacity and the rate.
func (m *Memory) call() {
	lanes, n := m.callable(), int64(0)
	for _, l := range lanes {
		n += l.Waiting()
	}
	if m.rules.Capacity > 0 {
		free := max(m.rules.Capacity-m.Inside-m.AwaitingSeat, 0)
		n = min(n, int64(m.overbook(float64(free), 1000)+0.5)-m.reserved(nil))
	}
	if m.rules.Rate > 0 {
		n = min(n, int64(m.Credit))
		if n <= 0 || float64(m.AwaitingSeat) > m.burst() {
			return
		}
		m.Credit -= float64(n)
	}
	m.shareOut(lanes, n)
}

// schedule starts to gather early arrivals, or shuffles them. One write ranks
// them all. A second opening shuffles again only once the first is used up.
func (m *Memory) schedule(l *Lane) {
	switch early := m.now < m.rules.Opening(l.Name); {
	case early && !l.Gathering && l.Lapsed >= l.To:
		l.Gathering, l.From, l.To, l.Seed = true, l.Joined, l.Joined, ""
	case !early && l.Gathering:
		l.Gathering, l.To, l.Seed = false, l.Joined, m.batch.Seed+l.Name
		l.WakeBy = m.now + min((l.To-l.Called)*1000/PollSpeed, LongestSleep)
	default:
		return
	}
	l.ShuffledAt = m.now
	m.Rev++
}

// checkpointAt returns a lane's frontiers as they were some time ago.
func (m *Memory) checkpointAt(l *Lane, ago int64) checkpoint {
	if checkpoints := m.sets(l.Joined).checkpoints.upTo(l.Clock - ago); len(checkpoints) > 0 {
		return checkpoints[len(checkpoints)-1].member
	}
	return checkpoint{}
}

// dropClaims makes those who await a seat, and last claimed it up to some Clock, unanswered again.
func (m *Memory) dropClaims(l *Lane, clock int64) {
	sets := m.sets(l.Joined)
	for _, silent := range sets.lastClaim.trim(clock) {
		sets.awaitingSeat.remove(silent.member)
		sets.answered.remove(silent.member)
	}
}

// age moves a lane's two rear frontiers, and forgets what lies behind them.
func (m *Memory) age(l *Lane) {
	elapsed, sets := l.Clock-l.Aged, m.sets(l.Joined)
	if elapsed < ageEvery {
		return
	}
	l.Aged = l.Clock
	// A called visitor who stops polling loses its priority for a seat.
	m.dropClaims(l, l.Clock-m.reservation()-ageEvery)
	m.releaseReservations(l, elapsed)

	floor := l.Overdue
	if sets.awaitingSeat.len() > 0 {
		floor = min(floor, sets.awaitingSeat.order[0].score-1)
	}
	sets.checkpoints.add(l.Clock, checkpoint{l.Clock, l.Called, floor})
	l.Lapsed = max(l.Lapsed, min(m.checkpointAt(l, m.rules.Window-m.reservation()).floor, floor))

	// Places are kept by position, which within a shuffle says nothing of rank.
	forgotten := min(l.Lapsed, m.checkpointAt(l, keepPlace).floor)
	if forgotten < l.To {
		forgotten = min(forgotten, l.From)
	}
	sets.places.trim(forgotten)
	sets.givenUp.trim(forgotten)
	sets.answered.trim(l.Lapsed)
	sets.left.trim(l.Lapsed)
	sets.checkpoints.trim(l.Clock - max(m.rules.Window, keepPlace) - outage - catchUp)
}

// releaseReservations stops holding seats for those who have had time to answer, and updates
// ShowRate from how many did. A visitor sleeps for as long as the frontier would
// take to reach it at PollSpeed. So however far Called has leapt, Overdue moves
// no faster than that, and passes nobody who is sleeping as told.
func (m *Memory) releaseReservations(l *Lane, elapsed int64) {
	overdue := min(m.checkpointAt(l, m.reservation()).called, l.Overdue+elapsed*PollSpeed/1000)
	overdue = max(overdue, m.checkpointAt(l, m.reservation()+LongestSleep).called)
	n := float64(overdue - l.Overdue)
	if n <= 0 || m.now < l.WakeBy+m.reservation() {
		return
	}
	if l.Overdue >= l.Unmeasured {
		showRate := min(float64(m.sets(l.Joined).answered.count(l.Overdue, overdue))/n, 1)
		m.ShowRate = max(m.ShowRate+(showRate-m.ShowRate)*n/(n+showWeight), minShowRate)
		m.correctPass(l, n*(1-showRate))
	}
	l.Overdue = overdue
}
