package services

import (
	"cmp"
	"slices"
	"strings"

	"seawall/internal/config"
	"seawall/internal/route"
	"seawall/internal/web"
)

// A roomChooser finds the rooms of one request on routes that name them by a pattern.
type roomChooser struct {
	*Policy
	matched   []*Route // the request's own route, and then its other guarded ones
	spellings []route.Spelling
}

// withChosenRooms returns a copy of the request's route, with the rooms that the request leads to.
func (p *Policy) withChosenRooms(own *Route, found route.Result, req *web.Request) (*Route, error) {
	c := roomChooser{Policy: p, matched: []*Route{own}, spellings: p.Table.Spellings(req)}
	onlyPath, unambiguous := p.Table.OnlyPath(req)
	if unambiguous && !p.list.Known {
		// The spelling with escapes would name a second room that may exist.
		c.spellings = slices.DeleteFunc(c.spellings, func(s route.Spelling) bool { return s.Path != onlyPath && strings.Contains(s.Path, "%") })
	}
	for _, i := range found.Others {
		c.matched = append(c.matched, p.Routes[i])
	}
	chosen := *own
	// The table has taken a room for granted where there may be none. Those of the other routes then apply.
	for i := 0; i < len(c.matched) && len(chosen.Rooms) == 0; i++ {
		rooms, entrance, err := c.guardsOf(c.matched[i])
		if err != nil {
			return nil, err
		}
		chosen.Rooms, chosen.Entrance = rooms, cmp.Or(chosen.Entrance, entrance)
	}
	if len(chosen.Rooms) > 0 {
		chosen.Entrance = nil
	}

	chosen.EndsSession = c.running(own.Config.EndsSession.RoomRef, own.EndsSession)
	if unambiguous { // or else the origin's word on one event could close the room of another
		chosen.ReportsStock = c.running(own.Config.ReportsStock, own.ReportsStock)
	}
	return &chosen, nil
}

func (c *roomChooser) guardsOf(r *Route) (rooms []*Room, entrance *Room, err error) {
	switch refs := r.Config.Rooms; {
	case len(refs) > 0 && refs[0].Pattern != nil:
		rm, err := c.choose(refs[0], true)
		if rm == nil {
			return nil, nil, err
		}
		return []*Room{rm}, nil, nil
	case r.Config.Entrance.Pattern != nil:
		entrance, err = c.choose(r.Config.Entrance, false)
		return nil, entrance, err
	}
	return r.Rooms, r.Entrance, nil
}

// running returns the room of a reference if its line runs. fixed is that of a plain name.
func (c *roomChooser) running(ref config.RoomRef, fixed *Room) *Room {
	if ref.Pattern == nil {
		return fixed
	}
	if rm, _ := c.choose(ref, false); rm != nil && rm.Line != nil {
		return rm
	}
	return nil
}

// choose returns the one room that any spelling of the path names, or else the reference's fallback.
//
// A dot in a last segment may be part of a slug, as in tour.2027, or begin a format suffix, as in tour.json.
// A room with the whole name decides that. Without one, the shorter name counts only where a seat is at stake.
func (c *roomChooser) choose(ref config.RoomRef, needsSeat bool) (*Room, error) {
	var found []*Room
	for _, s := range c.spellings {
		rooms, matches := c.roomsAt(s.Path, ref, needsSeat)
		if s.Bare != "" && len(rooms) == 0 && (needsSeat || !matches) {
			rooms, _ = c.roomsAt(s.Bare, ref, needsSeat)
		}
		found = append(found, rooms...)
	}
	switch {
	case len(found) == 0:
		return c.Rooms[ref.Fallback], nil
	case !slices.ContainsFunc(found, func(rm *Room) bool { return rm.Name != found[0].Name }):
		return found[0], nil
	case !c.list.Known:
		return nil, ErrRoomsUnknown
	}
	return nil, route.ErrAmbiguous
}

// roomsAt returns the rooms that one path names on the matched routes that have a reference's pattern.
func (c *roomChooser) roomsAt(path string, ref config.RoomRef, needsSeat bool) (rooms []*Room, matches bool) {
	for _, r := range c.matched {
		if !r.Config.HasPatternOf(ref) {
			continue
		}
		for _, p := range r.patterns {
			captures, ok := p.Match(path)
			if !ok {
				continue
			}
			matches = true
			switch name := config.RoomName(ref.Pattern.Fill(captures)); {
			case c.Rooms[name] == nil && !c.list.Known:
				rooms = append(rooms, unavailableRoom(name, c.File))
			case c.Rooms[name] != nil && (needsSeat || c.Rooms[name].Line != nil || c.Rooms[name].Unavailable):
				rooms = append(rooms, c.Rooms[name])
			}
		}
	}
	return rooms, matches
}

// isRouted reports whether some route could lead to a room that was made at run time.
func (p *Policy) isRouted(rm *Room) bool {
	return slices.ContainsFunc(p.namePatterns, func(n route.NamePattern) bool { return n.Makes(cmp.Or(rm.Made.Title, rm.Name)) })
}
