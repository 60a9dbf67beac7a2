package services

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"seawall/internal/config"
	"seawall/internal/loop"
	"seawall/room"
	"seawall/room/turnstile"
)

// lines holds the running lines, by the name of their room.
type lines map[string]*room.Line

// startLines returns the lines of some rooms, apart from any that fail. Those that are already running are
// kept, and get their new rules later. The others start side by side, since each may wait for Redis.
func (s *Services) startLines(file *config.File, rooms map[string]*config.Room, old lines) (lines, error) {
	var (
		starting sync.WaitGroup
		mu       sync.Mutex // guards next and failures
		next     = lines{}
		failures []error
	)
	for name, line := range old {
		if rooms[name] != nil && rooms[name].HasLine() {
			next[name] = line
		}
	}
	for name, r := range rooms {
		if !r.HasLine() || old[name] != nil {
			continue
		}
		starting.Go(loop.Guard(s.Log, func() {
			line, err := s.startLine(file, name, r)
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
	return next, errors.Join(failures...)
}

func (s *Services) startLine(file *config.File, name string, settings *config.Room) (_ *room.Line, err error) {
	defer loop.Catch(s.Log, &err)
	opts := room.LineOptions{
		Name: name, Rules: lineRules(file, settings), Log: s.Log, Syncer: s.syncer, Starting: !s.Policy().list.Known,
		StateFile: stateFile(file, name), StateOptional: file.StateDirIsDefault, StateReadOnly: s.standby,
		ArchiveFile: archiveFile(file, name), Pods: func() (ready, wanted int64) { return s.Policy().podsOf(name) },
	}
	if file.StateDir == "" && s.backends.redis == nil {
		s.Log.Error("there is no folder to keep the line in, so a restart would empty it; set XDG_STATE_HOME, state_dir or redis",
			"room", name)
	}
	return room.NewLine(opts)
}

// sweepRooms frees what Redis holds of the rooms that no replica serves, until ctx ends.
func (s *Services) sweepRooms(ctx context.Context, prefix string) {
	served := func() ([]string, bool) {
		p := s.Policy()
		return slices.Collect(maps.Keys(p.Rooms)), p.list.Known
	}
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

// A RoomStatus is a room's line, and where the room comes from.
type RoomStatus struct {
	room.Status
	// These are set for a room that was made at run time.
	Template  string    `json:"template,omitzero"`
	Title     string    `json:"title,omitzero"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	CreatedBy string    `json:"created_by,omitzero"`
	// Unrouted says that no route can lead to the room, so that it guards nothing.
	Unrouted bool `json:"unrouted,omitzero"`
}

// StatusOf returns the status of a room that has a line.
func (p *Policy) StatusOf(rm *Room) RoomStatus {
	status := RoomStatus{Status: rm.Line.Status()}
	if d := rm.Made; d != nil {
		status.Template, status.Title, status.CreatedAt, status.CreatedBy = d.Template, d.Title, d.CreatedAt, d.CreatedBy
		status.Unrouted = !p.isRouted(rm)
	}
	return status
}

// Rooms returns the status of every room with a line, in the order of their names.
func (s *Services) Rooms() []RoomStatus {
	p := s.Policy()
	all := make([]RoomStatus, 0, len(p.lines))
	for _, name := range slices.Sorted(maps.Keys(p.lines)) {
		all = append(all, p.StatusOf(p.Rooms[name]))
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
