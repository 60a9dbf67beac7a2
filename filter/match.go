package filter

import (
	"slices"
	"strings"

	"seawall/cache"
	"seawall/internal/config"
	"seawall/internal/web"
)

// A routeTable finds routes by their prefix, so a match costs the same among a
// thousand routes as among ten.
type routeTable struct {
	exact   prefixIndex
	folded  prefixIndex // by foldCase of the prefix
	longest int         // the most segments in any prefix
	hosts   map[config.Host]bool
	guards  bool // some route guards
}

// A prefixIndex lists the routes of each prefix, in the file's order.
type prefixIndex map[string][]*route

func (index prefixIndex) add(prefix string, r *route) {
	if !slices.Contains(index[prefix], r) {
		index[prefix] = append(index[prefix], r)
	}
}

func newRouteTable(routes []*route) *routeTable {
	t := &routeTable{exact: prefixIndex{}, folded: prefixIndex{}, hosts: map[config.Host]bool{}}
	for _, r := range routes {
		for _, spelling := range []string{string(r.Match.Prefix), r.Match.Prefix.Escaped()} {
			t.exact.add(spelling, r)
			t.folded.add(foldCase(spelling), r)
		}
		t.longest = max(t.longest, strings.Count(string(r.Match.Prefix), "/"))
		t.guards = t.guards || r.Guards()
		for _, host := range r.Match.Hosts {
			t.hosts[host] = true
		}
	}
	return t
}

// A match is the route of a request, or the reason that it can have none.
type match struct {
	route   *route // nil if none matches
	refusal *refusal
	// disputed says that some reading of the path leads elsewhere.
	disputed bool
}

// A subject is what a route matches, other than the path.
type subject struct {
	method config.Method
	host   config.Host
	// knownHost says that some route names the host, and that the path could
	// not be taken to name another.
	knownHost bool
}

// match tries every reading of the request's path. If they lead to different
// routes, the one that guards wins. If several do, no choice is safe.
func (t *routeTable) match(req *web.Request) match {
	s := subject{method: config.Method(strings.ToUpper(req.Method)), host: config.Host(web.Hostname(req.Host))}
	s.knownHost = t.hosts[s.host] && !strings.HasPrefix(req.Target, "//") && !strings.HasPrefix(req.Target, `/\`)

	paths := []string{req.Path()}
	if !isPlain(paths[0]) {
		if len(paths[0]) > maxOddPathBytes {
			return t.unreadable(&pathTooLong)
		}
		if paths = readings(paths[0]); paths == nil {
			return t.unreadable(&ambiguousPath)
		}
	}

	m := match{route: t.first(t.exact, paths[0], s)}
	for _, p := range paths {
		for _, r := range [...]*route{t.first(t.exact, p, s), t.first(t.folded, foldCase(p), s)} {
			if r == m.route {
				continue
			}
			m.disputed = true
			switch {
			case r.guards() && m.route.guards():
				return match{refusal: &ambiguousPath}
			case r.guards(), m.route == nil:
				m.route = r
			}
		}
	}
	if m.route != nil && len(m.route.Match.Hosts) > 0 && !slices.Contains(m.route.Match.Hosts, s.host) {
		m.refusal = &unknownHost
	}
	return m
}

// cacheOf returns the policy by which a GET of the request's URL is cached, or nil.
func (t *routeTable) cacheOf(req *web.Request) *cache.Policy {
	if r := t.match(&web.Request{Method: "GET", Host: req.Host, Target: req.Target}).route; r != nil {
		return r.cache
	}
	return nil
}

// unreadable refuses a path whose readings cannot be listed, if one of them
// could have been guarded.
func (t *routeTable) unreadable(r *refusal) match {
	if !t.guards {
		return match{}
	}
	return match{refusal: r}
}

// first returns the earliest route in the file that matches one reading.
func (t *routeTable) first(index prefixIndex, path string, s subject) *route {
	var found *route
	for end, depth := 0, 0; depth <= t.longest; depth++ {
		for _, r := range index[path[:end]] {
			if r.accepts(s) {
				if found == nil || r.order < found.order {
					found = r
				}
				break
			}
		}
		if end == len(path) {
			break
		}
		if next := strings.IndexByte(path[end+1:], '/'); next >= 0 {
			end += 1 + next
		} else {
			end = len(path)
		}
	}
	return found
}

// accepts reports whether a route takes a request whose path it covers. A guard
// takes every host that no route names, since an origin may well serve its own
// site under any name.
func (r *route) accepts(s subject) bool {
	m := &r.Match
	return (len(m.Methods) == 0 || slices.Contains(m.Methods, s.method)) &&
		(len(m.Hosts) == 0 || slices.Contains(m.Hosts, s.host) || !s.knownHost && r.guards())
}

func (r *route) guards() bool { return r != nil && r.Guards() }

// label returns the route's name in metrics. No route can be named "-".
func (r *route) label() string {
	if r == nil {
		return "-"
	}
	return r.Name
}
