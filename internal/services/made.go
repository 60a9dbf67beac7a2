package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"seawall/internal/config"
	"seawall/room"
)

// This file runs the rooms that are made at run time.

// The reasons for which such a room is not made or deleted.
var (
	ErrNoSuchRoom   = errors.New("there is no such room")
	ErrRoomExists   = errors.New("a room of this name exists already")
	ErrRoomInFile   = errors.New("this room is in the configuration file, and can be changed or removed only there")
	ErrTooManyRooms = fmt.Errorf("there can be at most %d rooms; delete those of past events", config.MaxRooms)
	ErrRoomsUnknown = errors.New("this replica has yet to learn the list of rooms from Redis")
)

// A VisitorsError says that a room was not deleted, since it has visitors.
type VisitorsError struct{ InLine, Inside int64 }

func (e VisitorsError) Error() string {
	return fmt.Sprintf("the room has visitors: %d in line, and %d inside", e.InLine, e.Inside)
}

// usesList reports whether rooms that are made at run time can matter under a file.
func usesList(file *config.File) bool {
	return len(file.RoomTemplates) > 0 || slices.ContainsFunc(file.Routes, (*config.Route).HasNamePattern)
}

var emptyList = &room.List{Known: true}

func (s *Services) listFor(file *config.File) *room.List {
	if usesList(file) {
		return s.board.List()
	}
	return emptyList
}

// prepareList has the board follow a file that is about to be put in force.
func (s *Services) prepareList(file *config.File) error {
	old := s.Policy()
	for _, name := range slices.Sorted(maps.Keys(old.Rooms)) {
		rm := old.Rooms[name]
		if rm.Made == nil || rm.Line == nil || file.Rooms[name] != nil {
			continue
		}
		if _, err := instantiate(file, name, *rm.Made); err != nil {
			return fmt.Errorf("room_templates: expected %s, from which the room %s was made, to suit it until it is deleted: %w", rm.Made.Template, name, err)
		}
	}
	s.board.Use(len(file.Rooms)+len(old.Rooms) > 0 || usesList(file))
	if !usesList(file) || s.board.List().Known {
		return nil
	}
	err := s.board.Load()
	if err == nil && old.File != nil { // at the start, the file's lines wait for Redis meanwhile
		s.board.AwaitList()
	}
	return err
}

// roomSettings returns the settings of each room of the file, and of each in the list whose template the file has.
func roomSettings(file *config.File, list *room.List) map[string]*config.Room {
	all := map[string]*config.Room{}
	for name, d := range list.Rooms {
		if settings, err := instantiate(file, name, d); err == nil {
			all[name] = settings
		}
	}
	maps.Copy(all, file.Rooms)
	return all
}

func instantiate(file *config.File, name string, d room.Definition) (*config.Room, error) {
	template := file.RoomTemplates[d.Template]
	if template == nil {
		known := cmp.Or(strings.Join(slices.Sorted(maps.Keys(file.RoomTemplates)), ", "), "the file has none")
		return nil, fmt.Errorf("template: expected a name from room_templates (%s), but found %.80q", known, d.Template)
	}
	r := template.Instance(name)
	r.Capacity, r.OpensAt, r.ClosesAt = cmp.Or(config.Count(d.Capacity), r.Capacity), cmp.Or(d.OpensAt, r.OpensAt), cmp.Or(d.ClosesAt, r.ClosesAt)
	if d.Rate != "" {
		var err error
		if r.Rate, err = config.ParseRate(d.Rate); err != nil {
			return nil, fmt.Errorf("rate: expected %w", err)
		}
	}
	if !r.HasLine() {
		return nil, fmt.Errorf("expected a capacity or a rate, since the template %s has neither", d.Template)
	}
	return r, nil
}

// followList puts each new list in force, until ctx ends.
func (s *Services) followList(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.board.Changed():
			s.enforceList(nil)
		}
	}
}

// enforceList starts and stops lines to suit the board's list, and leaves the rest of the policy as
// it is. It takes over the lines in started.
func (s *Services) enforceList(started lines) {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	old, latest := s.Policy(), s.board.List()
	defer s.board.Enforced(latest)
	defer func() {
		maps.DeleteFunc(started, func(name string, line *room.Line) bool { return s.Policy().lines[name] == line })
		closeAllBut(started, nil, s.Log)
	}()
	if latest == old.list || !usesList(old.File) || s.linesClosed {
		return
	}

	r, kept := old.running, lines{}
	maps.Copy(kept, started)
	maps.Copy(kept, old.lines)
	r.list, r.settings = latest, roomSettings(old.File, latest)
	var err error
	if r.lines, err = s.startLines(old.File, r.settings, kept); err != nil {
		s.Log.Error("cannot start a room, so nobody enters it", "error", err)
	}
	s.policy.Store(old.withRooms(r))
	for name, line := range r.lines {
		if old.lines[name] != nil && latest.Rooms[name] != old.list.Rooms[name] {
			line.Configure(lineRules(old.File, r.settings[name]))
		}
	}
	for name, w := range r.workloads {
		w.SetRooms(r.roomsOf(name, old.File.Workloads[name]))
	}
	s.closeDeleted(old, r.lines)
}

// closeDeleted stops the lines of the rooms that are gone, and drops what only they needed.
func (s *Services) closeDeleted(old *Policy, kept lines) {
	closeAllBut(old.lines, kept, s.Log)
	for name := range old.lines {
		if kept[name] != nil {
			continue
		}
		s.Metrics.RoomEntries.DeletePartialMatch(prometheus.Labels{"room": name})
		s.Metrics.RoomPolls.DeletePartialMatch(prometheus.Labels{"room": name})
		if old.File.StateDir != "" && !s.standby {
			_ = os.Remove(stateFile(old.File, name)) // a room that is made again is reset anyway
		}
	}
}

