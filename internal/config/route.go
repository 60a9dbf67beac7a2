package config

import (
	"errors"

	"seawall/internal/route"
)

// A Route says what happens to the requests that it matches.
type Route struct {
	Name     string       `yaml:"name"`
	Match    Match        `yaml:"match"`
	Bypass   bool         `yaml:"bypass"`
	Rooms    []string     `yaml:"room"`
	Limits   []string     `yaml:"limits"`
	Cache    *RouteCache  `yaml:"cache"`
	Buffer   *RouteBuffer `yaml:"buffer"`
	Workload string       `yaml:"workload"`
	// Entrance names a room. The route is open to all while that room could admit
	// at once, and otherwise its page loads queue.
	Entrance    string      `yaml:"entrance"`
	EndsSession EndsSession `yaml:"ends_session"`
	// ReportsStock names a room that the origin may declare sold out, in its responses on this route.
	ReportsStock string `yaml:"reports_stock"`
}

// HasRoom reports whether a room can turn the route's requests away.
func (r *Route) HasRoom() bool { return r.guards().HasRoom() }

// Compile returns the route's match and guards, as package route has them.
func (r *Route) Compile() route.Route {
	return route.Route{Match: r.Match.compile(), Guards: r.guards()}
}

func (r *Route) guards() route.Guards {
	return route.Guards{Rooms: r.Rooms, Entrance: r.Entrance, Limits: r.Limits, Buffer: r.Buffer != nil}
}

// EndsSession says how a route frees a seat. It is written as true, or as the
// name of a room. The zero value frees none.
type EndsSession struct {
	// ByHeader lets the origin end the session, with Seawall-Session: end.
	ByHeader bool
	// Room is the room whose session ends when a page of the route has loaded.
	Room string
}

func (e *EndsSession) parse(text string) error {
	if on, err := parseBool(text); err == nil {
		e.ByHeader = on
		return nil
	}
	e.Room = text
	if text == "" {
		return errors.New("the name of a room, or true")
	}
	return nil
}
