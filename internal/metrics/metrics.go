// Package metrics declares everything that Seawall exports to Prometheus.
//
// Every label's value is a name from the configuration file or a word from a
// closed list. None is chosen by a client.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const namespace = "seawall"

// Metrics holds one process's instruments.
type Metrics struct {
	Registry *prometheus.Registry

	Requests       *prometheus.CounterVec // route, outcome
	Refusals       *prometheus.CounterVec // route, reason
	NoAddress      prometheus.Counter
	LimitChecks    *prometheus.CounterVec // limit, result
	QuotaChecks    *prometheus.CounterVec // domain, rule, result
	CacheLookups   *prometheus.CounterVec // route, result
	CacheNotStored *prometheus.CounterVec // route, reason
	RoomEntries    *prometheus.CounterVec // room, by
	RoomPolls      *prometheus.CounterVec // room, state
	KeyFetches     *prometheus.CounterVec // host, result
	Reloads        *prometheus.CounterVec // result
	ConfigOK       prometheus.Gauge
}

// New returns the instruments, in a registry of their own.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
	}
	return &Metrics{
		Registry: registry,

		Requests: counters("requests_total",
			"Requests, by whether they were forwarded, answered, refused or abandoned by the client.", "route", "outcome"),
		Refusals: counters("refusals_total",
			"Refused requests, by their Seawall-Reason.", "route", "reason"),
		NoAddress: counters("requests_without_address_total",
			"Requests for which Envoy sent no source.address. They share one bucket of each IP limit.").WithLabelValues(),
		LimitChecks: counters("limit_checks_total",
			"Checks of a limit: within, over, shadow_over or exempt.", "limit", "result"),
		QuotaChecks: counters("rls_checks_total",
			"Descriptors that the rate limit service counted: within, near, over, shadow_over or unknown_domain.", "domain", "rule", "result"),
		CacheLookups: counters("cache_lookups_total",
			"Requests on cached routes, by what the cache did with them.", "route", "result"),
		CacheNotStored: counters("cache_not_stored_total",
			"Forwarded requests on cached routes whose response was not stored, by the reason.", "route", "reason"),
		RoomEntries: counters("room_entries_total",
			"Requests that a room let in: by a session, a pass, an exempt address, or because it is off or only observed.", "room", "by"),
		RoomPolls: counters("room_polls_total",
			"Polls and page loads that a line answered, by the state that it gave.", "room", "state"),
		KeyFetches: counters("key_fetches_total",
			"Fetches of a jwks_url: ok or error.", "host", "result"),
		Reloads: counters("config_reloads_total",
			"Reloads of the configuration: ok or error.", "result"),
		ConfigOK: with.NewGauge(prometheus.GaugeOpts{
			Namespace: namespace, Name: "config_ok",
			Help: "1 if the files on disk are the ones in force, 0 if they were refused.",
		}),
	}
}

// Gauge exports a level that is read at each scrape.
func (m *Metrics) Gauge(name, help string, read func() float64) {
	m.Registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help}, read))
}

// Counter exports a count that is read at each scrape.
func (m *Metrics) Counter(name, help string, read func() float64) {
	m.Registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, read))
}

// Gauges exports levels that are read, with the values of their labels, at each
// scrape.
func (m *Metrics) Gauges(name, help string, labels []string, read func(report func(value float64, labels ...string))) {
	m.Registry.MustRegister(gauges{prometheus.NewDesc(namespace+"_"+name, help, labels, nil), read})
}

type gauges struct {
	desc *prometheus.Desc
	read func(report func(float64, ...string))
}

func (g gauges) Describe(out chan<- *prometheus.Desc) { out <- g.desc }

func (g gauges) Collect(out chan<- prometheus.Metric) {
	g.read(func(value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, value, labels...)
	})
}
