package config

import "seawall/internal/route"

// A Route says what happens to the requests that it matches.
type Route struct {
	Name     string       `yaml:"name"`
	Match    Match        `yaml:"match"`
	Bypass   bool         `yaml:"bypass"`
	Rooms    []RoomRef    `yaml:"room"`
	Limits   []string     `yaml:"limits"`
	Cache    *RouteCache  `yaml:"cache"`
	Buffer   *RouteBuffer `yaml:"buffer"`
	Workload string       `yaml:"workload"`
	// Entrance names a room. The route is open to all while that room could admit
	// at once, and otherwise its page loads queue.
	Entrance    RoomRef     `yaml:"entrance"`
	EndsSession EndsSession `yaml:"ends_session"`
	// ReportsStock names a room that the origin may declare sold out, in its responses on this route.
	ReportsStock RoomRef `yaml:"reports_stock"`
}

// HasRoom reports whether a room can turn the route's requests away.
func (r *Route) HasRoom() bool { return r.guards().HasRoom() }

// Compile returns the route's match and guards, as package route has them.
func (r *Route) Compile() route.Route {
	return route.Route{Match: r.Match.compile(), Guards: r.guards()}
}

func (r *Route) guards() route.Guards {
	guards := route.Guards{Entrance: r.Entrance.String(), Limits: r.Limits, Buffer: r.Buffer != nil}
	guards.MayLackRoom = r.Entrance.Pattern != nil
	for _, ref := range r.Rooms {
		guards.MayLackRoom = ref.Pattern != nil
		guards.Rooms = append(guards.Rooms, ref.String())
	}
	return guards
}
