package room

import (
	"time"

	"seawall/room/internal/linestate"
)

// longerSleep returns up to four times the answer's Sleep, for a visitor whose call is far off. If the line
// speeds up meanwhile, the visitor may miss the seat that is kept for it, but is back in time to keep its place.
func (a *Answer) longerSleep(callWindow time.Duration) time.Duration {
	longest := min(4*a.Sleep, a.Sleep+callWindow*2/3)
	switch {
	case a.State == Early:
		longest = min(longest, a.OpensIn)
	case a.Ahead == nil || *a.Ahead < linestate.PollSpeed:
		return a.Sleep
	case a.Wait > 0:
		longest = min(longest, a.Wait/2)
	}
	return max(a.Sleep, longest.Truncate(time.Second))
}

// HasCalled reports whether any of the tickets has been called, and has not yet lapsed. It never asks the store.
func (l *Line) HasCalled(tickets []string) bool {
	p := &poll{line: l, snapshot: l.visitorsSnapshot(), visit: Visit{Tickets: tickets}}
	placed, _ := p.chooseTickets()
	if placed.sealed == "" || !p.known() || placed.epoch != p.Epoch {
		return false
	}
	rank, lane := p.rank(placed.ticket), p.laneOf(placed.position)
	return lane.Lapsed < rank && rank <= lane.Called
}
