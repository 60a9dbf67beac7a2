package room

import (
	"math"
	"slices"
	"time"

	"seawall/room/internal/linestate"
)

const (
	// forecastEvery is how often, in milliseconds, a replica forecasts anew while anyone waits.
	forecastEvery = 400
	// A forecast follows each seat through forecastStays visitors, in stepsPerStay steps for each.
	forecastStays, stepsPerStay = 6, 16
	// pollLag is the usual time, in seconds, from a call to the poll that answers it.
	pollLag = 0.75
)

// A forecast says when the line will have admitted so many more. Sessions that began together
// end together, so after an opening or a pause a full room admits in waves, and an average speed
// would be wrong by up to a whole stay. A forecast never changes, and a poll only looks it up.
type forecast struct {
	at int64 // when it was made
	// capacity and ruleRate are those for which it was made, and rate is as much of the second as the line uses.
	capacity       int64
	ruleRate, rate float64

	called   int64   // the frontier
	pending  float64 // how many of the called are still to come
	showRate float64

	// admitted holds the admissions up to each step of so many seconds. After
	// the last, they go on at speed. It is nil for a room without a capacity.
	admitted    []float64
	step, speed float64
	// guessed says that the length of a stay is not known yet, so that the seats may come free far sooner.
	guessed bool
}

// forecastAfter returns the forecast for a view, which is the last one while that is recent. It is nil if nobody waits.
// s is the view's state with its lanes merged.
func (v *view) forecastAfter(last *forecast, s *linestate.State, rules linestate.Rules) *forecast {
	switch {
	case s.Waiting() == 0 && v.Reserved+v.AwaitingSeat == 0:
		return nil
	case last != nil && last.at >= max(v.Now-forecastEvery, v.Epoch+1) && last.capacity == rules.Capacity && last.ruleRate == rules.Rate:
		return last
	}
	p := v.pace.advance(s, rules)
	f := &forecast{at: v.Now, capacity: rules.Capacity, ruleRate: rules.Rate, rate: rules.Rate * p.rateUsed(), called: s.Called, showRate: p.showRate()}
	// Those who will not come stay among the Reserved for far longer than those who will.
	noShows := (1 - f.showRate) * float64(s.Called-s.Overdue)
	f.pending = float64(v.AwaitingSeat) + max(float64(v.Reserved)-noShows, 0)
	if f.capacity > 0 {
		f.guessed = p.Stays.tooYoung(f.capacity)
		f.followSeats(p)
	}
	return f
}

// followSeats plays the room forward: at each step, the seats that have come free are filled as far as the rate allows.
func (f *forecast) followSeats(p *pace) {
	survival, handover := p.Stays.survival(), p.handover()
	turn := survival.mean + handover
	f.step, f.speed = turn/stepsPerStay, float64(f.capacity)/turn
	most := math.Inf(1)
	if f.rate > 0 {
		f.speed, most = min(f.speed, f.rate), f.rate*f.step
	}

	// free counts the seats at each step that no session holds which has begun so far.
	var free, staying [forecastStays*stepsPerStay + 1]float64
	for i := range free {
		free[i] = float64(f.capacity)
		staying[i] = math.Exp(-survival.lost((float64(i)+0.5)*f.step - handover))
	}
	for _, c := range p.Inside {
		age := float64(f.at-c.Began) / 1000
		lost := survival.lost(age)
		for i := range free {
			free[i] -= float64(c.N) * math.Exp(lost-survival.lost(age+max(float64(i)*f.step-handover, 0)))
		}
	}
	f.admitted = make([]float64, len(free))
	f.admitted[0] = min(max(free[0], 0), most)
	for i, sum := 1, 0.0; i < len(free); i++ {
		n := min(max(free[i], 0)/max(staying[0], 0.5), most)
		for later := i; later < len(free); later++ {
			free[later] -= n * staying[later-i]
		}
		sum += n
		f.admitted[i] = max(sum, f.admitted[0])
	}
}

// secondsTo returns the time from the forecast to the admission of a rank, and the time that the rate alone would take.
func (f *forecast) secondsTo(rank int64) (seconds, byRate float64) {
	// A half marks the moment by which the visitor is as likely as not to be in.
	n := max(f.pending+float64(rank-f.called-1)*f.showRate, 0) + 0.5
	if f.rate > 0 {
		byRate = n / f.rate
	}
	switch i, _ := slices.BinarySearch(f.admitted, n); i {
	case 0:
	case len(f.admitted):
		seconds = float64(i-1)*f.step + (n-f.admitted[i-1])/f.speed
	default:
		seconds = (float64(i) - (f.admitted[i]-n)/(f.admitted[i]-f.admitted[i-1])) * f.step
	}
	return max(seconds, byRate), byRate
}

// estimate returns the likely wait of a rank, or 0 if the line is not moving, or this replica has yet to see it.
// guessed says that the wait is that of a room in which all idle out, and may be many times too long.
func (m snapshot) estimate(rank int64) (wait time.Duration, guessed bool) {
	f := m.forecast
	if !m.Calling || m.down || f == nil {
		return 0, false
	}
	seconds, byRate := f.secondsTo(m.called + m.callsUntil(rank))
	left := max(seconds-float64(m.time-f.at)/1000, 1)
	return time.Duration(min(left, 1e7) * float64(time.Second)), f.guessed && seconds > 1.25*byRate
}
