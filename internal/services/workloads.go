package services

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"seawall/internal/config"
	"seawall/internal/loop"
	"seawall/room"
	"seawall/room/report"
	"seawall/scaling"
)

// workloads holds the running workloads, by name.
type workloads map[string]*scaling.Workload

// workloadRules returns the rules of each workload in a file. It starts nothing.
func workloadRules(file *config.File, r running) (map[string]scaling.Rules, error) {
	all := map[string]scaling.Rules{}
	for name, w := range file.Workloads {
		source, err := readySource(w.Ready)
		if err != nil {
			return nil, fmt.Errorf("workloads.%s.ready: %w", name, err)
		}
		rules := scaling.Rules{
			Ready: source, VisitorsPerPod: int64(w.PerPod.Visitors), RatePerPod: float64(w.PerPod.RPS), Activation: int64(w.Activation),
			Edge: w.Edge, Hold: w.Hold, MaxHeld: int(w.MaxHeld), Settle: w.Settle, Recovery: w.Recovery,
			SpareWrites: file.FailsClosed(), Rooms: r.roomsOf(name, w),
			Opening: scaling.Event{Lead: w.Opening.Lead, For: w.Opening.For, Pods: int64(w.Opening.Pods)},
		}
		for _, g := range w.Guards {
			rules.Guards = append(rules.Guards, scaling.Guard{
				Name: g.Name, Prometheus: string(g.Prometheus), Token: g.Token, Username: g.Username, Password: g.Password, Query: g.Query,
				Slow: float64(g.Slow), Max: float64(g.Max), StopWhenUnknown: g.WhenUnknown == config.Stop,
			})
		}
		for _, e := range w.Schedule {
			rules.Schedule = append(rules.Schedule, scaling.Event{At: e.At, Lead: e.Lead, For: e.For, Pods: int64(e.Pods)})
		}
		all[name] = rules
	}
	return all, nil
}

// roomsOf returns the rooms whose visitors a workload serves.
func (r running) roomsOf(name string, w *config.Workload) (rooms []scaling.Room) {
	for roomName, line := range r.lines {
		if w.Edge || r.settings[roomName].Workload == name {
			rooms = append(rooms, workloadRoom{line, roomName})
		}
	}
	return rooms
}

// podsOf returns the pods of a room's workload, as room.LineOptions.Pods does.
func (p *Policy) podsOf(roomName string) (ready, wanted int64) {
	ready, wanted = report.Unknown, report.Unknown
	settings := p.settings[roomName]
	if settings == nil || p.workloads[settings.Workload] == nil {
		return ready, wanted
	}
	status := p.workloads[settings.Workload].Status()
	if status.Ready != nil && status.Ready.Known && status.Ready.Problem == "" {
		ready = int64(status.Ready.Value)
	}
	if status.Unknown == "" {
		wanted = status.Pods
	}
	return ready, wanted
}

func readySource(ready *config.Ready) (scaling.Source, error) {
	switch {
	case ready == nil:
		return nil, nil
	case ready.Kubernetes == nil:
		return scaling.URLs(sortedStrings(ready.URLs)), nil
	}
	k := ready.Kubernetes
	return scaling.Kubernetes(scaling.Service{Name: k.Service, Namespace: k.Namespace, Kubeconfig: k.Kubeconfig})
}

// A workloadRoom adapts a room's line to scaling.Room.
type workloadRoom struct {
	*room.Line
	name string
}

func (r workloadRoom) Name() string           { return r.name }
func (r workloadRoom) Demand() scaling.Demand { return scaling.Demand(r.Line.Demand()) }

// startWorkloads puts rules in force, and starts the workloads that are new. Each
// may wait for its first readings, so they do that side by side. Only a panic makes it fail.
func (s *Services) startWorkloads(file *config.File, all map[string]scaling.Rules, old workloads) (workloads, error) {
	next := workloads{}
	var mu sync.Mutex // guards next
	var starting sync.WaitGroup
	for name, rules := range all {
		starting.Go(loop.Guard(s.Log, func() {
			w := old[name]
			if w == nil {
				opts := scaling.Options{Name: name, Rules: rules, Log: s.Log, Redis: s.backends.redis, Prefix: redisPrefix(file)}
				if file.StateDir != "" {
					opts.StateFile = filepath.Join(file.StateDir, "workloads", name+".json")
				}
				w = scaling.New(opts)
			} else {
				w.Configure(rules)
			}
			mu.Lock()
			defer mu.Unlock()
			next[name] = w
		}))
	}
	starting.Wait()
	if len(next) < len(all) {
		return next, errors.New("a workload panicked as it was configured")
	}
	return next, nil
}

// Workload returns a workload of the file, or nil.
func (s *Services) Workload(name string) *scaling.Workload { return s.Policy().workloads[name] }

// Workloads returns the status of every workload, in the order of their names.
func (s *Services) Workloads() []scaling.Status {
	running, all := s.Policy().workloads, []scaling.Status{}
	for _, name := range slices.Sorted(maps.Keys(running)) {
		all = append(all, running[name].Status())
	}
	return all
}

// The reasons for which a workload can be degraded, beside StateNotSaved.
const (
	DemandUnknown = string(scaling.DemandUnknown)
	PodsUnknown   = string(scaling.PodsUnknown)
	GuardUnknown  = string(scaling.GuardBlind)
)

// workloadDegradations lists the ways in which the workloads are degraded now.
func (s *Services) workloadDegradations() (all []Degradation) {
	for _, status := range s.Workloads() {
		for _, fault := range status.Faults {
			all = append(all, Degradation{Reason: string(fault.Kind), Detail: fault.Detail})
		}
	}
	return all
}
