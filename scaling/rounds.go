package scaling

import (
	"cmp"
	"context"
	"maps"
	"math"
	"time"

	"seawall/internal/loop"
)

const (
	// roundGap is the least time between two rounds, however much is happening.
	roundGap = 20 * time.Millisecond
	// rejoinWithin is how long the others are given to post again after an outage.
	// The first replica that is back would otherwise take its own load for the fleet's.
	rejoinWithin = 3 * time.Second
)

// rounds is the one goroutine that turns a workload's readings into its view.
type rounds struct {
	*Workload
	tally    tally
	others   map[string]*report // the last of each replica, until memory has passed
	heard    time.Time          // when the board last answered in full
	missed   time.Time          // when an exchange last failed
	deaf     bool               // the last exchange failed
	since    time.Time
	pods     reading
	peak     peak
	throttle throttle
	// uncapped is the last round that ended without a ceiling.
	uncapped time.Time
	budget   budget
	// wanted is the last round's demand, and whole that of the last which lacked nothing.
	wanted, whole int64
}

func newRounds(w *Workload) *rounds {
	return &rounds{Workload: w, others: map[string]*report{}, since: time.Now(), peak: peak{}, uncapped: time.Now()}
}

func (r *rounds) run(ctx context.Context) {
	ticker := time.NewTicker(roundEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			r.round()
			return
		case <-ticker.C:
		case <-r.nudge:
			time.Sleep(roundGap)
		}
		r.round()
	}
}

func (r *rounds) round() {
	setup := r.rules.Load()
	rules := &setup.Rules
	rooms := map[string]Demand{}
	for _, room := range rules.Rooms {
		rooms[room.Name()] = room.Demand()
	}
	own := r.report(setup.senses)
	r.learnPods(rules, own, nil)
	seats := r.seats(rules)
	own.Claims = r.budget.claim(seats, rooms)

	live, silent := r.exchange(own)
	now := own.Sent
	r.learnPods(rules, own, live)
	v := &view{Status: Status{Workload: r.name, Replicas: len(live)}}
	if rules.Ready != nil {
		v.Ready = new(r.pods.describe(now))
	}
	r.guard(v, rules, now, live)
	r.estimate(v, rules, now, rooms, live, silent)
	if !rules.Edge {
		r.supply(v, rules, live)
	}
	r.view.Store(v)
	r.changed.send()
	if r.seats(rules) != seats {
		loop.Wake(r.nudge) // the claim was made for another number of pods
	}
}

func (r *rounds) report(senses *senses) *report {
	own := &report{Sent: time.Now(), Since: r.since, Wanted: r.wanted, Throttle: r.throttle}
	r.tally.add(own.Sent, r.requests.Load())
	own.Recent, _ = r.tally.over(memory)
	for i, window := range rateWindows {
		_, own.Rates[i] = r.tally.over(window)
	}
	own.Held, own.HeldSince, _ = r.hold.state()
	own.Pods, own.Guards = senses.read()
	return own
}

// exchange returns the reports of the replicas that are there, this one included,
// and of those that have lately gone. A report that Redis has lost is not forgotten.
func (r *rounds) exchange(own *report) (live, silent []*report) {
	var err error
	if r.board != nil {
		var posted map[string]*report
		posted, err = r.board.exchange(r.replica, own)
		maps.Copy(r.others, posted)
	}
	switch {
	case err != nil && !r.deaf:
		r.log.Warn("cannot reach the other replicas; the last demand stands", "error", err)
	case err == nil && r.deaf:
		r.log.Info("the other replicas can be reached again")
	}
	if r.deaf = err != nil; r.deaf {
		r.missed = time.Now()
	} else if own.Sent.Sub(r.missed) >= rejoinWithin {
		r.heard = own.Sent
	}

	live = []*report{own}
	for replica, other := range r.others {
		switch age := own.Sent.Sub(other.Sent); {
		case age > memory:
			delete(r.others, replica)
		case age > silence:
			silent = append(silent, other)
		default:
			live = append(live, other)
		}
		if other.Since.Before(r.since) {
			r.since = other.Since
		}
	}
	return live, silent
}

// learnPods prefers this replica's own sight, then another's, then the last count.
func (r *rounds) learnPods(rules *Rules, own *report, live []*report) {
	if own.Pods.good() || own.Pods.Of != r.pods.Of {
		r.pods = own.Pods
	}
	if rules.Ready == nil || own.Pods.good() || live == nil {
		return
	}
	best := r.pods.lost("not seen")
	for _, other := range r.others {
		best = best.better(other.Pods.lost("not seen"))
	}
	for _, other := range live {
		best = best.better(other.Pods)
	}
	if r.pods = best; !best.good() {
		r.pods.Problem = cmp.Or(own.Pods.Problem, "no answer yet")
	}
	r.tellHold(best)
}

// seats returns how many visitors the ready pods can take.
func (r *rounds) seats(rules *Rules) int64 {
	if rules.Ready == nil || rules.VisitorsPerPod == 0 {
		return math.MaxInt64
	}
	return int64(r.pods.Value) * rules.VisitorsPerPod
}

// guard judges the newest reading that any replica has of each guard.
func (r *rounds) guard(v *view, rules *Rules, now time.Time, live []*report) {
	for _, other := range live {
		r.throttle.merge(other.Throttle)
	}
	allowed, stopping := 1.0, false
	v.Guards = []GuardStatus{}
	for _, g := range rules.Guards {
		best := live[0].Guards[g.Name]
		for _, other := range live[1:] {
			best = best.better(other.Guards[g.Name])
		}
		share, state := g.judge(best)
		allowed, stopping = min(allowed, share), stopping || state == "stopping"
		v.Guards = append(v.Guards, GuardStatus{Name: g.Name, State: state, Max: g.Max, Reading: best.describe(now)})
	}
	pods := r.peak.note(now, int64(r.pods.Value))
	switch {
	case !r.pods.known() && r.throttle.Ceiling == 0:
		pods = r.wanted
	case r.throttle.Ceiling > 0 && now.Sub(r.uncapped) > podsStartWithin:
		pods = r.throttle.Ceiling
	}
	if len(rules.Guards) == 0 {
		r.throttle = throttle{}
	}
	r.throttle.step(now, rules.Recovery, allowed, stopping, pods)
	if v.Share, v.Ceiling = r.throttle.share(now, rules.Recovery), r.throttle.Ceiling; v.Ceiling == 0 {
		r.uncapped = now
	}
}

func (r *rounds) supply(v *view, rules *Rules, live []*report) {
	seats := r.seats(rules)
	var claims []map[string]int64
	for _, other := range live {
		claims = append(claims, other.Claims)
	}
	if r.deaf && len(rules.Rooms) > 1 {
		r.budget.shrink()
	} else {
		r.budget.grant(seats, claims)
	}
	for _, room := range rules.Rooms {
		if seats == math.MaxInt64 {
			room.Supply(seats, v.Share)
		} else {
			room.Supply(r.budget.grants[room.Name()], v.Share)
		}
	}
}
