// Package metrics declares everything that Seawall exports to Prometheus.
//
// Every label's value is a name from the configuration file, that of a room which an operator has
// made, or a word from a closed list. The one exception is the header of cache_splits_total, whose values
// the cache bounds.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const namespace = "seawall"

// Metrics holds the sidecar's instruments.
type Metrics struct {
	Process
	Reloading

	Requests       *prometheus.CounterVec // route, outcome
	Refusals       *prometheus.CounterVec // route, reason
	NoAddress      prometheus.Counter
	Delayed        prometheus.Counter
	LimitChecks    *prometheus.CounterVec // limit, result
	QuotaChecks    *prometheus.CounterVec // domain, rule, result
	CacheLookups   *prometheus.CounterVec // route, result
	CacheNotStored *prometheus.CounterVec // route, reason
	CacheSplits    *prometheus.CounterVec // route, header
	RoomEntries    *prometheus.CounterVec // room, by
	RoomPolls      *prometheus.CounterVec // room, state
	BufferWrites   *prometheus.CounterVec // route, result
	BufferSeconds  prometheus.Histogram
	KeyFetches     *prometheus.CounterVec // host, result
	Panics         prometheus.Counter
}

// New returns the instruments, in a registry of their own.
func New() *Metrics {
	process := NewProcess()
	with := promauto.With(process.Registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
	}
	return &Metrics{
		Process: process, Reloading: NewReloading(process),

		Requests: counters("requests_total",
			"Requests, by whether they were forwarded, answered, refused or abandoned by the client.", "route", "outcome"),
		Refusals: counters("refusals_total",
			"Refused requests, by their Seawall-Reason.", "route", "reason"),
		NoAddress: counters("requests_without_address_total",
			"Requests for which Envoy sent no source.address. They share one bucket of each IP limit.").WithLabelValues(),
		Delayed: counters("overload_delayed_total",
			"Requests without a session that had to give way, since the edge was short of CPU.").WithLabelValues(),
		LimitChecks: counters("limit_checks_total",
			"Checks of a limit: within, over, shadow_over or exempt.", "limit", "result"),
		QuotaChecks: counters("rls_checks_total",
			"Descriptors that the rate limit service counted: within, near, over, shadow_over or unknown_domain.", "domain", "rule", "result"),
		CacheLookups: counters("cache_lookups_total",
			"Requests on cached routes, by what the cache did with them.", "route", "result"),
		CacheNotStored: counters("cache_not_stored_total",
			"Forwarded requests on cached routes whose response was not stored, by the reason.", "route", "reason"),
		CacheSplits: counters("cache_splits_total",
			"Responses that were stored apart from other visitors', by the request header that caused it.", "route", "header"),
		RoomEntries: counters("room_entries_total",
			"Requests that a room let in: by a session, a pass, an exempt address, or because it is off or only observed.", "room", "by"),
		RoomPolls: counters("room_polls_total",
			"Polls and page loads that a line answered, by the state that it gave.", "room", "state"),
		BufferWrites: counters("buffer_writes_total",
			"Writes that were stored, were a repeat of one that had been, or were forwarded because they were expiring or there were no_keys.", "route", "result"),
		BufferSeconds: with.NewHistogram(prometheus.HistogramOpts{
			Namespace: namespace, Name: "buffer_store_seconds", Buckets: prometheus.ExponentialBuckets(0.001, 2, 13),
			Help: "How long a write that was stored waited for Kafka and Redis.",
		}),
		KeyFetches: counters("key_fetches_total",
			"Fetches of a jwks_url: ok or error.", "host", "result"),
		Panics: counters("panics_total",
			"Panics that were recovered, in a request or in background work.").WithLabelValues(),
	}
}

// Reloading holds the instruments of a process that follows its configuration file.
type Reloading struct {
	Reloads  *prometheus.CounterVec // result
	ConfigOK prometheus.Gauge
}

// NewReloading adds them to a process.
func NewReloading(p Process) Reloading {
	with := promauto.With(p.Registry)
	return Reloading{
		Reloads: with.NewCounterVec(prometheus.CounterOpts{
			Namespace: namespace, Name: "config_reloads_total", Help: "Reloads of the configuration: ok or error.",
		}, []string{"result"}),
		ConfigOK: with.NewGauge(prometheus.GaugeOpts{
			Namespace: namespace, Name: "config_ok",
			Help: "1 if the files on disk are the ones in force, 0 if they were refused.",
		}),
	}
}