// freshPolicy returns the policy with every room that the fleet has made so far.
func (s *Services) freshPolicy() (*Policy, error) {
	if usesList(s.Policy().File) {
		if _, err := s.board.Refresh(); err != nil {
			return nil, err
		}
		s.board.AwaitList()
		s.enforceList(nil)
	}
	if p := s.Policy(); p.list.Known {
		return p, nil
	}
	return nil, ErrRoomsUnknown
}

// FindRoom returns the room of a name as an operator may write it. If this replica has none, it first asks
// Redis, since another replica may just have made it.
func (s *Services) FindRoom(text string) (*Room, error) {
	rm := s.Policy().roomNamed(text)
	if rm == nil {
		p, err := s.freshPolicy()
		if err != nil && !s.Policy().list.Known {
			return nil, ErrRoomsUnknown
		} else if err == nil {
			rm = p.roomNamed(text)
		}
	}
	if rm == nil {
		return nil, ErrNoSuchRoom
	}
	return rm, nil
}

func (p *Policy) roomNamed(text string) *Room {
	return cmp.Or(p.Rooms[text], p.Rooms[config.RoomName(text)])
}

// DefineRoom makes a room for the whole fleet, and returns it with the definition that it had, if any.
// Unless mayReplace is set, it fails for a room that exists.
func (s *Services) DefineRoom(ctx context.Context, text string, d room.Definition, mayReplace bool) (_ *Room, old *room.Definition, _ error) {
	s.defining.Lock()
	defer s.defining.Unlock()
	name, file := config.RoomName(text), s.Policy().File
	settings, err := instantiate(file, name, d)
	if err != nil {
		return nil, nil, err
	}
	if !settings.ClosesAt.IsZero() && !settings.ClosesAt.After(settings.OpensAt) {
		return nil, nil, errors.New("closes_at: expected a time after opens_at")
	}
	p, err := s.freshPolicy()
	if err != nil {
		return nil, nil, err
	}
	if err := p.mayDefine(name, mayReplace); err != nil {
		return nil, nil, err
	}
	if earlier, exists := p.list.Rooms[name]; exists {
		old, d.Title, d.CreatedAt, d.CreatedBy = &earlier, earlier.Title, earlier.CreatedAt, earlier.CreatedBy
	} else if !strings.EqualFold(text, name) {
		d.Title = text
	}

	started := lines{}
	if _, wasDeleted := p.list.Deleted[name]; wasDeleted {
		started[name], err = s.startAnew(ctx, file, name, settings)
		if err != nil {
			return nil, nil, err
		}
	}
	err = s.board.Define(name, d)
	s.enforceList(started)
	if rm := s.Policy().Rooms[name]; err != nil || rm != nil && rm.Line != nil {
		return rm, old, err
	}
	return nil, nil, errors.New("the room was made, but this replica cannot run it, and lets nobody in; the log says why")
}

func (p *Policy) mayDefine(name string, mayReplace bool) error {
	for inFile := range p.File.Rooms {
		if strings.EqualFold(inFile, name) {
			return ErrRoomInFile
		}
	}
	switch _, exists := p.list.Rooms[name]; {
	case exists && !mayReplace:
		return ErrRoomExists
	case !exists && len(p.Rooms) >= config.MaxRooms:
		return ErrTooManyRooms
	}
	return nil
}

// startAnew starts the line of a room that was deleted, without the visitors and the overrides that it had.
func (s *Services) startAnew(ctx context.Context, file *config.File, name string, settings *config.Room) (*room.Line, error) {
	line, err := s.startLine(file, name, settings)
	if err != nil {
		return nil, err
	}
	if err = line.Reset(ctx); err == nil {
		err = line.Steer(ctx, func(s *room.Settings) { *s = room.Settings{} })
	}
	if err != nil {
		line.Close()
	}
	return line, err
}

// DeleteRoom removes a room from the whole fleet, and returns it. Unless force is set, it fails if the room has visitors.
func (s *Services) DeleteRoom(ctx context.Context, text string, force bool) (*Room, error) {
	s.defining.Lock()
	defer s.defining.Unlock()
	p, err := s.freshPolicy()
	if err != nil {
		return nil, err
	}
	rm := p.roomNamed(text)
	switch {
	case rm == nil:
		return nil, ErrNoSuchRoom
	case rm.Made == nil:
		return nil, ErrRoomInFile
	case rm.Line == nil && !force:
		return nil, errors.New("this replica cannot run the room, and so cannot tell whether it has visitors; ask another, or force it")
	case rm.Line != nil:
		if err := rm.Line.Refresh(ctx); err != nil {
			return nil, err
		}
		if status := rm.Line.Status(); !status.Idle && !force {
			return nil, VisitorsError{status.Waiting + status.Held + status.AwaitingSeat, status.Inside}
		}
	}
	err = s.board.Delete(rm.Name)
	s.enforceList(nil)
	return rm, err
}

// AwaitInForce is as in room.Board.
func (s *Services) AwaitInForce(ctx context.Context) (room.InForce, error) {
	return s.board.AwaitInForce(ctx)
}

func (s *Services) listDegradations() (all []Degradation) {
	p := s.Policy()
	if !p.list.Known {
		all = append(all, Degradation{RoomsUnknown, ErrRoomsUnknown.Error() + ", so it lets only the admitted through where a route may have one"})
	}
	var stopped []string
	for name, rm := range p.Rooms {
		if rm.Unavailable {
			stopped = append(stopped, name)
		}
	}
	slices.Sort(stopped)
	if len(stopped) > 0 {
		all = append(all, Degradation{RoomNotRunning, "this replica's file lacks their template, or their lines did not start, so nobody enters " + someOf(stopped)})
	}
	return all
}
