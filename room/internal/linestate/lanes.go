package linestate

import (
	"cmp"
	"iter"
	"slices"
)

const (
	// LaneSpan sets the lanes' numbers apart. Every position, rank and Clock of lane n begins at
	// n times this. So a ticket's position names its lane, and the lanes share their sets in Redis.
	LaneSpan = 1_000_000_000_000
	// maxLanes bounds the lanes that one epoch can have had. Lua writes 14 digits of a number.
	maxLanes = 64
	// minShare stands in for a share of zero, which gets only what the other lanes leave.
	minShare = 1e-6
	// maxLead bounds how many calls a lane is ahead of its share, which matters when that share has been raised.
	maxLead = 32
)

// A Lane is one of a line's queues. Each has its own order and its own opening, and all share the
// room's seats and its rate. Lane 0 is the general one, which needs no code.
type Lane struct {
	Name string `json:"lane,omitempty"`

	// Clock runs only while visitors can claim, so that neither a pause nor
	// an outage uses up anyone's call.
	Clock int64 `json:"clock"`
	Aged  int64 `json:"aged"` // the Clock when Overdue last moved

	Joined  int64 `json:"joined"`
	Called  int64 `json:"called"`
	Overdue int64 `json:"overdue"`
	Lapsed  int64 `json:"lapsed"`

	// The positions above From and up to To are shuffled by Seed. While
	// Gathering, To is still open and there is no Seed.
	Gathering  bool   `json:"gathering"`
	From       int64  `json:"from"`
	To         int64  `json:"to"`
	Seed       string `json:"seed"`
	ShuffledAt int64  `json:"shuffled_at"`
	// WakeBy is the time by which all who were early have polled again.
	WakeBy int64 `json:"wake_by"`

	// Pass is how far the lane is ahead of its share, as in stride scheduling. Each call
	// adds the inverse of the share, and the next call goes to the lane that is least ahead.
	Pass float64 `json:"pass"`
	// Entered is the number of seats that the lane has had in this epoch.
	Entered int64 `json:"entered"`
	// Uncounted is the number of this epoch's positions that stand for no visitor who joined: those that were
	// set aside after a loss, and those whose visitors have moved to another lane.
	Uncounted int64 `json:"uncounted"`

	// LastLostPosition is the last position of earlier generations.
	LastLostPosition int64 `json:"mark"`
	// Unmeasured is the last rank whose answer may have been lost.
	Unmeasured int64 `json:"unmeasured"`
	// Front is the lowest position of the tickets that were shown while Recovering. Only Redis uses it.
	Front int64 `json:"front"`
}

// LaneRules are the settings of a lane other than the general one.
type LaneRules struct {
	Name    string  `json:"name"`
	Share   float64 `json:"share"`    // of the admissions, from 0 to 1
	OpensAt int64   `json:"opens_at"` // 0 for the room's own opening
}

// LaneNumber returns the number of the lane to which a position or a rank belongs.
func LaneNumber(position int64) int { return int(position / LaneSpan) }

// Base returns the number that comes before the lane's first position.
func (l *Lane) Base() int64 { return l.Joined / LaneSpan * LaneSpan }

// Waiting returns the number who have not been called, no-shows included.
func (l *Lane) Waiting() int64 { return l.Joined - l.Called }

func newLane(number int, name string) Lane {
	base := int64(number) * LaneSpan
	return Lane{
		Name: name, Clock: base, Aged: base, Joined: base, Called: base, Overdue: base, Lapsed: base,
		From: base, To: base, LastLostPosition: base, Unmeasured: base,
	}
}

// AllLanes yields each lane with its number, the general one first.
func (s *State) AllLanes() iter.Seq2[int, *Lane] {
	return func(yield func(int, *Lane) bool) {
		for more, n := yield(0, &s.Lane), 1; more && n <= len(s.Lanes); n++ {
			more = yield(n, &s.Lanes[n-1])
		}
	}
}

// LaneOf returns the lane of a position or a rank, or nil if the state has none of that number.
func (s *State) LaneOf(position int64) *Lane {
	switch n := LaneNumber(position); {
	case n == 0:
		return &s.Lane
	case n <= len(s.Lanes):
		return &s.Lanes[n-1]
	}
	return nil
}

// LaneNamed returns the lane of a name, or nil. The general lane's name is empty.
func (s *State) LaneNamed(name string) *Lane {
	for _, l := range s.AllLanes() {
		if l.Name == name {
			return l
		}
	}
	return nil
}

