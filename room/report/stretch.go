package report

import (
	"maps"
	"math"
	"slices"
	"sort"
)

const (
	maxStretches = 400
	// shortGap is the longest time between two stretches that is not worth showing.
	shortGap = 3000
)

// Unknown stands in Levels for a count that is not known, or that the room does not have.
const Unknown = -1

// Levels are how a room stood.
type Levels struct {
	Waiting    int64 `json:"waiting"`
	Inside     int64 `json:"inside"`
	Seats      int64 `json:"seats"` // that could be used
	Pods       int64 `json:"pods"`  // that were ready
	PodsWanted int64 `json:"wanted"`
}

func (l Levels) all() [5]int64 { return [...]int64{l.Waiting, l.Inside, l.Seats, l.Pods, l.PodsWanted} }

// HasVisitors reports whether anyone is known to be in the line or the room.
func (l Levels) HasVisitors() bool { return l.Waiting > 0 || l.Inside > 0 }

// A Stretch is a time during which a room's Levels stayed the same, or nearly so. Those of a
// sale are in order, and never overlap. No replica was watching in a gap between two.
type Stretch struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	Levels
	// HeldBack says for how much of that time each thing kept visitors waiting.
	HeldBack map[string]int64 `json:"held_back,omitempty"`
}

// isBlind reports whether the replica that recorded the stretch could not read the line.
func (s Stretch) isBlind() bool { return s.Waiting == Unknown }

func (s Stretch) length() int64 { return s.To - s.From }

// part returns the stretch between two times within it.
func (s Stretch) part(from, to int64) Stretch {
	part := Stretch{From: from, To: to, Levels: s.Levels, HeldBack: maps.Clone(s.HeldBack)}
	for cause, held := range part.HeldBack {
		part.HeldBack[cause] = int64(math.Round(float64(held) * float64(to-from) / float64(s.length())))
	}
	return part
}

// join returns one stretch for s and the next, with the levels of the longer.
func (s Stretch) join(next Stretch) Stretch {
	joined := Stretch{From: s.From, To: next.To, Levels: s.Levels}
	if next.length() > s.length() {
		joined.Levels = next.Levels
	}
	if len(s.HeldBack)+len(next.HeldBack) > 0 {
		joined.HeldBack = map[string]int64{}
		maps.Copy(joined.HeldBack, s.HeldBack)
	}
	for cause, held := range next.HeldBack {
		joined.HeldBack[cause] += held
	}
	return joined
}

// Append adds a stretch that begins no earlier than the sale's last one ends.
func (s *Sale) Append(next Stretch) {
	s.MostWaiting = max(s.MostWaiting, next.Waiting)
	s.Stretches = thin(appendStretch(s.Stretches, next))
}

func appendStretch(all []Stretch, next Stretch) []Stretch {
	if n := len(all); n > 0 && all[n-1].Levels == next.Levels && all[n-1].To == next.From {
		return append(all[:n-1], all[n-1].join(next))
	}
	return append(all, next)
}

// mergeStretches fills the gaps of a from b. What a replica has seen counts before what one could not.
func mergeStretches(a, b []Stretch) (merged []Stretch) {
	var filled []Stretch
	for _, blind := range []bool{false, true} {
		for _, s := range slices.Concat(a, b) {
			if s.isBlind() == blind {
				filled = fill(filled, s)
			}
		}
	}
	for _, s := range filled {
		merged = appendStretch(merged, s)
	}
	return thin(merged)
}

// fill inserts the parts of s that the others do not cover.
func fill(all []Stretch, s Stretch) []Stretch {
	i := sort.Search(len(all), func(i int) bool { return all[i].To > s.From })
	for from := s.From; from < s.To; i++ {
		to := s.To
		if i < len(all) {
			to = min(to, all[i].From)
		}
		if from < to {
			all = slices.Insert(all, i, s.part(from, to))
		}
		from = all[i].To
	}
	return all
}

// thin joins the neighbours that differ least, until few enough are left. A rush of
// minutes so keeps its shape in a room that has had a trickle of visitors for weeks.
func thin(all []Stretch) []Stretch {
	if len(all) <= maxStretches {
		return all
	}
	peaks := [5]int64{1, 1, 1, 1, 1}
	for _, s := range all {
		for i, level := range s.all() {
			peaks[i] = max(peaks[i], level)
		}
	}
	for len(all) > maxStretches {
		best, least := 0, math.Inf(1)
		for i := range len(all) - 1 {
			if cost := joiningCost(all[i], all[i+1], peaks); cost < least {
				best, least = i, cost
			}
		}
		all = slices.Replace(all, best, best+2, all[best].join(all[best+1]))
	}
	return all
}

// joiningCost is how much a chart would change. To paint over a gap or an outage costs the most.
func joiningCost(a, b Stretch, peaks [5]int64) (cost float64) {
	for i, level := range a.all() {
		difference := float64(level-b.all()[i]) / float64(peaks[i])
		cost += difference * difference
	}
	cost *= math.Sqrt(float64(min(a.length(), b.length())))
	if gap := b.From - a.To; a.isBlind() != b.isBlind() || gap > shortGap && (a.HasVisitors() || b.HasVisitors()) {
		cost += 1e9 + float64(gap+min(a.length(), b.length()))
	}
	return cost
}
