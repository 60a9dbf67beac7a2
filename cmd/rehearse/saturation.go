package main

import (
	"fmt"
	"runtime"
	"syscall"
	"time"
)

const (
	lateThreshold = 20 * time.Millisecond // well above the jitter of a timer
	maxLateShare  = 0.01                  // fewer late sends than this do not affect the p99
	maxCPUShare   = 0.9
)

// saturation collects the signs that the harness itself, and not the target, limited the load.
// Lateness is measured before a request waits for a slot, so a slow target cannot cause it.
type saturation struct {
	// tolerance is how late a request may be, and still count as a part of the planned load.
	tolerance time.Duration

	sends, late, queued, noSocket int
	heldBack                      int
	worstLag                      time.Duration
}

func (s *saturation) add(x *exchange) {
	s.sends++
	s.worstLag = max(s.worstLag, x.lag)
	if x.lag > lateThreshold {
		s.late++
	}
	if x.queued {
		s.queued++
	}
	if x.queued || x.kind == unsent || x.lag > s.tolerance {
		s.heldBack++
	}
	if x.outcome == (outcome{unsent, noSocket}) {
		s.noSocket++
	}
}

func (s *saturation) result(cpu float64) harness {
	h := harness{LateSends: s.late, HeldBack: s.heldBack, WorstLag: toMillis(s.worstLag), BusiestCPU: cpu, Bottlenecks: []bottleneck{}}
	found := func(cause, format string, args ...any) {
		h.Bottlenecks = append(h.Bottlenecks, bottleneck{Cause: cause, Message: fmt.Sprintf(format, args...)})
	}
	if float64(s.late) > maxLateShare*float64(s.sends) {
		found("late_sends", "%d of %d requests were sent late, by up to %v, and their latency includes that. "+
			"Use less load, or a machine with less to do.",
			s.late, s.sends, h.WorstLag)
	}
	if s.queued > 0 {
		found("in_flight", "%d requests waited for a slot, since all were held by requests that the target had yet to answer. "+
			"Their latency includes the wait, but the target was spared some of the load. Raise --in-flight.", s.queued)
	}
	if cpu > maxCPUShare {
		found("cpu", "The harness used %.0f%% of its processors in its busiest second, so it may have read answers late. "+
			"Use less load, or more processors.", 100*cpu)
	}
	if s.noSocket > 0 {
		found("sockets", "%d requests found no free socket on this machine. Raise ulimit -n, or widen the range of local ports.",
			s.noSocket)
	}
	return h
}

// A cpuReading is how much processor time the harness had used by a moment.
type cpuReading struct {
	at   time.Time
	used time.Duration
}

func readCPU() cpuReading {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on a bad argument
	return cpuReading{at: time.Now(), used: time.Duration(usage.Utime.Nano() + usage.Stime.Nano())}
}

func (r cpuReading) shareSince(earlier cpuReading) float64 {
	// A delayed ticker may fire twice in a row, and so short an interval would give a
	// meaningless share.
	elapsed := max(r.at.Sub(earlier.at), time.Second)
	return (r.used - earlier.used).Seconds() / elapsed.Seconds() / float64(runtime.GOMAXPROCS(0))
}
