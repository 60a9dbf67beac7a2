package room

import (
	"slices"
	"sync"

	"seawall/room/internal/linestate"
)

// maxWitnessed bounds the generations and lanes whose tickets are noted between two batches.
const maxWitnessed = 32

// witnessed holds the range of the tickets that this replica's view does not account for,
// until the next batch takes it to the store. Most are just newer than the view. The others
// show that the store has lost places, and help it to rebuild the line. The zero value is empty.
type witnessed struct {
	mu      sync.Mutex // guards tickets
	tickets []linestate.Tickets
}

// accountsFor reports whether the view has nothing to learn from a ticket that has a place.
func (v *view) accountsFor(t ticket) bool {
	return t.position <= v.laneOf(t.position).Joined && !v.Recovering && !v.mayHaveForgotten(t)
}

// mayHaveForgotten reports whether a ticket predates all that the store knows, while
// there is still time for a replica to report that knows more.
func (v *view) mayHaveForgotten(t ticket) bool {
	return t.generation < v.KnownSince && v.Now < v.KnownSince+linestate.DoubtTime
}

func (w *witnessed) note(t ticket) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range w.tickets {
		if seen := &w.tickets[i]; seen.Epoch == t.epoch && seen.Generation == t.generation && sameLane(seen.Last, t.position) {
			seen.First, seen.Last = min(seen.First, t.position), max(seen.Last, t.position)
			return
		}
	}
	if len(w.tickets) < maxWitnessed {
		w.tickets = append(w.tickets, linestate.Tickets{Epoch: t.epoch, Generation: t.generation, First: t.position, Last: t.position})
	}
}

func (w *witnessed) peek() []linestate.Tickets {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.tickets)
}

// ack forgets what the store has been told.
func (w *witnessed) ack(told []linestate.Tickets) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tickets = slices.DeleteFunc(w.tickets, func(t linestate.Tickets) bool { return slices.Contains(told, t) })
}

func sameLane(a, b int64) bool { return linestate.LaneNumber(a) == linestate.LaneNumber(b) }

// newestLine returns the range of the positions that were shown of the newest epoch, in the lane of a rank.
func (w *witnessed) newestLine(rank int64) (line linestate.Tickets) {
	for _, t := range w.peek() {
		if !sameLane(t.Last, rank) {
			continue
		}
		if t.Epoch > line.Epoch {
			line = t
		} else if t.Epoch == line.Epoch {
			line.First, line.Last = min(line.First, t.First), max(line.Last, t.Last)
		}
	}
	return line
}
