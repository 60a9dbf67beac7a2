package services

import (
	"cmp"
	"slices"

	"seawall/cache"
	"seawall/internal/route"
	"seawall/internal/web"
)

// Match returns the route of a request, or nil, and how the table found it. The errors
// are ErrRoomsUnknown, and those of route.Table.Find. With ErrUnknownHost there is still a route.
func (p *Policy) Match(req *web.Request) (*Route, route.Result, error) {
	found, err := p.Table.Find(req)
	if found.Route == route.None {
		return nil, found, err
	}
	r := p.Routes[found.Route]
	for _, i := range found.Others {
		r = r.withGuardsOf(p.Routes[i])
	}
	if r.patterns != nil && err == nil {
		r, err = p.withChosenRooms(r, found, req)
	}
	return r, found, err
}

// withGuardsOf returns a copy of r that also has the limits and buffer of another route.
func (r *Route) withGuardsOf(other *Route) *Route {
	joined := *r
	joined.Buffer, joined.Limits = cmp.Or(r.Buffer, other.Buffer), slices.Clone(r.Limits)
	for _, l := range other.Limits {
		if !slices.Contains(joined.Limits, l) {
			joined.Limits = append(joined.Limits, l)
		}
	}
	return &joined
}

// RouteOfPage returns the route of a GET for a URL, or nil.
func (p *Policy) RouteOfPage(host, target string) *Route {
	r, _, _ := p.Match(&web.Request{Method: "GET", Host: host, Target: target})
	return r
}

// CacheOf returns the policy by which a GET of the request's URL is cached, or nil.
func (p *Policy) CacheOf(req *web.Request) *cache.Policy {
	if r := p.RouteOfPage(req.Host, req.Target); r != nil {
		return r.Cache
	}
	return nil
}
