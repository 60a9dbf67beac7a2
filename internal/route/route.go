// Package route finds the route of a request, under every spelling that an origin
// might accept, and tells how the routes of a file bear on each other.
//
// A route is identified by its index in the file. This package knows only a route's match
// and its guards: its room, entrance, limits and buffer, which the manual calls protections.
//
// Begin with Table.Find. It looks up each variant of the path (variants.go), each alias
// (alias.go) and each override (override.go), and merges the results, so that no
// spelling of a request escapes a guard.
package route

import (
	"math"
	"slices"
)

// None stands for no route. It sorts after every index.
const None = math.MaxInt

// A Route pairs a match with the guards that apply to the requests it selects.
type Route struct {
	Match
	Guards
}

// A Match selects requests. It has at least one path. Any other list that is
// empty selects all.
type Match struct {
	Paths   []Pattern
	Hosts   []string // as web.Hostname returns them, or such a name after "*."
	Methods []string // in upper case
	Query   []string // the names of parameters, of which one must be present
}

func (m Match) hasMethod(method string) bool {
	return len(m.Methods) == 0 || slices.Contains(m.Methods, method)
}

// parameterKeys returns the keys of the tries in which the match is stored. A match without a
// query has only the empty key.
func (m Match) parameterKeys() []string {
	keys := make([]string, max(len(m.Query), 1))
	for i, name := range m.Query {
		keys[i] = parameterKey(name)
	}
	return keys
}

// Guards are the ways in which a route can refuse a request.
type Guards struct {
	Rooms    []string // a seat in any of them admits
	Entrance string
	// MayLackRoom says that the room depends on the request, and that there may be none.
	MayLackRoom bool
	Limits      []string
	Buffer      bool
}

// HasRoom reports whether a room can turn a request away.
func (g Guards) HasRoom() bool { return len(g.Rooms) > 0 || g.Entrance != "" }

// IsGuarded reports whether there is any guard.
func (g Guards) IsGuarded() bool { return g.HasRoom() || len(g.Limits) > 0 || g.Buffer }

// asStrictAs reports whether the room of g admits only visitors whom that of other
// would admit too.
func (g Guards) asStrictAs(other Guards) bool {
	switch {
	case !other.HasRoom():
		return true
	case len(g.Rooms) == 0:
		return g.Entrance != "" && g.Entrance == other.Entrance
	}
	return !slices.ContainsFunc(g.Rooms, func(room string) bool {
		return room != other.Entrance && !slices.Contains(other.Rooms, room)
	})
}

// conflictsWith reports whether neither room is at least as strict as the other, so that no
// single route can enforce both.
func (g Guards) conflictsWith(other Guards) bool { return !g.asStrictAs(other) && !other.asStrictAs(g) }

// outranks reports whether the room of an earlier route without a query takes precedence over
// the conflicting room of a later route with one. The earlier route wins, unless it is only an
// entrance and the later one requires a seat.
func (g Guards) outranks(later Guards) bool { return len(g.Rooms) > 0 || len(later.Rooms) == 0 }
