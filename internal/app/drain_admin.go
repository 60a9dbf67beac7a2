package app

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"seawall/internal/metrics"
)

// adminHandler serves the drains' metrics and probes.
func (d *Drains) adminHandler(m metrics.Process) http.Handler {
	d.exportMetrics(m)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", m.Handler())
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if reasons := d.whyNotReady(); len(reasons) > 0 {
			http.Error(w, strings.Join(reasons, "\n"), http.StatusServiceUnavailable)
		}
	})
	return mux
}

// whyNotReady has nothing against a paused drain, which does as it was told.
func (d *Drains) whyNotReady() (reasons []string) {
	all := d.all()
	for _, topic := range slices.Sorted(maps.Keys(all)) {
		switch stats := all[topic].Stats(); {
		case !stats.Connected:
			reasons = append(reasons, "Kafka does not answer for the topic "+topic)
		case all[topic].control.Load() == nil:
			reasons = append(reasons, "the drain of "+topic+" has not been able to read from Kafka whether it is paused")
		case stats.Halt != "":
			reasons = append(reasons, "the drain of "+topic+" has halted, since "+stats.Halt)
		}
	}
	return reasons
}

func (d *Drains) exportMetrics(m metrics.Process) {
	type report = func(value float64, labels ...string)
	each := func(read func(*topicDrain, report)) metrics.Reader {
		return func(out report) {
			for topic, t := range d.all() {
				read(t, func(value float64, labels ...string) { out(value, append([]string{topic}, labels...)...) })
			}
		}
	}
	gauge := func(name, help string, read func(*topicDrain, report)) {
		m.Gauges("drain_"+name, help, []string{"topic"}, each(read))
	}
	m.Counters("drain_writes_total",
		"Writes that are finished with: done, dead, in_doubt, a repeat of one that was finished, or lost because Kafka removed it.",
		[]string{"topic", "result"}, each(func(t *topicDrain, out report) {
			s := t.Stats()
			for result, count := range map[string]int64{"done": s.Done, "dead": s.Dead, "in_doubt": s.InDoubt, "repeat": s.Repeats, "lost": s.Lost} {
				out(float64(count), result)
			}
		}))
	m.Counters("drain_retries_total", "Deliveries that failed and will be tried again.", []string{"topic"},
		each(func(t *topicDrain, out report) { out(float64(t.Stats().Retries)) }))
	gauge("in_flight", "Writes that are being sent.", func(t *topicDrain, out report) { out(float64(t.Stats().InFlight)) })
	gauge("waiting", "Writes that wait to be tried again.", func(t *topicDrain, out report) { out(float64(t.Stats().Waiting)) })
	gauge("halted", "1 while this drain has stopped by itself.", func(t *topicDrain, out report) { out(metrics.Bool(t.Stats().Halt != "")) })
	gauge("paused", "1 while this drain obeys an operator's pause.", func(t *topicDrain, out report) {
		if control := t.control.Load(); control != nil {
			out(metrics.Bool(control.Paused))
		}
	})
	gauge("lag", "Writes that the whole group has not finished.", func(t *topicDrain, out report) {
		if last := t.backlog.Last(); last.Err == nil {
			out(float64(last.Backlog.Records))
		}
	})
	gauge("oldest_age_seconds", "The wait so far of the oldest of them.", func(t *topicDrain, out report) {
		if last := t.backlog.Last(); last.Err == nil {
			if age, known := last.Backlog.Age(); known {
				out(age.Seconds())
			}
		}
	})
}
