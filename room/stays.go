package room

import (
	"math"
	"slices"
)

const (
	// A band of ages ends at twice the age of the one bandsPerDoubling before it.
	bandsPerDoubling = 3
	// The band firstIdle begins at the age of one session, which is the earliest
	// that an idle visitor loses its seat. Those before it reach down to a thousandth of that.
	firstIdle, bands = 10*bandsPerDoubling + 1, 14*bandsPerDoubling + 1
	// youngest is the least age, in seconds, at which a band ends.
	youngest = 0.5

	// A guess weighs as much as guessWeight endings, and each band has carried times the weight of the next in it.
	guessWeight, carried = 2, 0.4
	// activeShare is the part of a session for which an idle visitor is guessed to have been active first.
	activeShare = 0.02
)

// stays is a life table of a room's sessions: for each band of ages, how long sessions have
// spent at that age, and how many ended there. Since those who are still inside count too,
// the first few who leave do not make every stay look short. Ages are in seconds.
type stays struct {
	Session float64        `json:"session"`
	Spent   [bands]float32 `json:"spent"`
	Ended   [bands]float32 `json:"ended"`
}

// edge returns the age at which a band begins.
func (s *stays) edge(band int) float64 {
	if age := s.Session * math.Exp2(float64(band-firstIdle)/bandsPerDoubling); band > 0 && age >= youngest {
		return age
	}
	return 0
}

func (s *stays) band(age float64) int {
	band := firstIdle + int(math.Floor(bandsPerDoubling*math.Log2(max(age, youngest/2)/s.Session)))
	for band+1 < bands && s.edge(band+1) <= age {
		band++ // the youngest bands are one
	}
	return min(max(band, 0), bands-1)
}

// spend records that n sessions have lasted from one age to another.
func (s *stays) spend(n, from, to float64) {
	from = max(from, 0)
	for band, last := s.band(from), s.band(to); band <= last; band++ {
		until := to
		if band < last {
			until = s.edge(band + 1)
		}
		s.Spent[band] += float32(n * max(until-from, 0))
		from = until
	}
}

// end records that n sessions have ended at an age, which they reached in the last so many seconds.
func (s *stays) end(n, age, seconds float64) {
	s.spend(n, age-seconds, age)
	s.Ended[s.band(age)] += float32(n)
}

func (s *stays) fade(by float64) {
	for band := range bands {
		s.Spent[band] *= float32(by)
		s.Ended[band] *= float32(by)
	}
}

// tooYoung reports whether a room has yet to show how long its visitors stay. It has once a tenth
// of its seats have come free, or a quarter of a session has passed. A room of under ten
// seats may show nothing for long, so there the guess has to do.
func (s *stays) tooYoung(capacity int64) bool {
	var ended float32
	for _, n := range s.Ended {
		ended += n
	}
	return ended < float32(min(capacity/10, memoryEvents/2)) && s.Spent[s.band(s.Session/4)] == 0
}

// A survival says how sessions thin out as they age.
type survival struct {
	// hazard is the share that ends each second in a band, and before is its integral up to the band's edge.
	edge, hazard, before [bands]float64
	mean                 float64 // the mean stay
}

// survival fills the gaps in the table with a guess, so that a small room does not swing with each
// visitor. The guess for a band is that sessions end as they do in it and just before it, and no more
// slowly than over all ages so far. Until one has ended, it is that all idle out.
func (s *stays) survival() *survival {
	var (
		v                            survival
		ended, spent                 float64 // in all bands so far
		nearEnded, nearSpent, before float64
	)
	for band := range bands {
		v.edge[band], v.before[band] = s.edge(band), before
		width := s.edge(band+1) - v.edge[band]
		if width == 0 {
			continue
		}
		endedHere, spentHere := float64(s.Ended[band]), float64(s.Spent[band])
		ended, spent = ended+endedHere, spent+spentHere
		if spentHere > 0 {
			nearEnded, nearSpent = nearEnded*carried+endedHere, nearSpent*carried+spentHere
		}
		guess := max(nearEnded/max(nearSpent, 0.001), ended/max(spent, 0.001))
		if band >= firstIdle {
			guess = max(guess, 1/(s.Session*activeShare))
		}
		hazard := guess * (endedHere + guessWeight) / (guess*spentHere + guessWeight)
		if hazard*width < 1e-6 {
			v.mean += math.Exp(-before) * width
		} else {
			v.mean += math.Exp(-before) * -math.Expm1(-hazard*width) / hazard
		}
		v.hazard[band], before = hazard, before+hazard*width
	}
	return &v
}

// lost returns the negative logarithm of the share of sessions that reach an age.
func (v *survival) lost(age float64) float64 {
	if age <= 0 {
		return 0
	}
	next, _ := slices.BinarySearch(v.edge[:], age)
	return v.before[next-1] + v.hazard[next-1]*(age-v.edge[next-1])
}
