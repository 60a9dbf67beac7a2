package room

import (
	"cmp"
	"time"
)

// A Status is a line as this replica last saw it.
type Status struct {
	Room string `json:"room"`
	Mode Mode   `json:"mode"`
	// Capacity, Rate, OpensAt and ClosesAt are those in force.
	Capacity int64     `json:"capacity"`
	Rate     float64   `json:"rate"`
	OpensAt  time.Time `json:"opens_at,omitzero"`
	ClosesAt time.Time `json:"closes_at,omitzero"`
	// Seats is the number that can be used now, which is 0 without a pod. It is nil if there is no bound.
	Seats *int64 `json:"seats,omitzero"`
	// OwnCapacity and OwnRate are the room's, whatever its pods and guards allow.
	OwnCapacity int64   `json:"own_capacity"`
	OwnRate     float64 `json:"own_rate"`
	// Configured is what the Overrides replace.
	Configured Settings  `json:"configured"`
	Emergency  Emergency `json:"emergency,omitzero"`
	Overrides  Settings  `json:"overrides"`
	LimitedBy  Limit     `json:"limited_by"`

	Waiting      int64 `json:"waiting"` // not yet called, no-shows included
	AwaitingSeat int64 `json:"standing"`
	Held         int64 `json:"held"` // seats that are kept for the called who have yet to come
	Inside       int64 `json:"inside"`
	Presumed     int64 `json:"presumed"` // of Inside, those whose leases were lost
	Joined       int64 `json:"joined"`
	Admitted     int64 `json:"admitted"`

	// Lanes is empty for a room that has only its general lane.
	Lanes []LaneStatus `json:"lanes,omitzero"`

	NoShowShare       float64 `json:"no_show_share"`
	WaitSeconds       float64 `json:"wait_seconds"` // the estimate for a newcomer
	OldestWaitSeconds float64 `json:"oldest_wait_seconds"`

	Replicas   int64 `json:"replicas"`
	Reachable  bool  `json:"reachable"`
	Recovering bool  `json:"recovering"`
	// Idle says that nobody is in the line or the room.
	Idle bool `json:"idle"`
	// Resting says that this replica reads the line only when it hears of a change.
	Resting bool `json:"-"`
	// ChallengeFailing says that this replica's last check of a Turnstile token got no verdict.
	ChallengeFailing bool `json:"challenge_failing,omitzero"`
	// Unknown says that this replica has never read the line, so that its figures mean nothing.
	Unknown bool `json:"unknown,omitzero"`
	// RedisFull says that Redis is over its maxmemory, so that newcomers wait without a place.
	RedisFull     bool    `json:"redis_full,omitzero"`
	Unsaved       string  `json:"unsaved,omitzero"`     // what a restart would lose, and why
	AgeSeconds    float64 `json:"age_seconds,omitzero"` // absent if Unknown
	OffsetSeconds float64 `json:"clock_offset_seconds"` // the shared clock, less ours
}

// Status returns the line as this replica last saw it.
func (l *Line) Status() Status {
	m := l.snapshot()
	read, reachable := l.freshness(&m)
	s := Status{
		Seats: m.seats(), OwnCapacity: cmp.Or(m.settings.Capacity, m.setup.Capacity), OwnRate: cmp.Or(m.settings.Rate, m.setup.Rate),
		Configured: Settings{Capacity: m.setup.Capacity, Rate: m.setup.Rate, OpensAt: m.setup.OpensAt, ClosesAt: m.setup.ClosesAt},
		Held:       m.Reserved, Joined: m.joined(), Resting: m.resting, Idle: m.known() && m.Inside+m.waiting()+m.AwaitingSeat+m.Reserved == 0,
		Room: l.name, Mode: m.mode, Capacity: m.Capacity, Rate: m.Rate, Overrides: m.settings.Settings, LimitedBy: m.limit(),
		Waiting: m.waiting(), AwaitingSeat: m.AwaitingSeat, Inside: m.Inside, Presumed: m.Presumed,
		Admitted: m.Admitted, Lanes: m.laneStatuses(), WaitSeconds: m.newcomersWait(&m.Lane),
		Replicas: l.replicas(m.view), Reachable: reachable, Recovering: m.Recovering, Unsaved: l.unsaved(),
		Unknown: !m.known(), RedisFull: m.OutOfMemory && !m.down,
		ChallengeFailing: m.setup.Challenge.Turnstile != nil && l.turnstile.failing.Load(),
	}
	if m.closesAt != 0 {
		s.ClosesAt = time.UnixMilli(m.closesAt).UTC()
	}
	if m.OpensAt != 0 {
		s.OpensAt = time.UnixMilli(m.OpensAt).UTC()
	}
	if open, ok := l.emergency.inForce(m); ok {
		s.Emergency = open
	}
	if m.known() {
		s.NoShowShare, s.AgeSeconds = 1-m.ShowRate, max(time.Since(read), time.Microsecond).Seconds()
		s.OffsetSeconds = float64(m.time-time.Now().UnixMilli()) / 1000
	}
	if m.firstJoined != 0 {
		s.OldestWaitSeconds = float64(m.time-m.firstJoined) / 1000
	}
	return s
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

func (m snapshot) limit() Limit {
	switch waiting := m.othersWait; {
	case m.down || m.Recovering:
		return ByRedis
	case m.time < m.FirstOpening():
		return ByOpening
	case m.starved:
		return m.bound
	case !m.Calling && m.mode != Off:
		return ByOperator
	case m.Capacity > 0 && m.Inside+m.Reserved+m.AwaitingSeat >= m.Capacity && m.mode != Off:
		return cmp.Or(m.bound, ByCapacity)
	case !waiting && m.time < m.OpensAt && m.Waiting() > 0:
		return ByOpening
	case !waiting || m.Rate == 0 || m.mode == Off:
		return ByNothing
	case m.bound == ByGuard:
		return ByGuard
	}
	return ByRate
}
