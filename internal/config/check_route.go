package config

import (
	"fmt"
	"slices"
	"strings"

	"seawall/internal/route"
)

// maxChoices is how many known names an error message suggests in place of an unknown one.
const maxChoices = 20

// validRoutes are the routes that have no mistake of their own, and so can be
// compared with each other. The three lists are parallel.
type validRoutes struct {
	keys       []string
	configured []*Route
	compiled   []route.Route
}

func (l *loader) checkRoutes() {
	// A Helm or other template that loops over an empty list leaves routes: without a value.
	l.require(l.Routes != nil || !l.given("routes") || len(l.Rooms)+len(l.RoomTemplates)+len(l.Limits) == 0,
		"routes", "expected the routes that the rooms and limits are to guard; write [] if there are none")
	var routes validRoutes
	keysByName := map[string]string{}
	for i, r := range l.Routes {
		key := index("routes", i)
		if r.Name == "" {
			r.Name = fmt.Sprintf("route-%d", i+1)
		}
		l.checkName(key+".name", r.Name)
		if earlier, taken := keysByName[r.Name]; taken {
			l.require(false, key+".name", "expected a name of its own, but %s has this one", earlier)
		} else {
			keysByName[r.Name] = key
		}
		l.checkRoute(key, r)
		if l.isValid(key) {
			routes.keys = append(routes.keys, key)
			routes.configured = append(routes.configured, r)
			routes.compiled = append(routes.compiled, r.Compile())
		}
	}
	l.checkOrder(routes)
	l.checkPreloadURLs(routes)
}

func (l *loader) checkRoute(key string, r *Route) {
	l.checkMatch(key+".match", &r.Match)
	checkReferences(l, key+".limits", r.Limits, "limits", l.Limits)
	for j, name := range r.Limits {
		if limit := l.Limits[name]; limit != nil && limit.Key.Kind == ByToken {
			l.require(l.given(key+".room"), index(key+".limits", j),
				"expected a room on this route, since %q counts by token", name)
		}
	}
	l.checkRouteRooms(key, r)
	if r.Cache != nil {
		l.checkRouteCache(key+".cache", r)
	}
	if r.Buffer != nil {
		l.checkRouteBuffer(key+".buffer", r)
	}
	l.checkWorkloadName(key+".workload", r.Workload)
	if len(r.Match.Query) > 0 && l.isValid(key) {
		l.require(r.guards().IsGuarded(), key+".match.query",
			"expected a room, entrance, limits or buffer on this route: a client chooses its query, so that may only add a guard")
	}
	if r.Bypass {
		l.checkBypass(key, r)
	}
}

func (l *loader) checkMatch(key string, m *Match) {
	lengths := map[string]int{
		"host": len(m.Hosts), "path": len(m.Paths), "prefix": len(m.Prefixes), "query": len(m.Query), "methods": len(m.Methods),
	}
	for _, name := range sortedKeys(lengths) {
		l.require(lengths[name] > 0 || !l.given(key+"."+name), key+"."+name,
			"expected at least one value; leave the key out to match all")
	}
	l.require(len(m.Paths) == 0 || len(m.Prefixes) == 0, key+".prefix",
		`expected either path or prefix; in a path, "/a/**" stands for the prefix /a`)
	m.eachPattern(key, func(key string, p route.Pattern) {
		lead, _ := p.LiteralPrefix()
		l.require(!strings.HasPrefix(strings.ToLower(lead)+"/", OwnPrefix+"/"), key,
			"expected a path outside %s/, which Seawall answers itself", OwnPrefix)
	})
	if slices.Contains(m.Methods, "GET") && !slices.Contains(m.Methods, "HEAD") {
		m.Methods = append(m.Methods, "HEAD")
	}
}

// eachPattern visits the paths and prefixes of the match at key, each with its own key.
func (m *Match) eachPattern(key string, visit func(key string, p route.Pattern)) {
	for i, p := range m.Paths {
		visit(index(key+".path", i), p.Pattern)
	}
	for i, p := range m.Prefixes {
		visit(index(key+".prefix", i), p.Pattern)
	}
}

func (l *loader) checkBypass(key string, r *Route) {
	l.require(!r.guards().IsGuarded() && r.Cache == nil && r.Workload == "" && r.EndsSession.Name == "", key+".bypass",
		"expected no room, entrance, ends_session, limits, cache, buffer or workload on a route that skips the sidecar")
	l.require(r.ReportsStock.Name == "", key+".reports_stock", "expected a route without bypass, since Seawall sees no response of such a route")
	r.Match.eachPattern(key+".match", func(key string, p route.Pattern) {
		l.require(p.IsPlain(), key, "expected only letters, digits and . _ ~ : @ = , + - in the segments of a bypass")
	})
}

// checkOrder reports what follows from the rule that the first match wins.
func (l *loader) checkOrder(routes validRoutes) {
	name := func(i int) string { return routes.configured[i].Name }
	for _, pair := range route.Hidden(routes.compiled) {
		l.fail(routes.keys[pair.Later]+".match",
			"expected a match that can be reached, but the route %q comes first and takes all of it", name(pair.Earlier))
	}
	for _, pair := range route.Conflicts(routes.compiled) {
		l.require(false, routes.keys[pair.Earlier]+".match.query",
			"expected this route after %q, which has another room: "+
				"a client chooses its query, so that may not be a way out of a room", name(pair.Later))
	}
	if len(l.mistakes) > 0 {
		return // a file that is refused shows no warnings
	}
	for _, pair := range route.RoomLeaks(routes.compiled) {
		key := routes.keys[pair.Earlier] + ".match"
		l.Warnings = append(l.Warnings, Mistake{l.name, l.lineOf(key), key, fmt.Sprintf(
			"this route overlaps the later route %q, and a request that matches both skips the room of that one; "+
				"if it must not, put that route first",
			name(pair.Later))})
	}
}

// checkReferences checks that each name is defined in a section, and is listed
// only once.
func checkReferences[V any](l *loader, key string, names []string, section string, defined map[string]*V) {
	seen := map[string]bool{}
	for i, name := range names {
		if defined[name] == nil {
			l.require(false, index(key, i),
				"expected a name from %s (%s), but found %q", section, choicesIn(l, section, defined), name)
		}
		l.require(!seen[name], index(key, i), "expected %q once", name)
		seen[name] = true
	}
}

// choicesIn lists the first names of a section, for a mistake. It sorts them once,
// however many mistakes there are.
func choicesIn[V any](l *loader, section string, defined map[string]*V) string {
	if _, known := l.choices[section]; !known {
		names := sortedKeys(defined)
		if len(names) > maxChoices {
			names = append(names[:maxChoices], fmt.Sprintf("and %d more", len(names)-maxChoices))
		}
		l.choices[section] = strings.Join(names, ", ")
	}
	return l.choices[section]
}
