package app

import (
	"fmt"
	"os"
	"strings"
	"time"

	"seawall/internal/app/doctor"
	"seawall/internal/probe"
	"seawall/internal/services"
)

// The reasons for which a reload can leave a replica degraded.
const (
	configRefused = "config_refused"
	envoyOutdated = "envoy_outdated"
)

// degradations lists what this replica cannot do as its file asks, although it serves.
func (a *App) degradations() []services.Degradation {
	all := append([]services.Degradation{}, a.services.Degradations()...)
	if a.reloader.refused.Load() {
		// The cause is left to the log, since it may quote the file, and this is shown without a token.
		all = append(all, services.Degradation{Reason: configRefused, Detail: "the file on disk was refused and is not in force; the log says why"})
	}
	if a.changes.envoyOutdated.Load() {
		all = append(all, services.Degradation{Reason: envoyOutdated, Detail: envoyOutdatedText})
	}
	return all
}

func (a *App) exportDegradations() {
	const help = "1 while the process serves, but cannot do all that its file asks."
	a.metrics.Gauges("degraded", help, []string{"reason"}, func(report func(float64, ...string)) {
		values := map[string]float64{configRefused: 0, envoyOutdated: 0}
		for _, reason := range services.DegradedReasons() {
			values[reason] = 0
		}
		for _, d := range a.degradations() {
			values[d.Reason] = 1
		}
		for reason, value := range values {
			report(value, reason)
		}
	})
}

// describe returns what the doctor compares among replicas.
func (a *App) describe() probe.Replica {
	host, _ := os.Hostname() // the process's id still tells replicas apart
	replica := doctor.Describe(a.file())
	replica.Name, replica.Version, replica.Time = fmt.Sprintf("%s/%d", host, os.Getpid()), a.opts.Version, time.Now()
	replica.Refused, replica.Evicts = a.reloader.refused.Load(), a.services.EvictionPolicy()
	replica.Module = a.opts.module != nil
	var details []string
	for _, d := range a.degradations() {
		if d.Reason != configRefused { // the doctor says that of the configuration
			details = append(details, d.Detail)
		}
	}
	replica.Degraded = strings.Join(details, "; ")
	return replica
}
