package app

import (
	"fmt"
	"os"
	"time"

	"seawall/internal/app/doctor"
	"seawall/internal/probe"
	"seawall/internal/services"
)

// envoyOutdated is the reason for which a reload can leave a replica degraded.
const envoyOutdated = "envoy_outdated"

// degradations lists what this replica cannot do as its file asks, although it serves.
func (a *App) degradations() []services.Degradation {
	all := a.services.Degradations()
	if a.reloader.envoyOutdated.Load() {
		all = append(all, services.Degradation{Reason: envoyOutdated, Detail: envoyOutdatedText})
	}
	return all
}

func (a *App) exportDegradations() {
	const help = "1 while the process serves, but cannot do all that its file asks."
	a.metrics.Gauges("degraded", help, []string{"reason"}, func(report func(float64, ...string)) {
		values := map[string]float64{
			services.StateNotSaved: 0, services.PrefixTaken: 0, envoyOutdated: 0,
			services.DemandUnknown: 0, services.PodsUnknown: 0, services.GuardUnknown: 0,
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
	if all := a.degradations(); len(all) > 0 {
		replica.Degraded = all[0].Detail
	}
	return replica
}
