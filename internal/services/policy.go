package services

import (
	"maps"
	"slices"
	"strings"
	"time"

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
	roomsByCookie  map[string][]*Room
	verifyingRooms []*Room // those of the file that take tokens from elsewhere
	namePatterns   []route.NamePattern
	preloads       []*preload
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

	// patterns are the route's paths if a room of it depends on the request. Match then fills that room in.
	patterns []route.Pattern
}

// Label returns the route's name in metrics, and "-" for no route.
func (r *Route) Label() string {
	if r == nil {
		return "-"
	}
	return r.Name
}

// OfflinePolicy returns the policy of a file for which nothing is running. It can match
// and explain a request, but has no lines, workloads or fetched keys, and knows no room that was made at run time.
func OfflinePolicy(file *config.File) *Policy {
	return newPolicy(file, running{settings: file.Rooms, list: new(room.List)})
}

func newPolicy(file *config.File, r running) *Policy {
	p := &Policy{File: file, running: r, Rooms: map[string]*Room{}}
	if file.Identity != nil {
		p.AccountSigners = []room.Signer{r.keySets.signer(&file.Identity.Verify)}
	}
	for name, c := range file.Rooms {
		p.Rooms[name] = newRoom(name, c, file.Keys, r)
		if c.Verify != nil {
			p.verifyingRooms = append(p.verifyingRooms, p.Rooms[name])
		}
	}
	p.addMadeRooms()
	p.namePatterns = slices.Collect(maps.Values(file.NamePatterns()))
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

// withRooms returns a copy of the policy with other rooms that were made at run time.
func (p *Policy) withRooms(r running) *Policy {
	next := *p
	next.running, next.Rooms = r, make(map[string]*Room, len(r.settings))
	for name := range p.File.Rooms {
		next.Rooms[name] = p.Rooms[name] // the routes point to these
	}
	next.addMadeRooms()
	return &next
}

// addMadeRooms completes Rooms, and then indexes them.
func (p *Policy) addMadeRooms() {
	for name, d := range p.list.Rooms {
		switch {
		case p.File.Rooms[name] != nil:
			continue
		case p.lines[name] == nil:
			p.Rooms[name] = unavailableRoom(name, p.File)
		default:
			p.Rooms[name] = newRoom(name, p.settings[name], p.File.Keys, p.running)
		}
		p.Rooms[name].Made = &d
	}
	p.roomsByCookie = make(map[string][]*Room, len(p.Rooms))
	for _, rm := range p.Rooms {
		p.roomsByCookie[string(rm.Cookie)] = append(p.roomsByCookie[string(rm.Cookie)], rm)
	}
}

// KnowsAllRooms reports whether a room that the policy lacks is sure not to exist.
func (p *Policy) KnowsAllRooms() bool { return p.list.Known }

// DeletedRooms returns when each room was deleted whose archive is still kept.
func (p *Policy) DeletedRooms() map[string]time.Time { return p.list.Deleted }

// fixedRoom returns the room of a reference that is a plain name, or nil.
func (p *Policy) fixedRoom(ref config.RoomRef) *Room {
	if ref.Pattern != nil {
		return nil
	}
	return p.Rooms[ref.Name]
}

func (p *Policy) newRoute(c *config.Route, limits map[string]*Limit) *Route {
	r := &Route{
		Name: c.Name, Config: c, Buffer: c.Buffer, Workload: p.workloads[c.Workload],
		Entrance: p.fixedRoom(c.Entrance), EndsSession: p.fixedRoom(c.EndsSession.RoomRef), ReportsStock: p.fixedRoom(c.ReportsStock),
	}
	for _, ref := range c.Rooms {
		if rm := p.fixedRoom(ref); rm != nil {
			r.Rooms = append(r.Rooms, rm)
		}
	}
	if c.HasNamePattern() {
		r.patterns = c.Compile().Paths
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
	for _, template := range p.File.RoomTemplates {
		if strings.HasPrefix(name, string(template.Cookie)) {
			return true
		}
	}
	return strings.HasPrefix(name, config.CookiePrefix) || p.roomsByCookie[name] != nil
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
