package room

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"seawall/room/internal/linestate"
)

const (
	// paceEvery is how often, in milliseconds, the stored pace is brought up to date. A gap
	// of over paceGap is an outage or a restart, which says nothing of how visitors behave.
	paceEvery, paceGap = 1000, 5000
	maxCohorts         = 40
	// What has been measured fades once it is both memorySeconds old and memoryEvents ago.
	// So a small room remembers for long enough to be steady, and a large one follows a change.
	memorySeconds, memoryEvents = 300, 1000
	// trustAfter is the number of calls, admissions or seconds that count for as much as the first guess.
	trustAfter = 10
	// settledAfter is the number of calls after which the line makes up for its no-shows.
	// Until then it admits more slowly than it will.
	settledAfter = 40
)

// A pace is what has been measured of how a line moves. It is kept in the store as JSON, where
// whichever replica comes first brings it up to date. So all replicas estimate alike, also
// one that has just started. It only informs estimates, and so one that cannot be read begins anew.
type pace struct {
	// These are the line's own figures when the pace was last brought up to date.
	Epoch    int64 `json:"epoch"`
	At       int64 `json:"at"`
	Admitted int64 `json:"admitted"`
	Overdue  int64 `json:"overdue"`
	Missed   int64 `json:"missed"`
	Queued   bool  `json:"queued"` // some had not been called
	// Unqueued is the last rank that was called before a line was seen. Those up to it
	// mostly walked in, and so had no chance to fail to show.
	Unqueued int64 `json:"unqueued"`

	// Inside holds the sessions by when they began, oldest first.
	Inside []cohort `json:"inside"`
	Stays  stays    `json:"stays"`

	// NoShows of Calls did not come.
	Calls   float64 `json:"calls"`
	NoShows float64 `json:"no_shows"`
	// Seats stood empty for Vacant seconds in all, while they were held for the last Seated visitors.
	Vacant float64 `json:"vacant"`
	Seated float64 `json:"seated"`
	// For Paced seconds the rate alone held the line back, and Unused seconds' worth of it went
	// unused, since visitors come at their polls and not at the moment of their call.
	Paced  float64 `json:"paced"`
	Unused float64 `json:"unused"`
}

// A cohort is some sessions that began at about one time.
type cohort struct {
	Began int64 `json:"at"`
	N     int64 `json:"n"`
}

func parsePace(text string) *pace {
	p := new(pace)
	if json.Unmarshal([]byte(text), p) != nil {
		return new(pace)
	}
	return p
}

func (p *pace) encode() string {
	text, _ := json.Marshal(p) // it fails only for a number that is not finite, and nothing is then stored
	return string(text)
}

// isDue reports whether the pace should be brought up to date. That of an empty room needs no upkeep.
func (p *pace) isDue(s *linestate.State) bool {
	idle := len(p.Inside) == 0 && p.Admitted == s.Admitted && s.Inside == 0 && s.Overdue == s.Joined && s.Stays == ""
	return s.Now-p.At >= paceEvery && !idle
}

// showRate returns the share of the called who come.
func (p *pace) showRate() float64 { return min(max(1-p.NoShows/(p.Calls+trustAfter), 0.01), 1) }

// handover returns the seconds for which a seat stands empty between two visitors.
func (p *pace) handover() float64 { return (p.Vacant + trustAfter*pollLag) / (p.Seated + trustAfter) }

// rateUsed returns the share of its rate at which the line really admits.
func (p *pace) rateUsed() float64 { return min(max(1-p.Unused/(p.Paced+trustAfter), 0.5), 1) }

// advance returns the pace as of a later state of the line.
func (p pace) advance(s *linestate.State, rules linestate.Rules) *pace {
	missed := s.Called - s.Reserved - s.AwaitingSeat - s.Admitted
	if p.Epoch != s.Epoch {
		// The line may have been in use before any pace was kept, or have been reset after a rehearsal.
		p = pace{Epoch: s.Epoch, Admitted: s.Admitted}
	}
	if session := float64(rules.Session) / 1000; p.Stays.Session != session {
		p.Stays = stays{Session: session}
	}
	seconds, admitted := float64(max(s.Now-p.At, 0))/1000, max(s.Admitted-p.Admitted, 0)
	p.Inside = slices.Clone(p.Inside)
	if seconds > paceGap/1000 || s.Recovering {
		p.followSessions(s, 0, admitted, &stays{Session: p.Stays.Session})
	} else {
		p.Stays.fade(fading(seconds, float64(admitted)))
		p.followSessions(s, seconds, admitted, &p.Stays)
		p.countNoShows(s, seconds, missed)
		if rules.Calling && s.Now >= rules.FirstOpening() && p.Queued && s.Called < s.Joined {
			p.measureDelays(s, rules, seconds, float64(admitted))
		}
	}
	if !p.Queued {
		p.Unqueued = s.Called
	}
	p.Queued = s.Called < s.Joined
	p.At, p.Admitted, p.Overdue, p.Missed = s.Now, s.Admitted, s.Overdue, missed
	return &p
}

