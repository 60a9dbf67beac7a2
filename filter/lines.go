package filter

import (
	"maps"
	"path/filepath"
	"slices"

	"seawall/internal/config"
	"seawall/room"
)

// lines holds the running lines, by the name of their room.
type lines map[string]*room.Line

// startLines returns the lines that a file needs. Those that run already are
// kept, and are not yet told of the file.
func (f *Filter) startLines(file *config.File) (lines, error) {
	next := lines{}
	for name, r := range file.Rooms {
		if !r.HasLine() {
			continue
		}
		if next[name] = f.lines[name]; next[name] != nil {
			continue
		}
		opts := room.LineOptions{Name: name, Rules: lineRules(file, r), Log: f.log, Redis: f.redis, Prefix: f.redisPrefix}
		if f.stateDir != "" {
			opts.StateFile = filepath.Join(f.stateDir, name+".json")
		} else if f.redis == nil {
			f.log.Warn("this line is in memory alone, and a restart empties it; set redis or state_dir to keep it", "room", name)
		}
		line, err := room.NewLine(opts)
		if err != nil {
			delete(next, name)
			closeAllBut(next, f.lines)
			return nil, err
		}
		next[name] = line
	}
	return next, nil
}

func lineRules(file *config.File, r *config.Room) room.Rules {
	rules := room.Rules{
		Keys: file.Keys, Capacity: int64(r.Capacity), Session: r.Session, CallWindow: r.CallWindow,
		OpensAt: r.OpensAt, MaxWaiting: int64(r.MaxWaiting), RequireLogin: r.RequireLogin, Observe: r.Observe,
		Supplied: r.Workload != "",
	}
	if r.Rate.Count > 0 {
		rules.Rate = r.Rate.PerSecond()
	}
	return rules
}

// Line returns the line of a room, or nil if it has none.
func (f *Filter) Line(name string) *room.Line {
	if g := f.policy.Load().gates[name]; g != nil {
		return g.line
	}
	return nil
}

// Rooms returns the status of every line, in the order of their names.
func (f *Filter) Rooms() []room.Status {
	gates, all := f.policy.Load().gates, []room.Status{}
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		if line := gates[name].line; line != nil {
			all = append(all, line.Status())
		}
	}
	return all
}

func (f *Filter) exportRooms() {
	gauge := func(name, help string, value func(room.Status) float64) {
		f.metrics.Gauges("room_"+name, help, []string{"room"}, func(report func(float64, ...string)) {
			for _, s := range f.Rooms() {
				report(value(s), s.Room)
			}
		})
	}
	gauge("waiting", "Visitors in the fleet's line who have not been called.", func(s room.Status) float64 { return float64(s.Waiting) })
	gauge("inside", "Seats that are taken, in the whole fleet.", func(s room.Status) float64 { return float64(s.Inside) })
	gauge("presumed", "Seats kept for sessions whose leases were lost.", func(s room.Status) float64 { return float64(s.Presumed) })
	gauge("admitted", "Sessions that the fleet has ever begun.", func(s room.Status) float64 { return float64(s.Admitted) })
	gauge("capacity", "The capacity in force; 0 for none.", func(s room.Status) float64 { return float64(s.Capacity) })
	gauge("no_show_share", "The share of the called who do not come.", func(s room.Status) float64 { return s.NoShowShare })
	gauge("wait_seconds", "The estimated wait of a newcomer.", func(s room.Status) float64 { return s.WaitSeconds })
	gauge("oldest_wait_seconds", "The wait so far of the first in line.", func(s room.Status) float64 { return s.OldestWaitSeconds })
	gauge("state_age_seconds", "The time since this replica read the line's state.", func(s room.Status) float64 { return s.AgeSeconds })
	gauge("clock_offset_seconds", "The line's clock, less this replica's.", func(s room.Status) float64 { return s.OffsetSeconds })
	f.metrics.Gauges("room_mode", "1 for the mode that a room is in.", []string{"room", "mode"}, func(report func(float64, ...string)) {
		for _, s := range f.Rooms() {
			report(1, s.Room, string(s.Mode))
		}
	})
	f.metrics.Gauges("room_limited_by", "1 for what keeps the next visitor out.", []string{"room", "limit"}, func(report func(float64, ...string)) {
		for _, s := range f.Rooms() {
			report(1, s.Room, string(s.LimitedBy))
		}
	})
}
