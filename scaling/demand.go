package scaling

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

// A term is one reason to want pods. The greatest wins.
type term struct {
	name string
	pods int64
	why  string
}

func podsFor(demand, perPod float64) int64 {
	if perPod <= 0 {
		return 0
	}
	return int64(math.Ceil(demand / perPod))
}

// estimate works out the pods that are wanted, and whether any is.
func (r *reconciler) estimate(v *view, rules *Rules, now time.Time, rooms map[string]Demand, live, silent []*report) {
	v.read, v.Partial = r.fleet.lastComplete, r.fleet.lastComplete.Before(now)
	var inside, opening int64 // opening counts the rooms that are about to open as full
	opens, inLine := false, false
	for _, d := range rooms {
		visitors := d.wanted()
		if rules.Edge {
			visitors = d.Inside + d.Waiting
		}
		v.Visitors += visitors
		if rules.Opening.covers(d.OpensAt, now) {
			opens, visitors = true, max(visitors, d.Capacity, 1)
		}
		opening += visitors
		inside += d.Inside
		inLine = inLine || d.Waiting > 0 && !d.Shut
		v.Partial = v.Partial || d.Partial
		if d.Read.Before(v.read) {
			v.read = d.Read
		}
	}
	v.Stale = v.read.IsZero() || now.Sub(v.read) > activityWindow
	recent := v.addRequests(live, silent)
	for _, backlog := range rules.Backlogs {
		v.Backlog += backlog()
	}

	perPod := float64(rules.VisitorsPerPod)
	terms := []term{
		{"visitors", podsFor(float64(v.Visitors), perPod), fmt.Sprintf("%d visitors, at %d a pod", v.Visitors, rules.VisitorsPerPod)},
		{
			"requests", podsFor(v.RequestRate, rules.RatePerPod),
			fmt.Sprintf("%.1f requests a second, at %g a pod", v.RequestRate, rules.RatePerPod),
		},
		scheduled(rules, now),
		{"held", int64(min(v.Held, 1)), "a request is held"},
		{"in_flight", int64(min(v.InFlight, 1)), "a request is still in flight"},
		{"backlog", min(v.Backlog, 1), "a buffered write waits"},
	}
	if opens {
		pods := cmp.Or(rules.Opening.Pods, podsFor(float64(opening), perPod), 1)
		terms[2] = greatest(terms[2], term{"schedule", pods, "a room is opening"})
	}
	v.Terms = map[string]int64{}
	for _, t := range terms {
		v.Terms[t.name] = t.pods
	}
	best := greatest(terms...)
	r.wanted = best.pods
	r.noteRound(v, now)

	unseen := r.unseenWork(v, rules, silent)
	best = greatest(best, r.lastKnown(v, now, silent), unseen)
	r.asked = best.pods
	r.raiseGuessedCeiling(v, now, podsFor(float64(inside), perPod))
	if v.Ceiling > 0 && best.pods > v.Ceiling {
		best = term{pods: v.Ceiling, why: fmt.Sprintf("a guard has stopped scale-out, which would be to %d for %s", best.pods, best.why)}
	}
	v.Pods, v.Reason = best.pods, best.why
	if best.pods == 0 {
		v.Reason = "no demand"
	}
	v.Unknown = r.whyUnknown(v, rules, now)
	r.outbidTolerance(v, now)

	// The activation threshold is for stray traffic. It never applies to one who waits or is being served.
	v.Active = v.Held > 0 || v.InFlight > 0 || v.Backlog > 0 || inLine || v.Terms["schedule"] > 0 || v.Visitors+recent > rules.Activation ||
		unseen.pods > 0 && v.Unknown == "" ||
		(r.justStarted(now) || v.Partial) && r.pods.Value > 0 // there may have been requests that no report has counted
}

// addRequests sums the replicas' requests, and returns their number within activityWindow.
func (v *view) addRequests(live, silent []*report) (recent int64) {
	var rates [len(rateWindows)]float64
	for i, other := range live {
		for window, rate := range other.Rates {
			rates[window] += rate
		}
		recent += other.Recent
		v.Held += other.Held
		v.InFlight += other.InFlight
		if other.Held > 0 && (v.heldSince.IsZero() || other.HeldSince.Before(v.heldSince)) {
			v.heldSince = other.HeldSince
		}
		if other.Held > 0 && i > 0 {
			v.otherHolders++
		}
	}
	for _, gone := range silent {
		recent += gone.Recent
	}
	v.RequestRate = slices.Max(rates[:])
	return recent
}

func scheduled(rules *Rules, now time.Time) term {
	best := term{name: "schedule"}
	for _, e := range rules.Schedule {
		if e.covers(e.At, now) {
			best = greatest(best, term{"schedule", e.Pods, "the schedule for " + e.At.Format(time.RFC3339)})
		}
	}
	return best
}

// greatest returns the first of the terms that want the most.
func greatest(terms ...term) term {
	return slices.MaxFunc(terms, func(a, b term) int { return cmp.Compare(a.pods, b.pods) })
}
