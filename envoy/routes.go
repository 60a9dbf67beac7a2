package envoy

import (
	"regexp"
	"slices"
	"strings"

	"seawall/internal/config"
	"seawall/internal/web"
)

// A route is one entry of Envoy's route table.
type route struct {
	Name     string
	Prefix   string
	AnyCase  bool
	GRPC     bool
	Patterns web.Header // a regular expression for each pseudo-header
	Bypass   bool
}

// routesFor returns Envoy's routes: the bypasses, and then everything else.
//
// A bypass must take only what the sidecar would have forwarded untouched. So
// it takes plain paths alone, which keeps out /callback/../checkout, and each
// is preceded by the overlapping routes that come before it in the file.
func routesFor(file *config.File) []route {
	var routes []route
	own := &config.Route{Name: "seawall", Match: config.Match{Prefix: config.OwnPrefix}}
	earlier := []*config.Route{own}
	for _, r := range file.Routes {
		if !r.Bypass {
			earlier = append(earlier, r)
			continue
		}
		for _, e := range earlier {
			if exception, overlaps := exceptionTo(r, e); overlaps {
				routes = append(routes, exception)
			}
		}
		plain := web.Field{Name: ":path", Value: config.PlainPath + `(\?.*)?`}
		routes = append(routes, route{Name: r.Name, Prefix: string(r.Match.Prefix), Patterns: append(patterns(r.Match), plain), Bypass: true})
	}
	routes = append(routes, route{Name: "default"})

	// A gRPC call needs HTTP/2 upstream, which other origins may not speak.
	var both []route
	for _, r := range routes {
		call := r
		call.GRPC = true
		both = append(both, call, r)
	}
	return both
}

// exceptionTo returns the route that sends to the sidecar what an earlier route
// may claim from a bypass. The earlier route's own hosts do not narrow it,
// because a guard also claims the hosts that no route names.
func exceptionTo(bypass, earlier *config.Route) (route, bool) {
	b, e := bypass.Match, earlier.Match
	if !overlap(b.Hosts, e.Hosts) || !overlap(b.Methods, e.Methods) {
		return route{}, false
	}
	exception := route{Name: earlier.Name, AnyCase: true, Patterns: patterns(config.Match{Hosts: b.Hosts, Methods: e.Methods})}
	switch {
	case b.Prefix.Covers(e.Prefix):
		exception.Prefix = e.Prefix.Escaped()
	case e.Prefix.Covers(b.Prefix):
		exception.Prefix = string(b.Prefix)
	default:
		return route{}, false
	}
	return exception, true
}

// overlap reports whether two lists share a member. An empty one holds all.
func overlap[T comparable](a, b []T) bool {
	return len(a) == 0 || len(b) == 0 || slices.ContainsFunc(a, func(v T) bool { return slices.Contains(b, v) })
}

func patterns(m config.Match) web.Header {
	var header web.Header
	if len(m.Hosts) > 0 {
		header.Add(":authority", anyOf(m.Hosts)+`\.*(:\d*)?`)
	}
	if len(m.Methods) > 0 {
		header.Add(":method", anyOf(m.Methods))
	}
	return header
}

func anyOf[T ~string](words []T) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = regexp.QuoteMeta(string(word))
	}
	return "(?i:" + strings.Join(quoted, "|") + ")"
}
