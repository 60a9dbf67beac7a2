package room

import (
	"slices"

	"seawall/room/internal/linestate"
)

// maxArrivals bounds the samples of a line's growth.
const maxArrivals = 2048

// arrivals record when a lane reached each length, for those not yet called.
type arrivals []arrival

type arrival struct{ joined, at int64 }

// firstArrival returns when the longest waiting visitor of any lane joined, or 0.
func (y *syncState) firstArrival(s *linestate.State) (first int64) {
	for number, l := range s.AllLanes() {
		if number == len(y.arrivals) {
			y.arrivals = append(y.arrivals, nil)
		}
		if at := y.arrivals[number].note(s, l); at != 0 && (first == 0 || at < first) {
			first = at
		}
	}
	return first
}

// note returns when the first visitor who has not been called joined, or 0. For one
// who joined before this replica started, that is when it started.
func (a *arrivals) note(s *linestate.State, l *linestate.Lane) int64 {
	*a = slices.DeleteFunc(*a, func(old arrival) bool { return old.joined <= l.Called || old.at < s.Epoch })
	if n := len(*a); n > 0 && s.Now-(*a)[n-1].at < 1000 {
		(*a)[n-1].joined = l.Joined
	} else if l.Waiting() > 0 && (n == 0 || (*a)[n-1].joined < l.Joined) {
		*a = append(*a, arrival{l.Joined, s.Now})
	}
	if len(*a) == 0 {
		return 0
	}
	if len(*a) == maxArrivals {
		for i := range maxArrivals / 2 {
			(*a)[i] = arrival{(*a)[2*i+1].joined, (*a)[2*i].at}
		}
		*a = (*a)[:maxArrivals/2]
	}
	return (*a)[0].at
}
