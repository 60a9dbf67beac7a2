package room

import (
	"cmp"
	"math"
	"slices"
	"time"

	"seawall/internal/loop"
	"seawall/room/internal/ledger"
)

// A supply is what the pods behind a room can take. The zero supply is nothing.
type supply struct {
	seats int64
	share float64
}

// Supply bounds a line whose Rules are Supplied to a number of seats, and then to
// a share of its seats and its rate. Nobody who is inside loses a seat by it.
func (l *Line) Supply(seats int64, share float64) {
	next := supply{seats, share}
	if was := l.supply.Swap(&next); *was != next {
		loop.Wake(l.outbox.ready)
	}
}

// A Limit names what keeps the next visitor out.
type Limit string

// The limits.
const (
	ByNothing  Limit = "nothing"
	ByRedis    Limit = "redis"
	ByOperator Limit = "operator"
	ByOpening  Limit = "opening"
	ByGuard    Limit = "guard"
	ByPods     Limit = "pods"
	ByCapacity Limit = "capacity"
	ByRate     Limit = "rate"
)

// within lowers the terms to a supply. A capacity of zero would mean no bound, so
// a room without seats stops calling, which also keeps its calls from lapsing.
func (t *terms) within(s supply) {
	seats := min(cmp.Or(t.Capacity, math.MaxInt64), s.seats)
	if seats != math.MaxInt64 && seats != t.Capacity {
		t.bound = ByPods
	}
	if s.share < 1 && seats > 0 {
		t.bound, t.Rate = ByGuard, t.Rate*cmp.Or(s.share, 1)
	}
	switch {
	case seats == 0 || s.share == 0:
		t.Calling, t.starved = false, t.Calling
	case seats != math.MaxInt64:
		t.Capacity = int64(math.Ceil(float64(seats) * s.share))
	}
}

func (m moment) limit() Limit {
	switch waiting := m.Joined > m.Called || m.Standing > 0; {
	case m.down || m.Settling:
		return ByRedis
	case m.time < m.OpensAt:
		return ByOpening
	case m.starved:
		return m.bound
	case !m.Calling && m.mode != Off:
		return ByOperator
	case m.Capacity > 0 && m.Inside+m.Awaited+m.Standing >= m.Capacity && m.mode != Off:
		return cmp.Or(m.bound, ByCapacity)
	case !waiting || m.Rate == 0 || m.mode == Off:
		return ByNothing
	case m.bound == ByGuard:
		return ByGuard
	}
	return ByRate
}

// A Demand is what a line asks of the pods behind it.
type Demand struct {
	// Waiting includes those who have been called and may still come.
	Inside, Waiting int64
	// Capacity is the room's own, whatever its supply.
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
	m := l.moment()
	d := Demand{Inside: m.Inside, Capacity: cmp.Or(m.settings.Capacity, m.setup.Capacity), Read: m.read, Partial: m.down || m.Settling}
	d.Shut = m.time < m.OpensAt || !m.Calling && !m.starved
	if m.mode != SoldOut && m.mode != Off {
		d.Waiting, d.OpensAt = m.Joined-m.Called+m.Awaited+m.Standing, cmp.Or(m.settings.OpensAt, m.setup.OpensAt)
	}
	return d
}

// mostArrivals bounds the samples of a line's growth.
const mostArrivals = 2048

// arrivals record when the line reached each length, for those not yet called.
type arrivals []arrival

type arrival struct{ joined, at int64 }

// note returns when the first visitor who has not been called joined, or 0. For one
// who joined before this replica started, that is when it started.
func (a *arrivals) note(s *ledger.State) int64 {
	*a = slices.DeleteFunc(*a, func(old arrival) bool { return old.joined <= s.Called || old.at < s.Epoch })
	if n := len(*a); n > 0 && s.Now-(*a)[n-1].at < 1000 {
		(*a)[n-1].joined = s.Joined
	} else if s.Joined > s.Called && (n == 0 || (*a)[n-1].joined < s.Joined) {
		*a = append(*a, arrival{s.Joined, s.Now})
	}
	if len(*a) == 0 {
		return 0
	}
	if len(*a) == mostArrivals {
		for i := range mostArrivals / 2 {
			(*a)[i] = arrival{(*a)[2*i+1].joined, (*a)[2*i].at}
		}
		*a = (*a)[:mostArrivals/2]
	}
	return (*a)[0].at
}
