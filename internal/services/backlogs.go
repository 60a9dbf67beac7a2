package services

import (
	"cmp"
	"slices"

	"seawall/buffer/backlog"
	"seawall/internal/config"
	"seawall/internal/metrics"
	"seawall/scaling"
)

// backlogs holds a watcher for each topic that routes write to.
type backlogs map[backlog.Queue]*backlog.Watcher

// QueueOf returns a topic with the group that drains it, as far as a file says.
func QueueOf(file *config.File, topic string) backlog.Queue {
	return backlog.Queue{Topic: topic, Group: file.DrainOf(topic).Group, Guessed: file.Drains[topic] == nil}
}

func (s *Services) startBacklogs(file *config.File, old backlogs) backlogs {
	next := backlogs{}
	for _, topic := range file.Topics() {
		queue := QueueOf(file, topic)
		if next[queue] = old[queue]; next[queue] == nil {
			next[queue] = s.meters.Watch(queue, s.Log)
		}
	}
	return next
}

// addDemand gives each workload the backlogs of its routes, and of its rooms' routes that name no
// workload. While one cannot be measured, its last figure stands. A paused one needs no pod.
func (all backlogs) addDemand(file *config.File, rules map[string]scaling.Rules) {
	for name, r := range rules {
		for queue, watcher := range all {
			feeds := func(route *config.Route) bool {
				served := func(ref config.RoomRef) bool { return file.MayHaveWorkload(ref, name) }
				return route.Buffer != nil && route.Buffer.Topic == queue.Topic &&
					(route.Workload == name || route.Workload == "" && slices.ContainsFunc(route.Rooms, served))
			}
			if slices.ContainsFunc(file.Routes, feeds) {
				r.Backlogs = append(r.Backlogs, func() int64 {
					if last := watcher.Last(); last.Backlog != nil && !last.Paused() {
						return last.Backlog.Records
					}
					return 0
				})
			}
		}
		rules[name] = r
	}
}

// Backlogs returns the status of every buffered topic, in the order of their names.
func (s *Services) Backlogs() []backlog.Status {
	all := []backlog.Status{}
	for _, watcher := range s.Policy().backlogs {
		all = append(all, watcher.Last().Status())
	}
	slices.SortFunc(all, func(a, b backlog.Status) int { return cmp.Compare(a.Topic, b.Topic) })
	return all
}

// exportBacklogs leaves out a series whose value is unknown or old.
func (s *Services) exportBacklogs() {
	type report = func(value float64)
	gauge := func(name, help string, read func(backlog.Status, report)) {
		s.Metrics.Gauges("buffer_"+name, help, []string{"topic"}, func(out func(float64, ...string)) {
			for _, status := range s.Backlogs() {
				read(status, func(value float64) { out(value, status.Topic) })
			}
		})
	}
	measured := func(name, help string, read func(backlog.Status, report)) {
		gauge(name, help, func(b backlog.Status, out report) {
			if b.Problem == "" {
				read(b, out)
			}
		})
	}
	gauge("backlog_known", "1 while the backlog can be measured.", func(b backlog.Status, out report) { out(metrics.Bool(b.Problem == "")) })
	measured("backlog", "Writes that the drains have not finished.", func(b backlog.Status, out report) { out(float64(b.Backlog)) })
	measured("oldest_age_seconds", "The wait so far of the oldest of them.", func(b backlog.Status, out report) {
		if b.OldestAgeSeconds != nil {
			out(*b.OldestAgeSeconds)
		}
	})
	measured("drains", "The members of the topic's consumer group.", func(b backlog.Status, out report) { out(float64(b.Drains)) })
	measured("halted", "1 while a drain has stopped by itself.", func(b backlog.Status, out report) { out(metrics.Bool(b.Halted != "")) })
	measured("paused", "1 while an operator has paused the drains.", func(b backlog.Status, out report) {
		if b.Control != nil {
			out(metrics.Bool(b.Paused))
		}
	})
	measured("lost_writes", "About how many writes Kafka has removed before they were finished.",
		func(b backlog.Status, out report) { out(float64(b.Lost)) })
}
