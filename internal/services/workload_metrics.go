package services

import (
	"slices"

	"seawall/internal/metrics"
	"seawall/scaling"
)

// exportWorkloads leaves out a series whose value is unknown, so that no
// autoscaler can read it as zero.
func (s *Services) exportWorkloads() {
	type report = func(value float64, labels ...string)
	gauges := func(name, help, label string, read func(scaling.Status, report)) {
		labels := slices.DeleteFunc([]string{"workload", label}, func(l string) bool { return l == "" })
		s.Metrics.Gauges("workload_"+name, help, labels, func(out report) {
			for _, status := range s.Workloads() {
				read(status, func(value float64, more ...string) { out(value, append([]string{status.Workload}, more...)...) })
			}
		})
	}
	answer := func(name, help string, value func(scaling.Status) float64) {
		gauges(name, help, "", func(s scaling.Status, out report) {
			if s.Unknown == "" {
				out(value(s))
			}
		})
	}
	demand := func(name, help string, value func(scaling.Status) float64) {
		gauges(name, help, "", func(s scaling.Status, out report) {
			if s.Unknown == "" && !s.Stale {
				out(value(s))
			}
		})
	}
	always := func(name, help string, value func(scaling.Status) float64) {
		gauges(name, help, "", func(s scaling.Status, out report) { out(value(s)) })
	}
	answer("pods_wanted", "The pods that the fleet asks for.", func(s scaling.Status) float64 { return float64(s.Pods) })
	answer("active", "1 while the workload needs a pod.", func(s scaling.Status) float64 { return metrics.Bool(s.Active) })
	demand("visitors", "Visitors inside and waiting, up to each room's capacity.", func(s scaling.Status) float64 { return float64(s.Visitors) })
	demand("request_rate", "The fleet's requests a second that are bound for the pods.", func(s scaling.Status) float64 { return s.RequestRate })
	gauges("pods_wanted_by", "The pods that one kind of demand would want alone.", "term", func(s scaling.Status, out report) {
		for term, pods := range s.Terms {
			if s.Unknown == "" && (!s.Stale || term == "schedule" || term == "backlog") {
				out(float64(pods), term)
			}
		}
	})
	always("held", "Requests that the fleet holds for a first pod.", func(s scaling.Status) float64 { return float64(s.Held) })
	always("held_here", "Requests that this replica holds.", func(s scaling.Status) float64 { return float64(s.HeldHere) })
	always("in_flight", "Followed requests that have been at the pods for over a second.", func(s scaling.Status) float64 { return float64(s.InFlight) })
	always("oldest_held_seconds", "The wait so far of the longest held request.", func(s scaling.Status) float64 { return s.OldestHeldSeconds })
	always("cold_start_seconds", "From the first held request to its release, in this replica's last start from zero.",
		func(s scaling.Status) float64 { return s.ColdStartSeconds })
	always("admission_share", "The share of seats and rate that the guards leave to rooms.", func(s scaling.Status) float64 { return s.Share })
	gauges("pods_ready", "The last count of ready pods.", "", func(s scaling.Status, out report) {
		if s.Ready != nil && s.Ready.Known {
			out(s.Ready.Value)
		}
	})
	gauges("guard_value", "The value of a guard's query.", "guard", func(s scaling.Status, out report) {
		for _, g := range s.Guards {
			if g.State != scaling.GuardUnknown {
				out(g.Value, g.Name)
			}
		}
	})
	gauges("signal_age_seconds", "The time since a signal was last read.", "signal", func(s scaling.Status, out report) {
		for name, r := range signalsOf(s) {
			if r.Known {
				out(r.AgeSeconds, name)
			}
		}
	})
	gauges("signal_up", "1 while a signal can be read.", "signal", func(s scaling.Status, out report) {
		for name, r := range signalsOf(s) {
			out(metrics.Bool(r.Known && r.Problem == ""), name)
		}
	})
}

func signalsOf(s scaling.Status) map[string]scaling.Reading {
	demand := scaling.Reading{Known: s.AgeSeconds > 0, AgeSeconds: s.AgeSeconds, Problem: s.Unknown}
	if s.Partial || s.Stale {
		demand.Problem = "partial"
	}
	signals := map[string]scaling.Reading{"demand": demand}
	if s.Ready != nil {
		signals["pods"] = *s.Ready
	}
	for _, g := range s.Guards {
		signals["guard:"+g.Name] = g.Reading
	}
	return signals
}
