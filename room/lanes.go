package room

import (
	"time"

	"seawall/internal/codes"
	"seawall/room/internal/linestate"
)

// LaneRules are the settings of a lane for the holders of some codes.
type LaneRules struct {
	Name    string
	Share   float64   // of the admissions, from 0 to 1
	OpensAt time.Time // zero for the room's own opening
	Codes   codes.Set
}

func storeLanes(lanes []LaneRules) (stored []linestate.LaneRules) {
	for _, l := range lanes {
		stored = append(stored, linestate.LaneRules{Name: l.Name, Share: l.Share, OpensAt: unixMilli(l.OpensAt)})
	}
	return stored
}

func unixMilli(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// laneOf returns the lane of a position or a rank. If the view has none of that number, it returns one that is empty.
func (v *view) laneOf(position int64) *linestate.Lane {
	if l := v.LaneOf(position); l != nil {
		return l
	}
	base := int64(linestate.LaneNumber(position)) * linestate.LaneSpan
	return &linestate.Lane{Joined: base, Called: base, Overdue: base, Lapsed: base, From: base, To: base, LastLostPosition: position}
}

// hasLapsed reports whether the turn of a position has passed.
func (v *view) hasLapsed(position int64) bool {
	return v.rank(ticket{generation: v.Generation, position: position}) <= v.laneOf(position).Lapsed
}

// callsUntil returns how many calls the room makes up to that of a rank, or a number of 0 or less for one
// that it has made. The other open lanes take their shares meanwhile, for as long as they have visitors.
func (m *snapshot) callsUntil(rank int64) int64 {
	own := m.laneOf(rank)
	calls := rank - own.Called
	if len(m.State.Lanes) == 0 || calls <= 0 {
		return calls
	}
	perShare := float64(calls) / m.Share(own.Name)
	for _, l := range m.AllLanes() {
		if l != own && m.time >= m.Opening(l.Name) {
			calls += int64(min(float64(l.Waiting()), perShare*m.Share(l.Name)))
		}
	}
	return calls
}

// waiting returns the number in all lanes who have not been called.
func (v *view) waiting() (n int64) {
	for _, l := range v.AllLanes() {
		n += l.Waiting()
	}
	return n
}

// joined returns the number of places that all lanes have given since the last reset.
func (v *view) joined() (n int64) {
	for _, l := range v.AllLanes() {
		n += l.Joined - l.Base()
	}
	return n
}

// generalLane is what status and metrics call the lane that needs no code.
const generalLane = "general"

// A LaneStatus is one lane as this replica last saw it. Its counts begin at the last reset.
type LaneStatus struct {
	Name        string    `json:"name"`
	Share       float64   `json:"share"`
	OpensAt     time.Time `json:"opens_at,omitzero"`
	Codes       int       `json:"codes"`
	Waiting     int64     `json:"waiting"`
	Joined      int64     `json:"joined"`
	Admitted    int64     `json:"admitted"`
	WaitSeconds float64   `json:"wait_seconds"` // the estimate for a newcomer
}

// laneStatuses returns none for a room that has only its general lane.
func (m *snapshot) laneStatuses() (all []LaneStatus) {
	for number, l := range m.AllLanes() {
		if len(m.State.Lanes) == 0 || number == 0 && m.CodesOnly && l.Waiting() == 0 {
			continue
		}
		s := LaneStatus{Name: l.Name, Waiting: l.Waiting(), Joined: l.Joined - l.Base(), Admitted: l.Entered, WaitSeconds: m.newcomersWait(l)}
		s.Share = float64(int(m.Share(l.Name)*1e4+0.5)) / 1e4
		if number == 0 {
			s.Name = generalLane
		}
		if opens := m.Opening(l.Name); opens != 0 {
			s.OpensAt = time.UnixMilli(opens).UTC()
		}
		for _, rules := range m.setup.Lanes {
			if rules.Name == l.Name {
				s.Codes = len(rules.Codes)
			}
		}
		all = append(all, s)
	}
	return all
}

// newcomersWait returns the seconds that one who joined a lane now would wait, the time until its opening included.
func (m *snapshot) newcomersWait(l *linestate.Lane) float64 {
	var wait time.Duration
	if l.Waiting() > 0 {
		wait, _ = m.estimate(l.Joined + 1) // an operator is better served by a guess than by nothing
	}
	if opensIn := m.Opening(l.Name) - m.time; opensIn > 0 && m.Joining {
		wait += time.Duration(opensIn) * time.Millisecond
	}
	return wait.Round(time.Second).Seconds()
}