// Merged returns the state as if it had one lane, which holds the sums of all the frontiers. Those who
// wait for an opening are left out once some other lane is open.
func (s *State) Merged(r *Rules) *State {
	if len(s.Lanes) == 0 {
		return s
	}
	merged := *s
	merged.Lane, merged.Lanes = Lane{}, nil
	for _, l := range s.AllLanes() {
		joined, base := l.Joined, l.Base()
		if r.FirstOpening() <= s.Now && s.Now < r.Opening(l.Name) {
			joined = l.Called
		}
		merged.Joined += joined - base
		merged.Called += l.Called - base
		merged.Overdue += l.Overdue - base
		merged.Unmeasured += l.Unmeasured - base
	}
	return &merged
}

// Opening returns when a lane opens.
func (r *Rules) Opening(lane string) int64 {
	for i := range r.Lanes {
		if r.Lanes[i].Name == lane {
			return cmp.Or(r.Lanes[i].OpensAt, r.OpensAt)
		}
	}
	return r.OpensAt
}

// FirstOpening returns when the first lane opens.
func (r *Rules) FirstOpening() int64 {
	first := r.OpensAt
	for i, l := range r.Lanes {
		if opens := r.Opening(l.Name); opens < first || i == 0 && r.CodesOnly {
			first = opens
		}
	}
	return first
}

// Share returns a lane's share of the admissions, which is never zero. The general lane has what the
// others leave. One that is no longer in the rules has next to none, and so is served last.
func (r *Rules) Share(lane string) float64 {
	share := 0.0
	if lane == "" {
		share = 1
	}
	for _, l := range r.Lanes {
		switch lane {
		case l.Name:
			share = l.Share
		case "":
			share -= l.Share
		}
	}
	return max(share, minShare)
}

// laneSets are the sets of one lane in memory.
type laneSets struct {
	places       sortedSet[string]     // by position
	givenUp      sortedSet[place]      // the places whose visitors have left, by position
	left         sortedSet[place]      // those of them that had not been answered for, by rank
	answered     sortedSet[place]      // the called who came, by rank
	awaitingSeat sortedSet[place]      // those of them who have no seat yet, by rank
	lastClaim    sortedSet[place]      // the same, by the Clock of their last claim
	checkpoints  sortedSet[checkpoint] // by Clock
}

// sets returns those of the lane to which a position or a rank belongs.
func (m *Memory) sets(position int64) *laneSets {
	for len(m.laneSets) <= LaneNumber(position) {
		m.laneSets = append(m.laneSets, new(laneSets))
	}
	return m.laneSets[LaneNumber(position)]
}

// position returns a visitor's, or 0.
func (m *Memory) position(id string) int64 {
	for _, sets := range m.laneSets {
		if sets.places.has(id) {
			return sets.places.score(id)
		}
	}
	return 0
}

func (m *Memory) dropPlace(id string) { m.sets(m.position(id)).places.remove(id) }

// addLanes gives a number to each lane that is new in the rules.
func (m *Memory) addLanes() {
	for _, l := range m.rules.Lanes {
		if m.LaneNamed(l.Name) == nil && len(m.Lanes) < maxLanes {
			m.Lanes = append(m.Lanes, newLane(len(m.Lanes)+1, l.Name))
			m.Rev++
		}
	}
}

// callable returns the lanes that have someone to call.
func (m *Memory) callable() (lanes []*Lane) {
	for _, l := range m.AllLanes() {
		if l.Waiting() > 0 && m.running(l) && !l.Gathering {
			lanes = append(lanes, l)
		}
	}
	return lanes
}

// shareOut makes n calls, for which the lanes must have enough visitors. It takes large steps
// while many calls are left, so that its cost grows only with the logarithm of n.
func (m *Memory) shareOut(lanes []*Lane, n int64) {
	nextPass := func(l *Lane) float64 { return l.Pass + 1/m.rules.Share(l.Name) }
	for n > 0 {
		next := slices.MinFunc(lanes, func(a, b *Lane) int { return cmp.Compare(nextPass(a), nextPass(b)) })
		step, share := min(n, next.Waiting()), m.rules.Share(next.Name)
		if len(lanes) > 1 {
			step = min(step, max(n/32, 1))
		}
		next.Called += step
		next.Pass += float64(step) / share
		n -= step
		lanes = slices.DeleteFunc(lanes, func(l *Lane) bool { return l.Waiting() == 0 })

		// Each Pass is kept relative to the latest call. A lane saves nothing up while it has nobody to call.
		latest := max(next.Pass-1/share, 0)
		for _, l := range m.AllLanes() {
			if l.Pass -= latest; !slices.Contains(lanes, l) {
				l.Pass = max(l.Pass, 0)
			}
		}
	}
}

// correctPass makes a lane's share one of admissions, and not of calls. It takes n back for
// calls that were not answered, and is given -1 for one that was answered late after all.
func (m *Memory) correctPass(l *Lane, n float64) {
	if lanes, share := m.callable(), m.rules.Share(l.Name); len(lanes) > 1 && slices.Contains(lanes, l) && share > minShare {
		l.Pass -= n / share
	}
}
