package filter

import (
	"net/http"
	"slices"

	"seawall/internal/config"
	"seawall/internal/web"
)

// addCORS lets the configured origins read an answer of ours.
func (p *policy) addCORS(header *web.Header, req *web.Request) {
	if len(p.origins) == 0 {
		return
	}
	header.Add("vary", "Origin")
	switch origin := req.Header.Get("origin"); {
	case slices.Contains(p.origins, config.Origin(origin)) && origin != "*":
		header.Add("access-control-allow-origin", origin)
		header.Add("access-control-allow-credentials", "true")
	case slices.Contains(p.origins, "*"):
		header.Add("access-control-allow-origin", "*")
	default:
		return
	}
	header.Add("access-control-expose-headers", "Location, Retry-After, RateLimit, RateLimit-Policy, Seawall-Reason")
}

// answerPreflight answers a preflight for one of our own paths.
func (x *Exchange) answerPreflight() Decision {
	d := x.answer(http.StatusNoContent, "", nil)
	if header := &d.Reply.Header; header.Has("access-control-allow-origin") {
		header.Add("access-control-allow-methods", "GET, POST")
		header.Add("access-control-allow-headers", "Authorization, Content-Type, Seawall-Ticket, Seawall-Token")
		header.Add("access-control-max-age", "7200")
	}
	return d
}
