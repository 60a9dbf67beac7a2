package metrics

import (
	"log/slog"
	"net/http"
	"regexp"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"seawall/internal/loop"
)

// A Process exports Go's own metrics, and values that are read at each scrape.
type Process struct {
	Registry *prometheus.Registry
	// Log is told if a Reader that is added from now on panics. The scrape goes on without that family.
	Log *slog.Logger
}

// NewProcess returns a Process with a registry of its own.
func NewProcess() Process {
	registry := prometheus.NewRegistry()
	// The default figures of the heap include garbage, and so hide a leak.
	liveHeap := collectors.WithGoCollectorRuntimeMetrics(collectors.GoRuntimeMetricsRule{Matcher: regexp.MustCompile(`^/gc/heap/live:bytes$`)})
	registry.MustRegister(collectors.NewGoCollector(liveHeap), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return Process{registry, slog.Default()}
}

// Handler serves the metrics.
func (p Process) Handler() http.Handler {
	return promhttp.HandlerFor(p.Registry, promhttp.HandlerOpts{})
}

// Gauge exports a level.
func (p Process) Gauge(name, help string, read func() float64) {
	p.Gauges(name, help, nil, func(report func(float64, ...string)) { report(read()) })
}

// Counter exports a count.
func (p Process) Counter(name, help string, read func() float64) {
	p.Counters(name, help, nil, func(report func(float64, ...string)) { report(read()) })
}

// A Reader reports each series of a family, with the values of its labels.
type Reader = func(report func(value float64, labels ...string))

// Gauges exports a family of levels.
func (p Process) Gauges(name, help string, labels []string, read Reader) {
	p.Registry.MustRegister(family{prometheus.NewDesc(namespace+"_"+name, help, labels, nil), prometheus.GaugeValue, read, p.Log})
}

// Counters exports a family of counts.
func (p Process) Counters(name, help string, labels []string, read Reader) {
	p.Registry.MustRegister(family{prometheus.NewDesc(namespace+"_"+name, help, labels, nil), prometheus.CounterValue, read, p.Log})
}

type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	read Reader
	log  *slog.Logger
}

func (f family) Describe(out chan<- *prometheus.Desc) { out <- f.desc }

func (f family) Collect(out chan<- prometheus.Metric) {
	report := func(value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(f.desc, f.kind, value, labels...)
	}
	loop.Guard(f.log, func() { f.read(report) })()
}

// Bool returns the value of a gauge that says whether something holds.
func Bool(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
