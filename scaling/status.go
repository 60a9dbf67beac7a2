package scaling

import "time"

// A Status is a workload as this replica sees it, for the whole fleet.
type Status struct {
	Workload string `json:"workload"`
	// Unknown, if set, says why the demand is not known. Neither Pods nor a false Active may
	// then be acted on.
	Unknown string `json:"unknown,omitzero"`
	Pods    int64  `json:"pods"`
	Reason  string `json:"reason"`
	Active  bool   `json:"active"`
	// Terms are the pods for visitors, requests, schedule, held, in_flight and backlog, each alone.
	Terms map[string]int64 `json:"terms"`
	// Partial says that some of the demand cannot be read just now. AgeSeconds is
	// that of its oldest part.
	Partial    bool    `json:"partial"`
	AgeSeconds float64 `json:"age_seconds"`
	Replicas   int     `json:"replicas"`
	// Stale says that the demand has not been read in full for a minute, or ever. Visitors,
	// RequestRate and the Terms that follow from them are then unknown, and Pods is a floor.
	Stale bool `json:"stale,omitzero"`

	Visitors          int64   `json:"visitors"`
	RequestRate       float64 `json:"request_rate"`
	Held              int     `json:"held"`
	HeldHere          int     `json:"held_here"` // by this replica
	OldestHeldSeconds float64 `json:"oldest_held_seconds"`
	// InFlight is the number of followed requests that have been at the pods for over a second.
	InFlight int `json:"in_flight"`
	// Backlog is the number of buffered writes that wait for the pods.
	Backlog int64 `json:"backlog"`
	// ColdStartSeconds is how long the first request was held in this replica's
	// last start from zero.
	ColdStartSeconds float64 `json:"cold_start_seconds"`

	// Ready is nil if the pods are not watched.
	Ready  *Reading      `json:"ready,omitzero"`
	Guards []GuardStatus `json:"guards"`
	// Share is the part of their seats and rates that the guards leave to rooms.
	Share   float64 `json:"share"`
	Ceiling int64   `json:"ceiling,omitzero"`

	// Faults are the ways in which this replica's part in the workload is degraded.
	Faults []Fault `json:"faults,omitzero"`
}

// A Reading is the last value of something that is watched.
type Reading struct {
	// Known says that there has been a value. With a Problem, it is not current.
	Known      bool    `json:"known"`
	Value      float64 `json:"value"`
	AgeSeconds float64 `json:"age_seconds"`
	Problem    string  `json:"problem,omitzero"`
}

// A GuardStatus is a guard's reading, and what follows from it.
type GuardStatus struct {
	Name  string     `json:"name"`
	State GuardState `json:"state"`
	Max   float64    `json:"max"`
	Reading
}

func (r reading) describe(now time.Time) Reading {
	if !r.known() {
		return Reading{Problem: r.Problem}
	}
	return Reading{true, r.Value, max(now.Sub(r.At), 0).Seconds(), r.Problem}
}

// A view is the result of one round. It never changes.
type view struct {
	Status
	read         time.Time // when the oldest part of the demand was read
	heldSince    time.Time
	otherHolders int
}

// Status returns the workload's state from memory.
func (w *Workload) Status() Status {
	v := w.view.Load()
	s := v.Status
	if !v.read.IsZero() {
		s.AgeSeconds = time.Since(v.read).Seconds()
	}

	// A request that is held here counts before the next round has seen it.
	held, since, coldStart := w.hold.stats()
	s.HeldHere = held
	if held > 0 && s.Held == 0 {
		s.Held, s.Active = held, true
		if s.Pods == 0 {
			s.Pods, s.Reason = 1, "a request is held"
		}
	} else {
		since = v.heldSince
	}
	s.ColdStartSeconds = coldStart.Seconds()
	if s.Held > 0 {
		s.OldestHeldSeconds = time.Since(since).Seconds()
	}
	return s
}
