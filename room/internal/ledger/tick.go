package ledger

const (
	// outage is a silence that no running replica would leave. catchUp is how
	// long the replicas then have to send the renewals that it held up.
	outage, catchUp = 3000, 5000

	ageEvery = 200
	// longestPatience is how long a seat is held for a visitor who has been
	// called and is awake.
	longestPatience = 10_000
	// remember is how long a place is kept after its call.
	remember = NewTicketLife + 30_000

	// leastShow bounds calling ahead, and showWeight is the number of calls
	// that count for as much as all before them.
	leastShow, showWeight = 0.01, 20
)

// A mark records the frontiers at one Clock.
type mark struct {
	clock, called int64
	// floor is the last rank that was overdue with nobody standing before it.
	floor int64
}

func (m *Memory) burst() float64 { return max(m.rules.Rate, 1) }

func (m *Memory) patience() int64 { return min(longestPatience, m.rules.Window/2) }

func (m *Memory) running() bool { return m.rules.Calling && !m.Settling && m.now >= m.rules.OpensAt }

// stretch returns how many must be called for n to answer. A long run of
// no-shows may call a crowd for a few seats, but only slack more than five for
// each, since all who then answer must poll the ledger until they are seated.
func (m *Memory) stretch(n, slack float64) float64 {
	return min(n/m.Show, 5*n+slack)
}

// tick does all that follows from the passing of time.
func (m *Memory) tick() {
	elapsed := max(m.now-m.Now, 0)
	if m.Now = m.now; elapsed > outage {
		elapsed, m.KeepUntil = 0, m.now+catchUp
	}
	if m.settle(); !m.running() {
		elapsed = 0
	}
	m.Clock += elapsed
	if rate, seconds := m.rules.Rate, float64(elapsed)/1000; rate > 0 {
		m.Tokens = min(m.Tokens+rate*seconds, m.burst())
		m.Credit = min(m.Credit+m.stretch(rate, 100)*seconds, m.stretch(m.burst(), 100))
	}

	if m.now >= m.KeepUntil && !m.holding() {
		m.leases.trim(m.now)
	}
	for _, ending := range m.forget.trim(m.now) {
		m.feed.remove(ending.member)
	}
	if !m.Settling {
		m.schedule()
	}
	m.age()
	m.recount()
	m.call()
}

func (m *Memory) recount() {
	m.Presumed = m.presume()
	m.Inside = m.leases.len() + m.Presumed
	m.Standing = m.standing.len()
}

// unanswered returns the number of seats that are held for ranks up to rank.
// After a loss or an emergency, several may have answered under one rank.
func (m *Memory) unanswered(rank int64) int64 {
	return max(rank-m.Overdue-m.answered.count(m.Overdue, rank), 0)
}

// call moves the frontier as far as the free seats and the rate allow. It only
// invites: seat is what enforces them.
func (m *Memory) call() {
	n := m.Joined - m.Called
	if n == 0 || !m.running() || m.Gathering {
		return
	}
	if m.rules.Capacity > 0 {
		free := max(m.rules.Capacity-m.Inside-m.Standing, 0)
		n = min(n, int64(m.stretch(float64(free), 1000)+0.5)-m.unanswered(m.Called))
	}
	if m.rules.Rate > 0 {
		if n = min(n, int64(m.Credit)); n <= 0 || float64(m.Standing) > m.burst() {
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

// markAt returns the frontiers as they were some time ago.
func (m *Memory) markAt(ago int64) mark {
	if marks := m.marks.upTo(m.Clock - ago); len(marks) > 0 {
		return marks[len(marks)-1].member
	}
	return mark{}
}

// age moves the two rear frontiers, and forgets what lies behind them.
func (m *Memory) age() {
	elapsed := m.Clock - m.Aged
	if elapsed < ageEvery {
		return
	}
	m.Aged = m.Clock
	// One who stood and fell silent is a latecomer again.
	for _, silent := range m.stood.trim(m.Clock - m.patience() - ageEvery) {
		m.standing.remove(silent.member)
		m.answered.remove(silent.member)
	}
	m.giveUp(elapsed)

	floor := m.Overdue
	if m.standing.len() > 0 {
		floor = min(floor, m.standing.order[0].score-1)
	}
	m.marks.add(m.Clock, mark{m.Clock, m.Called, floor})
	m.Lapsed = max(m.Lapsed, min(m.markAt(m.rules.Window-m.patience()).floor, floor))

	// Places are kept by position, which within a shuffle says nothing of rank.
	forgotten := min(m.Lapsed, m.markAt(remember).floor)
	if forgotten < m.To {
		forgotten = min(forgotten, m.From)
	}
	m.places.trim(forgotten)
	m.answered.trim(m.Lapsed)
	m.marks.trim(m.Clock - max(m.rules.Window, remember) - outage - catchUp)
}

// giveUp stops holding seats for those who have had time to answer, and learns
// from them what share does. A visitor sleeps for as long as the frontier would
// take to reach it at PollSpeed. So however far Called has leapt, Overdue moves
// no faster than that, and passes nobody who is sleeping as told.
func (m *Memory) giveUp(elapsed int64) {
	overdue := min(m.markAt(m.patience()).called, m.Overdue+elapsed*PollSpeed/1000)
	overdue = max(overdue, m.markAt(m.patience()+LongestSleep).called)
	n := float64(overdue - m.Overdue)
	if n <= 0 || m.now < m.WakeBy+m.patience() {
		return
	}
	if m.Overdue >= m.Unmeasured {
		show := min(float64(m.answered.count(m.Overdue, overdue))/n, 1)
		m.Show = max(m.Show+(show-m.Show)*n/(n+showWeight), leastShow)
	}
	m.Overdue = overdue
}
