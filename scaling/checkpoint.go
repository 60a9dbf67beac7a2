package scaling

import (
	"maps"
	"time"
)

// checkpointLife is how long the checkpoint is kept while no replica runs.
//
// The checkpoint is the latest report of a workload with guards, in Redis or in the state file.
// A replica that starts goes on from it, so that a restart neither lifts a stop nor lowers
// its ceiling.
const checkpointLife = time.Hour

// resume goes on from a checkpoint, which may be nil.
func (r *reconciler) resume(checkpoint *report, now time.Time) {
	r.resumed = true
	if checkpoint == nil {
		return
	}
	// Admission does not recover while no replica is there to read the guards.
	t := checkpoint.Throttle
	if !t.Zero.IsZero() && checkpoint.Sent.Before(r.started) {
		t.Zero = t.Zero.Add(r.started.Sub(checkpoint.Sent))
	}
	if t.Zero.After(now) {
		t.Zero = now
	}
	r.guards.merge(t)

	// Redis may have come back long after the start. A guard that has been read since then
	// knows better than the checkpoint.
	shares := guardShares{}
	maps.Copy(shares, r.guards.shares)
	_, readings := r.rules.Load().sensors.read()
	for name := range checkpoint.Shares {
		if !readings[name].known() || now.Sub(r.started) < r.rules.Load().Recovery {
			shares[name] = min(shares.of(name), checkpoint.Shares.of(name))
		}
	}
	r.guards.shares = shares
	if r.guards.stepped.IsZero() {
		r.guards.stepped = now
	}

	// A stop may also begin just after the start, and then needs the pods from just before it.
	if pods := int64(checkpoint.Peak.Value); checkpoint.Peak.At.After(r.peak[pods]) {
		r.peak[pods] = checkpoint.Peak.At
	}
	if now.Sub(checkpoint.Sent) <= activityWindow {
		r.asked = max(r.asked, checkpoint.Wanted)
	}
}

// resumeFromFile goes on from the state file. Its writer counts as a replica that has left.
func (r *reconciler) resumeFromFile() {
	checkpoint := r.file.load(r.started)
	r.resume(checkpoint, r.started)
	if checkpoint != nil {
		checkpoint.Left, checkpoint.Since = true, r.started
		r.fleet.others["the last process"] = checkpoint
	}
}

// saveToFile saves this round's report, with what the round has concluded.
func (r *reconciler) saveToFile(own report) {
	own.Wanted, own.Throttle, own.Shares, own.Peak = r.asked, r.guards.throttle, r.guards.shares, r.peakPods
	r.file.save(&own)
}
