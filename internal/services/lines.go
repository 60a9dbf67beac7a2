package services

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"seawall/internal/config"
	"seawall/internal/loop"
	"seawall/room"
	"seawall/room/turnstile"
)

// lines holds the running lines, by the name of their room.
type lines map[string]*room.Line

// startLines returns the lines that a file needs. Those that are already running are kept, and
// Reload gives them their new rules later. The others start side by side, since each may wait for Redis.
func (s *Services) startLines(file *config.File, old lines) (lines, error) {
	var (
		starting sync.WaitGroup
		mu       sync.Mutex // guards next and failures
		next     = lines{}
		failures []error
	)
	for name, r := range file.Rooms {
		if !r.HasLine() {
			continue
		}
		starting.Go(loop.Guard(s.Log, func() {
			line, err := old[name], error(nil)
			if line == nil {
				line, err = s.startLine(file, name)
			}
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failures = append(failures, err)
				return
			}
			next[name] = line
		}))
	}
	starting.Wait()
	if len(failures) > 0 {
		closeAllBut(next, old, s.Log)
		return nil, errors.Join(failures...)
	}
	return next, nil
}

func (s *Services) startLine(file *config.File, name string) (_ *room.Line, err error) {
	defer loop.Catch(s.Log, &err)
	opts := room.LineOptions{
		Name: name, Rules: lineRules(file, file.Rooms[name]), Log: s.Log, Syncer: s.syncer, Starting: s.Policy().File == nil,
		StateReadOnly: s.standby,
	}
	if file.StateDir != "" {
		opts.StateFile, opts.StateOptional = filepath.Join(file.StateDir, name+".json"), file.StateDirIsDefault
	} else if s.backends.redis == nil {
		s.Log.Error("there is no folder to keep the line in, so a restart would empty it; set XDG_STATE_HOME, state_dir or redis",
			"room", name)
	}
	return room.NewLine(opts)
}

// sweepRooms frees what Redis holds of the rooms that no replica serves, until ctx ends.
func (s *Services) sweepRooms(ctx context.Context, prefix string) {
	served := func() []string { return slices.Collect(maps.Keys(s.Policy().lines)) }
	room.Sweeper{Redis: s.backends.redis, Prefix: prefix, Served: served, Log: s.Log}.Run(ctx)
}

func lineRules(file *config.File, r *config.Room) room.Rules {
	rules := room.Rules{
		Keys: file.Keys, Capacity: int64(r.Capacity), Session: r.Session, CallWindow: r.CallWindow,
		OpensAt: r.OpensAt, MaxWaiting: int64(r.MaxWaiting), RequireLogin: r.RequireLogin, Observe: r.Observe,
		Supplied: r.Workload != "", MaxSession: r.MaxSession, ClosesAt: r.ClosesAt, PlacesPerAddress: int64(r.PlacesPerIP), CodesOnly: r.CodesOnly,
	}
	for _, name := range slices.Sorted(maps.Keys(r.Lanes)) {
		lane := r.Lanes[name]
		rules.Lanes = append(rules.Lanes, room.LaneRules{Name: name, Share: float64(lane.Share), OpensAt: lane.OpensAt, Codes: lane.Codes})
	}
	if c := r.Challenge; c != nil && c.Turnstile != nil {
		rules.Challenge.Turnstile = &turnstile.Widget{SiteKey: c.Turnstile.SiteKey, Secret: c.Turnstile.Secret, URL: string(c.Turnstile.URL)}
	} else if c != nil {
		rules.Challenge.Work = c.Work
	}
	if r.Rate.Count > 0 {
		rules.Rate = r.Rate.PerSecond()
	}
	return rules
}

// Line returns the line of a room, or nil if it has none.
func (s *Services) Line(name string) *room.Line { return s.Policy().lines[name] }

// Rooms returns the status of every line, in the order of their names.
func (s *Services) Rooms() []room.Status {
	lines, all := s.Policy().lines, []room.Status{}
	for _, name := range slices.Sorted(maps.Keys(lines)) {
		all = append(all, lines[name].Status())
	}
	return all
}

func (s *Services) lineDegradations() (all []Degradation) {
	var unreachable, full []string
	for _, status := range s.Rooms() {
		if status.Unsaved != "" {
			all = append(all, Degradation{StateNotSaved, status.Unsaved})
		}
		if !status.Reachable {
			unreachable = append(unreachable, status.Room)
		}
		if status.ChallengeFailing {
			all = append(all, Degradation{ChallengeFailing, "Turnstile gives no verdict, so nobody joins " + status.Room})
		}
		if status.RedisFull {
			full = append(full, status.Room)
		}
	}
	if len(unreachable) > 0 {
		all = append(all, Degradation{LineUnreachable, "the line's state cannot be reached, so nobody enters " + someOf(unreachable)})
	}
	if len(full) > 0 {
		all = append(all, Degradation{RedisFull, "Redis is over its maxmemory, so newcomers get no place in the line of " + someOf(full)})
	}
	return all
}

// someOf lists the first few names.
func someOf(names []string) string {
	const shown = 5
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
