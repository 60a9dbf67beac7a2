package room

import (
	"cmp"
	"time"

	"seawall/internal/keyring"
	"seawall/room/internal/linestate"
)

// Rules are a line's settings from the configuration file.
type Rules struct {
	Keys     keyring.Set // must hold a key that signs
	Capacity int64       // 0 for no bound
	Rate     float64     // admissions a second; 0 for no bound
	Session  time.Duration
	// MaxSession ends a session however active it is. It must be at least Session, or 0 for the default.
	MaxSession time.Duration
	CallWindow time.Duration
	OpensAt    time.Time
	ClosesAt   time.Time
	MaxWaiting int64
	// RequireLogin gives places only to accounts, and one to each.
	RequireLogin bool
	Observe      bool
	// Supplied says that a workload's ready pods bound the seats too, through Line.Supply.
	Supplied bool

	PlacesPerAddress int64 // 0 for no bound
	Challenge        ChallengeRules
	Lanes            []LaneRules
	// CodesOnly closes the general lane to newcomers.
	CodesOnly bool
}

// A Mode says what a line is doing.
type Mode string

// The modes.
const (
	Running   Mode = "running"
	Paused    Mode = "paused"    // visitors join, and none is admitted
	Draining  Mode = "draining"  // none joins, and those in line are served
	Shut      Mode = "closed"    // none joins or is admitted; those inside finish
	SoldOut   Mode = "sold_out"  // the same, and visitors are told why
	Off       Mode = "off"       // everyone is forwarded
	Observing Mode = "observing" // everyone is forwarded, and the line runs unseen
)

// IsOver reports whether the sale has ended.
func (m Mode) IsOver() bool { return m == Shut || m == SoldOut }

// usualMode returns the mode of a room that no operator has given one.
func (r *Rules) usualMode() Mode {
	if r.Observe {
		return Observing
	}
	return Running
}

// effectiveRules are the file's Rules after the operator's Settings and the pods' capacity.
type effectiveRules struct {
	linestate.Rules
	mode     Mode
	closesAt int64
	// bound is set if the pods' capacity has lowered the rules, and starved if it alone
	// keeps the line from calling. seatless says that it leaves no seat, whatever else does.
	bound             Limit
	starved, seatless bool
}

// resolve returns the rules that are in force at the time now.
func (r *setup) resolve(s *Settings, pods podCapacity, version, now int64) effectiveRules {
	t := effectiveRules{mode: cmp.Or(s.Mode, r.usualMode()), Rules: linestate.Rules{
		Version:    version,
		Capacity:   cmp.Or(s.Capacity, r.Capacity),
		Rate:       cmp.Or(s.Rate, r.Rate),
		Session:    r.Session.Milliseconds(),
		Window:     r.CallWindow.Milliseconds(),
		MaxWaiting: r.MaxWaiting,
		OpensAt:    unixMilli(cmp.Or(s.OpensAt, r.OpensAt)),
		Lanes:      r.storeLanes, CodesOnly: r.CodesOnly, PlacesPerAddress: r.PlacesPerAddress,
	}}
	switch t.closesAt = unixMilli(cmp.Or(s.ClosesAt, r.ClosesAt)); {
	case t.mode == Off, t.mode == Observing, t.mode.IsOver():
	case s.OutOfStock:
		t.mode = SoldOut
	case t.closesAt != 0 && now >= t.closesAt:
		t.mode = Shut
	}
	t.Joining = t.mode != Draining && !t.mode.IsOver()
	t.Calling = t.mode != Paused && !t.mode.IsOver() && t.mode != Off
	if s.Open.activeAt(now) {
		t.Capacity, t.Rate, t.Calling = 0, s.Open.Rate, true
	} else if r.Supplied {
		t.limitTo(pods)
	}
	return t
}

// closed reports whether those in line will never be called.
func (t effectiveRules) closed() bool { return t.mode.IsOver() && !t.Calling }
