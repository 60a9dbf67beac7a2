package scaling

import "time"

// guessCeilingFor is how long after its first complete round a replica without a checkpoint
// goes on learning what the pods carry. It covers the first measurement of the request rate.
const guessCeilingFor = 3 * time.Second

// A guardState is what the guards have decided so far.
type guardState struct {
	throttle throttle
	shares   guardShares // replaced and never changed, since reports refer to it
	stepped  time.Time   // when shares was worked out
	// inherited says that a ceiling has come from another replica, or from the checkpoint.
	inherited bool
}

func (s *guardState) merge(other throttle) {
	s.throttle.merge(other)
	s.inherited = s.inherited || other.Ceiling > 0
}

// applyGuards sets the view's share and ceiling from the newest reading that any replica has
// of each guard. live begins with this replica's report.
func (r *reconciler) applyGuards(v *view, rules *Rules, now time.Time, live []*report) {
	s := &r.guards
	for _, other := range live[1:] {
		s.merge(other.Throttle)
	}
	allowed, stopping, blind := 1.0, false, false
	shares := guardShares{}
	v.Guards = []GuardStatus{}
	for _, g := range rules.Guards {
		best := live[0].Guards[g.Name]
		for _, other := range live[1:] {
			best = best.better(other.Guards[g.Name])
		}
		share, state := g.judge(best)
		if state == GuardUnknown {
			shares[g.Name] = min(g.shareWhileUnknown(best), s.lowestShare(g.Name, live))
			share, blind = min(share, shares[g.Name]), true
		} else {
			shares[g.Name] = min(share, s.risenShare(g.Name, live, now, rules.Recovery))
		}
		allowed, stopping = min(allowed, share), stopping || state == GuardStopping
		v.Guards = append(v.Guards, GuardStatus{Name: g.Name, State: state, Max: g.Max, Reading: best.describe(now)})
	}
	s.shares, s.stepped = shares, now

	if len(rules.Guards) == 0 {
		s.throttle = throttle{}
	}
	r.peakPods = r.peak.note(now, int64(r.pods.Value))
	s.throttle.step(now, rules.Recovery, allowed, stopping, r.podsForCeiling(now))
	v.Share, v.Ceiling = s.throttle.share(now, rules.Recovery), s.throttle.Ceiling
	if blind && !r.resumed {
		v.Share = 0 // the checkpoint may say that this guard had stopped admission
	}
}

// lowestShare returns the least share that any replica has for a guard.
func (s *guardState) lowestShare(name string, live []*report) float64 {
	share := s.shares.of(name)
	for _, other := range live[1:] {
		share = min(share, other.Shares.of(name))
	}
	return share
}

// risenShare returns how far a guard's share may have climbed by now. It takes the others'
// shares only to begin with. They are a round old, and would slow the climb.
func (s *guardState) risenShare(name string, live []*report, now time.Time, recovery time.Duration) float64 {
	if _, begun := s.shares[name]; !begun {
		return s.lowestShare(name, live)
	}
	if recovery <= 0 {
		return 1
	}
	return s.shares.of(name) + float64(now.Sub(s.stepped))/float64(recovery)
}

// podsForCeiling returns the pods that a stop must leave in place.
func (r *reconciler) podsForCeiling(now time.Time) int64 {
	switch t := r.guards.throttle; {
	case t.Ceiling == 0 && !r.pods.known():
		return r.asked
	case !t.CappedAt.IsZero() && now.Sub(t.CappedAt) > podsStartWithin:
		return t.Ceiling
	}
	return int64(r.peakPods.Value)
}

// ceilingIsGuess reports whether a ceiling would rest on nothing from before this replica's start.
func (r *reconciler) ceilingIsGuess(now time.Time) bool {
	first := r.lastComplete.first
	return !r.guards.inherited && (first.IsZero() || now.Sub(first) < guessCeilingFor)
}

// raiseGuessedCeiling keeps a replica that starts during a stop from scaling the workload in.
// The visitors inside show how many pods there were, even if those are not ready now. Where the
// pods are not counted, so do the requests.
func (r *reconciler) raiseGuessedCeiling(v *view, now time.Time, podsForInside int64) {
	if v.Ceiling == 0 || !r.ceilingIsGuess(now) {
		return
	}
	v.Ceiling = max(v.Ceiling, podsForInside)
	if !r.pods.known() {
		v.Ceiling = max(v.Ceiling, v.Terms["requests"])
	}
	r.guards.throttle.Ceiling = v.Ceiling
}
