package config

import (
	"errors"
	"fmt"
	"slices"

	"seawall/internal/route"
)

// A RoomRef is a route's reference to a room. It is written as the name of a room in the file,
// or as {name, otherwise} for a room that may be made at run time. The zero value names none.
type RoomRef struct {
	Name      string `yaml:"name"`
	Otherwise string `yaml:"otherwise"`

	// Pattern is set for the second form. Fallback is then the room that Otherwise names, or "".
	Pattern  *route.NamePattern
	Fallback string
}

func (r *RoomRef) parse(text string) error {
	if r.Name = text; text == "" {
		return errors.New("the name of a room, or {name: PATTERN, otherwise: ROOM}")
	}
	return nil
}

func (*RoomRef) hasLongForm() {}

// String is the same for two references that always lead to the same room.
func (r RoomRef) String() string {
	if r.Otherwise == "" {
		return r.Name
	}
	return r.Name + " or else " + r.Otherwise
}

// EndsSession says how a route frees a seat. It is written as true, or as a
// reference to a room. The zero value frees none.
type EndsSession struct {
	// ByHeader lets the origin end the session, with Seawall-Session: end.
	ByHeader bool
	// RoomRef is the room whose session ends when a page of the route has loaded.
	RoomRef
}

func (e *EndsSession) parse(text string) error {
	if on, err := parseBool(text); err == nil {
		e.ByHeader = on
		return nil
	}
	if e.Name = text; text == "" {
		return errors.New("the name of a room, or true")
	}
	return nil
}

func (e EndsSession) String() string { return fmt.Sprint(e.ByHeader, e.RoomRef) }

// roomRefs returns all of a route's references to rooms.
func (r *Route) roomRefs() []RoomRef {
	all := slices.Concat(r.Rooms, []RoomRef{r.Entrance, r.EndsSession.RoomRef, r.ReportsStock})
	return slices.DeleteFunc(all, func(ref RoomRef) bool { return ref.Name == "" })
}

// HasNamePattern reports whether a room of the route depends on the request.
func (r *Route) HasNamePattern() bool {
	return slices.ContainsFunc(r.roomRefs(), func(ref RoomRef) bool { return ref.Pattern != nil })
}

// HasPatternOf reports whether the route names a room by the same pattern as a reference does.
func (r *Route) HasPatternOf(ref RoomRef) bool {
	same := func(own RoomRef) bool { return own.Pattern != nil && own.Name == ref.Name }
	return slices.ContainsFunc(r.Rooms, same) || same(r.Entrance) || same(r.EndsSession.RoomRef) || same(r.ReportsStock)
}

// NamePatterns returns each pattern by which a route names its room, by its text.
func (f *File) NamePatterns() map[string]route.NamePattern {
	all := map[string]route.NamePattern{}
	for _, r := range f.Routes {
		for _, ref := range r.roomRefs() {
			if ref.Pattern != nil {
				all[ref.Name] = *ref.Pattern
			}
		}
	}
	return all
}

// checkRouteRooms checks the ways in which a route can use a room.
func (l *loader) checkRouteRooms(key string, r *Route) {
	l.require(len(r.Rooms) > 0 || !l.given(key+".room"), key+".room", "expected at least one room")
	l.require(len(r.Rooms) == 0 || r.Entrance.Name == "", key+".entrance",
		"expected either room or entrance, since a room lets nobody in without a seat")
	for i := range r.Rooms {
		at, ref := index(key+".room", i), &r.Rooms[i]
		l.checkRoomRef(at, ref, r, false)
		l.require(ref.Pattern == nil || len(r.Rooms) == 1, at, "expected {name, otherwise} as the route's only room")
		l.require(!slices.Contains(r.Rooms[:i], *ref), at, "expected %q once", ref.Name)
	}
	l.checkRoomRef(key+".entrance", &r.Entrance, r, true)
	l.checkRoomRef(key+".ends_session", &r.EndsSession.RoomRef, r, true)
	l.checkRoomRef(key+".reports_stock", &r.ReportsStock, r, true)
	if r.EndsSession.ByHeader && l.isValid("rooms") && l.isValid(key+".room") {
		hasLine := func(ref RoomRef) bool { return ref.Pattern != nil || l.Rooms[ref.Name].HasLine() }
		l.require(slices.ContainsFunc(r.Rooms, hasLine), key+".ends_session",
			"expected a room with a line on this route, or the name of a room in place of true")
	}
}

func (l *loader) checkRoomRef(key string, ref *RoomRef, r *Route, needsLine bool) {
	if !l.longForms[key] {
		l.require(!namesCapture(ref.Name), key, "expected {name: %q, otherwise: ROOM}, or otherwise: false for no room", ref.Name)
		l.checkRoomName(key, ref.Name, needsLine)
		return
	}
	l.require(l.given(key+".name"), key+".name", `missing; expected a name such as "e-{event}"`)
	l.require(l.given(key+".otherwise"), key+".otherwise",
		"missing; expected the room that applies while none of that name exists, or false for no room")
	if on, err := parseBool(ref.Otherwise); err != nil || on {
		ref.Fallback = ref.Otherwise
		l.checkRoomName(key+".otherwise", ref.Fallback, needsLine)
	}

	pattern, err := route.ParseNamePattern(ref.Name)
	l.require(err == nil, key+".name", "expected %v", err)
	if err != nil {
		return
	}
	ref.Pattern = &pattern
	for _, capture := range pattern.Captures() {
		l.require(len(r.Match.Paths) > 0, key+".name", "expected a path in the route's match, with {%s} in it", capture)
		for _, p := range r.Match.Paths {
			has, fixed := p.HasCapture(capture)
			l.require(has, key+".name", "expected {%s} in every path of the route, but %s has none", capture, p)
			l.require(fixed, key+".name", "expected {%s} before every ** of %s or after them all, so that a path has one such segment", capture, p)
		}
	}
	for _, text := range sortedKeys(l.namePatterns) {
		l.require(!pattern.Collides(l.namePatterns[text]), key+".name",
			"expected a name that %q cannot make too, or that very text, since two events could then share a room", text)
	}
	l.namePatterns[ref.Name] = pattern
}

func namesCapture(name string) bool {
	pattern, err := route.ParseNamePattern(name)
	return err == nil && len(pattern.Captures()) > 0
}

// checkRoomName checks that a name, if one is given, is that of a room in the file.
func (l *loader) checkRoomName(key, name string, needsLine bool) {
	switch room := l.Rooms[name]; {
	case name == "":
	case room == nil:
		l.require(false, key, "expected a name from rooms (%s), but found %q", choicesIn(l, "rooms", l.Rooms), name)
	case needsLine && !room.HasLine() && l.isValid(join("rooms", name)):
		l.require(false, key, "expected a room with a line, but %q has neither a capacity nor a rate", name)
	}
}
