package scaling

import (
	"fmt"
	"time"
)

// This file decides what the autoscaler is told while some of the demand cannot be read.
//
// KEDA takes any number for the whole truth, and scales in to it. After an error it leaves the
// pods as they are and does not ask whether the workload is active, so without a fallback an
// error starts no pod, not even the first. A gap is therefore answered with a floor wherever
// pods must be added, and with an error where an old figure could only take pods away.

// A completeRound is what is remembered of the rounds whose data was complete.
type completeRound struct {
	first time.Time // zero if there has been none
	// wanted and ready are the demand and the ready pods of the last. Until there is one,
	// ready is the first count of the pods.
	wanted int64
	ready  reading
}

func (r *reconciler) noteRound(v *view, now time.Time) {
	c := &r.lastComplete
	if r.pods.known() && (!v.Partial || !c.ready.known()) {
		c.ready = r.peakPods
	}
	if v.Partial {
		return
	}
	c.wanted = r.wanted
	if c.first.IsZero() {
		c.first = now
	}
}

// justStarted reports whether the fleet has yet to see a whole activityWindow of demand.
func (r *reconciler) justStarted(now time.Time) bool { return now.Sub(r.fleet.since) < activityWindow }

// lastKnown returns a floor for the demand, so that missing data does not look like a drop in
// load.
func (r *reconciler) lastKnown(v *view, now time.Time, silent []*report) (floor term) {
	if v.Partial {
		floor = term{pods: r.lastComplete.wanted, why: "the last whole reading, since Redis cannot be read in full"}
	}
	if v.Stale {
		floor = greatest(floor, term{pods: int64(r.lastComplete.ready.Value), why: "the pods that there were, since the demand is unknown"})
	}
	if r.justStarted(now) {
		floor = greatest(floor, term{pods: int64(r.pods.Value), why: "the pods that there are, until a minute of demand has been seen"})
	}
	for _, gone := range silent {
		floor = greatest(floor, term{pods: gone.Wanted, why: "the demand from before a replica went silent"})
	}
	return floor
}

// unseenWork asks for one pod if a request may be held or in flight where this replica cannot
// see it. KEDA may be asking no other replica.
func (r *reconciler) unseenWork(v *view, rules *Rules, silent []*report) term {
	if r.fleet.cutOff || v.Stale {
		return term{pods: 1, why: "a request may be waiting at a replica that cannot be seen without Redis"}
	}
	for _, gone := range silent {
		// One that did not say that it was leaving may only have lost its way to Redis.
		if gone.InFlight > 0 || !gone.Left && rules.Hold > 0 {
			return term{pods: 1, why: "a replica that has gone silent may still have a request"}
		}
	}
	return term{}
}

// whyUnknown returns the error that the autoscaler gets in place of v.Pods, or "".
func (r *reconciler) whyUnknown(v *view, rules *Rules, now time.Time) string {
	noPod := r.pods.known() && r.pods.Value == 0
	tooFewPods := r.pods.good() && float64(v.Pods) > r.peakPods.Value
	// A ceiling that was guessed without the demand may lie far below the pods that are in use.
	blindCeiling := v.Stale && v.Ceiling > 0 && r.ceilingIsGuess(now)
	switch {
	case r.store == nil && rules.Ready == nil && rules.RatePerPod > 0 && now.Sub(r.fleet.since) < rateWindows[0]:
		// Neither an earlier report nor the pods say what the load was before a restart.
		return "this replica has only just started, and has not measured the request rate"
	case (v.Terms["schedule"] > 0 || noPod || tooFewPods) && !blindCeiling:
		return ""
	case v.Stale:
		return v.whyStale(now)
	case r.justStarted(now) && !r.pods.known() && rules.Ready != nil:
		return "the fleet has only just started, and cannot see the pods"
	}
	return ""
}

func (v *view) whyStale(now time.Time) string {
	if v.read.IsZero() {
		return "the fleet's demand has never been read from Redis"
	}
	return fmt.Sprintf("the fleet's demand was last read from Redis %.0f s ago", now.Sub(v.read).Seconds())
}
