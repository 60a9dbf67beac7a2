package scaling

import (
	"context"
	"math"
	"time"

	"seawall/internal/loop"
)

// roundGap is the least time between two rounds, however much is happening.
const roundGap = 20 * time.Millisecond

// A reconciler is the one goroutine that turns a workload's readings into its view. It does
// so in rounds: it posts this replica's report, reads the others', and works out the demand.
type reconciler struct {
	*Workload
	started   time.Time
	history   history
	fleet     fleet
	pods      reading
	peak      peak
	peakPods  reading // the greatest count in peak
	guards    guardState
	allocator seatAllocator
	// resumed says that the checkpoint has been read, or that there is none.
	resumed bool
	// wanted is the last round's demand in pods, and asked is that with the floors for missing data.
	wanted, asked int64
	lastComplete  completeRound
	lasting       trough // of the pods that are needed
}

func newReconciler(w *Workload) *reconciler {
	now := time.Now()
	return &reconciler{Workload: w, started: now, fleet: fleet{others: map[string]*report{}, since: now}, peak: peak{}, lasting: trough{0: now}}
}

func (r *reconciler) run(ctx context.Context) {
	ticker := time.NewTicker(roundEvery)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-ticker.C:
			r.round(false)
		case <-r.wake:
			time.Sleep(roundGap)
			r.round(false)
		}
	}
}

// leave runs the last round.
func (r *reconciler) leave() {
	if r.file != nil {
		defer r.file.close()
	}
	// A Redis that has just failed would only delay the exit.
	if r.fleet.failure == nil {
		r.round(true)
	}
}

// round runs one round. last says that no other follows.
func (r *reconciler) round(last bool) {
	setup := r.rules.Load()
	rules := &setup.Rules
	rooms := map[string]Demand{}
	for _, room := range rules.Rooms {
		rooms[room.Name()] = room.Demand()
	}
	own := r.report(setup.sensors)
	own.Left = last
	r.choosePodCount(rules, own, nil)
	seats := r.seats(rules)
	own.Reserved = r.allocator.reserve(seats, rooms)

	live, silent := r.exchange(rules, own)
	now := own.Sent
	r.choosePodCount(rules, own, live)
	v := &view{Status: Status{Workload: r.name, Replicas: len(live)}}
	if rules.Ready != nil {
		v.Ready = new(r.pods.describe(now))
	}
	r.applyGuards(v, rules, now, live)
	r.estimate(v, rules, now, rooms, live, silent)
	if !rules.Edge {
		r.supplyRooms(v, rules, live)
	}
	if r.file != nil && len(rules.Guards) > 0 {
		r.saveToFile(*own)
	}
	v.Faults = r.faults(v, rules, own)
	r.view.Store(v)
	r.changed.send()
	if r.seats(rules) != seats {
		loop.Wake(r.wake) // the seats were reserved for another number of pods
	}
}

func (r *reconciler) report(sensors *sensors) *report {
	own := &report{
		Sent: time.Now(), Since: r.fleet.since, Wanted: r.wanted,
		Throttle: r.guards.throttle, Shares: r.guards.shares, Peak: r.peakPods,
	}
	r.history.add(own.Sent, r.requests.Load())
	own.Recent, _ = r.history.over(activityWindow)
	for i, window := range rateWindows {
		_, own.Rates[i] = r.history.over(window)
	}
	own.Held, own.HeldSince, _ = r.hold.stats()
	own.InFlight = r.flights.lasting(own.Sent)
	own.Pods, own.Guards = sensors.read()
	return own
}

// exchange posts this replica's report. It returns the reports of the live replicas, this one
// first, and of those that have lately gone silent.
func (r *reconciler) exchange(rules *Rules, own *report) (live, silent []*report) {
	var posted map[string]*report
	var err error
	if r.store != nil {
		action := leaveCheckpoint
		if !r.resumed {
			action = loadCheckpoint
		} else if len(rules.Guards) > 0 {
			action = saveCheckpoint
		}
		var checkpoint *report
		if posted, checkpoint, err = r.store.exchange(r.replica, own, action); action == loadCheckpoint && err == nil {
			r.resume(checkpoint, own.Sent)
		}
	}
	switch wasDown := r.fleet.failure != nil; {
	case err != nil && !wasDown:
		r.log.Warn("cannot reach the other replicas; the last demand stands", "error", err)
	case err == nil && wasDown:
		r.log.Info("the other replicas can be reached again")
	}
	r.fleet.note(own.Sent, posted, err)
	return r.fleet.split(own)
}

// choosePodCount prefers this replica's own count, then another replica's, then the last known one.
func (r *reconciler) choosePodCount(rules *Rules, own *report, live []*report) {
	if own.Pods.good() || own.Pods.Of != r.pods.Of {
		r.pods = own.Pods
	}
	if rules.Ready == nil || own.Pods.good() || live == nil {
		return
	}
	best := r.pods.withProblem("not seen")
	for _, other := range r.fleet.others {
		best = best.better(other.Pods.withProblem("not seen"))
	}
	for _, other := range live {
		best = best.better(other.Pods)
	}
	r.pods = best
	if !best.good() {
		r.pods.Problem = own.Pods.whyNotGood()
	}
	r.updateHoldQueue(best)
}

// seats returns how many visitors the ready pods can take.
func (r *reconciler) seats(rules *Rules) int64 {
	if rules.Ready == nil || rules.VisitorsPerPod == 0 {
		return math.MaxInt64
	}
	return int64(r.pods.Value) * rules.VisitorsPerPod
}

func (r *reconciler) supplyRooms(v *view, rules *Rules, live []*report) {
	seats := r.seats(rules)
	var reservations []map[string]int64
	for _, other := range live {
		reservations = append(reservations, other.Reserved)
	}
	if r.fleet.failure != nil && len(rules.Rooms) > 1 {
		r.allocator.shrink()
	} else {
		r.allocator.grant(seats, reservations)
	}
	for _, room := range rules.Rooms {
		if seats == math.MaxInt64 {
			room.Supply(seats, v.Share)
		} else {
			room.Supply(r.allocator.grants[room.Name()], v.Share)
		}
	}
}
