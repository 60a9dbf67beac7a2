package linestate

import (
	"cmp"
	"encoding/json"
	"fmt"
)

// Counts are what has become of the visitors of one epoch. They are the Outcome.Text of a Tally, as JSON.
type Counts struct {
	Epoch        int64        `json:"epoch"`
	Generation   int64        `json:"generation"`
	ResetAt      int64        `json:"reset_at"`
	CountedSince int64        `json:"counted_since"`
	Completed    int64        `json:"completed"`
	Lanes        []LaneCounts `json:"lanes"` // by number
	// Waits counts the admissions under "LANE:WAIT", which are a lane's number and an Op.Wait. A loss
	// empties it, and WaitsSince, which is when it was first read, then changes.
	Waits      map[string]int64 `json:"waits"`
	WaitsSince int64            `json:"waits_since"`
}

// LaneCounts are the Counts of one lane.
type LaneCounts struct {
	Name     string `json:"name"`
	Joined   int64  `json:"joined"`
	Admitted int64  `json:"admitted"`
	// InLine is the number whose places are still good for a seat. After a loss it also
	// has those who were admitted or left shortly before, until their ranks lapse.
	InLine int64 `json:"in_line"`
}

func (m *Memory) tally() Outcome {
	m.waitsSince = cmp.Or(m.waitsSince, m.now)
	counts := Counts{
		Epoch: m.Epoch, Generation: m.Generation, ResetAt: m.ResetAt, CountedSince: m.CountedSince, Completed: m.Completed, Waits: m.waits, WaitsSince: m.waitsSince,
	}
	for _, l := range m.AllLanes() {
		sets := m.sets(l.Joined)
		inLine := m.unspent(l) + sets.awaitingSeat.len() - sets.left.count(l.Lapsed, l.Joined)
		counts.Lanes = append(counts.Lanes, LaneCounts{l.Name, l.Joined - l.Base() - l.Uncounted, l.Entered, inLine})
	}
	text, _ := json.Marshal(counts) // strings and numbers cannot fail
	return Outcome{Code: Done, Text: string(text)}
}

// countEntry counts an admission to a lane.
func (m *Memory) countEntry(l *Lane, op Op) {
	l.Entered++
	m.waits[fmt.Sprintf("%d:%d", LaneNumber(l.Joined), op.Wait)]++
}

// countEmergencyEntry counts an admission that a replica made without the store. One
// that had no place is counted as a join too.
func (m *Memory) countEmergencyEntry(op Op) {
	if l := m.LaneOf(op.Position); l != nil {
		m.countEntry(l, op)
		if op.Position == 0 {
			l.Uncounted--
		}
	}
}

// countLeaver takes a place that is being given up out of those in line, and reports whether it was among them.
// Before an opening the rank is only the position, so the count can be off until that shuffle has lapsed.
func (m *Memory) countLeaver(p place, rank int64) bool {
	sets := m.sets(p.position)
	if sets.answered.has(p) && !sets.awaitingSeat.has(p) {
		return false
	}
	if !sets.answered.has(p) {
		sets.left.add(rank, p)
	}
	return true
}

// beginCounting leaves out those who were called by a release that did not count them.
func (m *Memory) beginCounting() {
	if m.CountedSince == 0 {
		m.CountedSince, m.Uncounted = m.now, m.Called-m.Entered
	}
}
