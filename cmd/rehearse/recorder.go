package main

import (
	"fmt"
	"sync"
	"time"
)

// A recorder gathers what happens, in memory that does not grow with the rate.
type recorder struct {
	start time.Time
	step  time.Duration

	mu           sync.Mutex // guards the rest
	requests     tally
	calls        tally  // of the line's protocol
	successes    digest // of the requests
	unanswered   int    // requests without a whole answer
	fetches      fetchTally
	waits        digest
	estimates    estimateTally
	visitors     int
	visitResults map[visitResult]int
	saturation   saturation
	timeline     []*interval
}

// An interval is one step of the timeline.
type interval struct {
	due               digest // of the requests that were due in it
	ended             map[kind]int
	arrived, admitted int
}

func newRecorder(start time.Time, step, timeout time.Duration) *recorder {
	return &recorder{start: start, step: step, saturation: saturation{tolerance: max(timeout/10, time.Second)}, visitResults: make(map[visitResult]int)}
}

// stepFor cuts the timeline into about 120 steps at most, each with a few arrivals.
func stepFor(o *options) time.Duration {
	least := max(o.duration/120, 5*time.Second/time.Duration(o.rate))
	for _, ms := range []int{100, 200, 500, 1000, 2000, 5000, 10_000} {
		if step := time.Duration(ms) * time.Millisecond; step >= least {
			return step
		}
	}
	return 30 * time.Second
}

// request records a request for the user's path, unless it was cut short.
func (r *recorder) request(x *exchange) {
	if x == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests.add(x)
	r.saturation.add(x)
	r.at(x.due).due.add(x.latency())
	r.at(x.ended).ended[x.kind]++
	r.fetches.add(x)
	if x.succeeded() {
		r.successes.add(x.latency())
	}
	if x.status == 0 {
		r.unanswered++
	}
}

// call records a poll or a leave. They are counted apart from the purchases, since their
// number would dominate the percentiles.
func (r *recorder) call(x *exchange) {
	if x == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls.add(x)
	r.fetches.addCall(x)
	r.saturation.add(x)
}

func (r *recorder) arrival(at time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.visitors++
	r.at(at).arrived++
}

func (r *recorder) admission(arrived, at time.Time, shown []estimate) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waits.add(at.Sub(arrived))
	r.estimates.add(shown, at.Sub(arrived))
	r.at(at).admitted++
}

// uncheckedEstimates counts those of a visitor who was never admitted.
func (r *recorder) uncheckedEstimates(n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.estimates.unchecked += n
}

func (r *recorder) missingEstimate() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.estimates.missing++
}

func (r *recorder) visitResult(e visitResult) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.visitResults[e]++
	r.at(time.Now()) // the timeline goes on for as long as anyone waits
}

func (r *recorder) at(t time.Time) *interval {
	i := int(t.Sub(r.start) / r.step)
	for len(r.timeline) <= i {
		r.timeline = append(r.timeline, &interval{ended: make(map[kind]int)})
	}
	return r.timeline[i]
}

func (r *recorder) progress(planned int) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := make(map[kind]int)
	for o, d := range r.requests.outcomes {
		n[o.kind] += d.count
	}
	text := fmt.Sprintf("%d of %d: %d served, %d cached, %d refused, %d errors",
		r.requests.all.count, planned, n[served], n[cached], n[refused], n[failed]+n[unsent])
	if n[redirected] > 0 {
		text += fmt.Sprintf(", %d redirected", n[redirected])
	}
	if r.visitors > 0 {
		text += fmt.Sprintf(", %d not yet admitted", r.visitors-r.waits.count-r.visitResults[noShow])
	}
	return text
}

func (r *recorder) result(cpu float64) *result {
	r.mu.Lock()
	defer r.mu.Unlock()
	out := &result{
		Format:         format,
		Started:        r.start.UTC().Truncate(time.Second),
		Seconds:        time.Since(r.start).Seconds(),
		Requests:       r.requests.traffic(),
		Origin:         r.fetches.result(),
		SuccessLatency: r.successes.latency(),
		Unanswered:     r.unanswered,
		Harness:        r.saturation.result(cpu),
		StepSeconds:    r.step.Seconds(),
	}
	if r.visitors > 0 {
		out.Line = &line{Visitors: r.visitResults, Wait: r.waits.latency(), Calls: r.calls.traffic(), Estimates: r.estimates.result()}
	}
	for _, in := range r.timeline {
		out.Timeline = append(out.Timeline, step{
			Due: in.due.count, Latency: in.due.latency(), Ended: in.ended, Arrived: in.arrived, Admitted: in.admitted,
		})
	}
	return out
}
