package services

import (
	"slices"
	"strings"

	"seawall/cache"
	"seawall/internal/config"
	"seawall/internal/route"
	"seawall/room"
	"seawall/scaling"
)

// A Policy is one configuration file, with each name resolved to what it stands for.
// It never changes, so a request can keep it through a reload.
type Policy struct {
	File   *config.File
	Routes []*Route
	Table  *route.Table
	Rooms  map[string]*Room
	// AccountSigners are those whose tokens say who is logged in.
	AccountSigners []room.Signer
	// Edges are the workloads that count every request.
	Edges []*scaling.Workload

	running
	roomCookies map[string]bool
	preloads    []*preload
}

// A Route is a configured route, with its references resolved.
type Route struct {
	Name   string
	Config *config.Route

	Rooms    []*Room
	Entrance *Room // nil if the route is no room's entrance
	// EndsSession is the room whose session a page load ends, or nil.
	EndsSession *Room
	// ReportsStock is the room that the origin may declare sold out, or nil.
	ReportsStock *Room
	Limits       []*Limit
	Buffer       *config.RouteBuffer // nil if writes are forwarded
	Cache        *cache.Policy       // nil if nothing is cached
	Workload     *scaling.Workload   // nil if there is none
}

// Label returns the route's name in metrics, and "-" for no route.
func (r *Route) Label() string {
	if r == nil {
		return "-"
	}
	return r.Name
}

// OfflinePolicy returns the policy of a file for which nothing is running. It can match
// and explain a request, but has no lines, workloads or fetched keys.
func OfflinePolicy(file *config.File) *Policy { return newPolicy(file, running{}) }

func newPolicy(file *config.File, r running) *Policy {
	p := &Policy{File: file, running: r, Rooms: map[string]*Room{}, roomCookies: map[string]bool{}}
	if file.Identity != nil {
		p.AccountSigners = []room.Signer{r.keySets.signer(&file.Identity.Verify)}
	}
	for name, c := range file.Rooms {
		p.Rooms[name] = newRoom(name, c, file.Keys, r)
		p.roomCookies[string(c.Cookie)] = true
	}
	for name, w := range r.workloads {
		if file.Workloads[name].Edge {
			p.Edges = append(p.Edges, w)
		}
	}
	limits := map[string]*Limit{}
	for name, c := range file.Limits {
		limits[name] = newLimit(name, c)
	}

	matches := make([]route.Route, len(file.Routes))
	for i, c := range file.Routes {
		p.Routes = append(p.Routes, p.newRoute(c, limits))
		matches[i] = c.Compile()
	}
	p.Table = route.NewTable(matches)
	p.preloads = p.listPreloads()
	return p
}

func (p *Policy) newRoute(c *config.Route, limits map[string]*Limit) *Route {
	r := &Route{
		Name: c.Name, Config: c, Buffer: c.Buffer, Workload: p.workloads[c.Workload],
		Entrance: p.Rooms[c.Entrance], EndsSession: p.Rooms[c.EndsSession.Room], ReportsStock: p.Rooms[c.ReportsStock],
	}
	for _, name := range c.Rooms {
		r.Rooms = append(r.Rooms, p.Rooms[name])
	}
	for _, name := range c.Limits {
		r.Limits = append(r.Limits, limits[name])
	}
	if c.Cache != nil {
		r.Cache = p.cachePolicy(r)
	}
	return r
}

// OwnsCookie reports whether a cookie is Seawall's, and none of the shop's.
func (p *Policy) OwnsCookie(name string) bool {
	return strings.HasPrefix(name, config.CookiePrefix) || p.roomCookies[name]
}

// sortedStrings returns names in an order that does not depend on the file's.
func sortedStrings[Name ~string](names []Name) []string {
	var all []string
	for _, name := range names {
		all = append(all, string(name))
	}
	slices.Sort(all)
	return all
}