// countNoShows takes in the calls that have become overdue. missed is the number of all such
// calls that have led to no admission, and falls again when a visitor was only late.
func (p *pace) countNoShows(s *linestate.State, seconds float64, missed int64) {
	calls := float64(max(s.Overdue-max(p.Overdue, p.Unqueued, s.Unmeasured), 0))
	by := fading(seconds, calls)
	p.Calls, p.NoShows = p.Calls*by+calls, max(p.NoShows*by+min(float64(missed-p.Missed), calls), 0)
}

// measureDelays takes in some seconds in which the line was admitting, and visitors were waiting.
func (p *pace) measureDelays(s *linestate.State, rules linestate.Rules, seconds, admitted float64) {
	free, called, by := rules.Capacity-s.Inside, s.Reserved+s.AwaitingSeat, fading(seconds, admitted)
	p.Vacant, p.Seated = p.Vacant*by+float64(max(min(free, called), 0))*seconds, p.Seated*by+admitted
	if rules.Rate > 0 && p.Calls >= settledAfter && (rules.Capacity == 0 || free > called) {
		p.Paced, p.Unused = p.Paced*by+seconds, p.Unused*by+seconds-admitted/rules.Rate
	}
}

// fading returns the share of a measure that is left after some time and some events.
func fading(seconds, events float64) float64 {
	return math.Exp(-min(seconds/memorySeconds, events/memoryEvents))
}

// followSessions brings the cohorts up to date, and records in a table what became of them in the last seconds.
func (p *pace) followSessions(s *linestate.State, seconds float64, admitted int64, table *stays) {
	midway := s.Now - int64(seconds*500)
	gone := admitted - s.Inside
	for _, c := range p.Inside {
		gone += c.N
	}
	if arrived := admitted - min(gone, 0); arrived > 0 {
		p.Inside = append(p.Inside, cohort{midway, arrived})
	}
	for field := range strings.FieldsSeq(s.Stays) {
		if stay, err := strconv.ParseInt(field, 10, 64); err == nil && gone > 0 {
			p.nearest(midway-stay).N--
			table.end(1, float64(stay)/1000, seconds/2)
			gone--
		}
	}
	// The others have idled out, or were too many for the store to list. They are taken to be the oldest.
	for i := range p.Inside {
		c := &p.Inside[i]
		age, n := float64(s.Now-c.Began)/1000, min(max(gone, 0), c.N)
		c.N, gone = c.N-n, gone-n
		table.end(float64(n), max(age-seconds/2, 0), seconds/2)
		table.spend(float64(c.N), age-seconds, age)
	}
	p.Inside = slices.DeleteFunc(p.Inside, func(c cohort) bool { return c.N <= 0 })
	for len(p.Inside) > maxCohorts {
		p.mergeCohorts()
	}
}

// nearest returns the cohort that is closest to a time, of those that are not empty. There must be one.
func (p *pace) nearest(began int64) (best *cohort) {
	distance := func(c *cohort) int64 { return max(c.Began-began, began-c.Began) }
	for i := range p.Inside {
		if c := &p.Inside[i]; c.N > 0 && (best == nil || distance(c) < distance(best)) {
			best = c
		}
	}
	return best
}

// mergeCohorts joins the two neighbours whose sessions this moves the least.
func (p *pace) mergeCohorts() {
	best, least := 0, math.Inf(1)
	for i := range len(p.Inside) - 1 {
		a, b := p.Inside[i], p.Inside[i+1]
		gap := float64(b.Began - a.Began)
		if cost := gap * gap * float64(a.N) * float64(b.N) / float64(a.N+b.N); cost < least {
			best, least = i, cost
		}
	}
	a, b := &p.Inside[best], p.Inside[best+1]
	a.Began += int64(float64(b.Began-a.Began) * float64(b.N) / float64(a.N+b.N))
	a.N += b.N
	p.Inside = slices.Delete(p.Inside, best+1, best+2)
}
