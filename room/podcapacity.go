package room

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// A podCapacity is what the pods behind a room can take. The zero value admits nobody.
type podCapacity struct {
	seats int64
	share float64
}

// Supply bounds a line whose Rules are Supplied to a number of seats, and then to
// a share of its seats and its rate. Nobody who is inside loses a seat by it.
func (l *Line) Supply(seats int64, share float64) {
	next := podCapacity{seats, share}
	was := l.podCapacity.Swap(&next)
	if *was != next && !l.view.Load().isQuiet() {
		l.requestSync()
	}
}

// limitTo lowers the rules to what the pods can take. A capacity of zero would mean no bound, so
// a room without seats stops calling, which also keeps its calls from lapsing.
func (t *effectiveRules) limitTo(s podCapacity) {
	seats := min(cmp.Or(t.Capacity, math.MaxInt64), s.seats)
	if seats != math.MaxInt64 && seats != t.Capacity {
		t.bound = ByPods
	}
	if s.share < 1 && seats > 0 {
		t.bound, t.Rate = ByGuard, t.Rate*cmp.Or(s.share, 1)
	}
	switch {
	case seats == 0 || s.share == 0:
		t.Calling, t.starved, t.seatless = false, t.Calling, true
	case seats != math.MaxInt64:
		t.Capacity = int64(math.Ceil(float64(seats) * s.share))
	}
}

// seats returns the number that can be used now, or nil if there is no bound.
func (t *effectiveRules) seats() *int64 {
	switch {
	case t.seatless:
		return new(int64)
	case t.Capacity > 0:
		return new(t.Capacity)
	}
	return nil
}

// A Demand is what a line asks of the pods behind it.
type Demand struct {
	// Waiting includes those who have been called and may still come.
	Inside, Waiting int64
	// Capacity is the room's own, whatever its pods can take.
	Capacity int64
	OpensAt  time.Time
	// Shut says that the room would admit nobody now, however many seats it had.
	Shut bool
	// Read is zero if the line's state has never been read.
	Read    time.Time
	Partial bool
}

// Demand returns the whole fleet's demand, as this replica last saw it.
func (l *Line) Demand() Demand {
	m := l.snapshot()
	read, reachable := l.freshness(&m)
	d := Demand{Inside: m.Inside, Capacity: cmp.Or(m.settings.Capacity, m.setup.Capacity), Read: read, Partial: !reachable || m.Recovering}
	d.Shut = m.time < m.FirstOpening() || !m.Calling && !m.starved
	if !m.mode.IsOver() && m.mode != Off {
		d.Waiting = m.waiting() + m.Reserved + m.AwaitingSeat
		if opens := m.nextOpening(); opens != 0 {
			d.OpensAt = time.UnixMilli(opens).UTC()
		}
	}
	return d
}

// nextOpening returns the next opening of any lane, or else the last one.
func (m *snapshot) nextOpening() int64 {
	var openings []int64
	if !m.CodesOnly {
		openings = append(openings, m.OpensAt)
	}
	for _, l := range m.Rules.Lanes {
		openings = append(openings, m.Opening(l.Name))
	}
	slices.Sort(openings)
	i, _ := slices.BinarySearch(openings, m.time)
	return openings[min(i, len(openings)-1)]
}
