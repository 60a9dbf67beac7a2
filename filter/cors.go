package filter

import (
	"net/http"
	"slices"

	"seawall/internal/config"
	"seawall/internal/web"
)

const exposedHeaders = "Location, Retry-After, RateLimit, RateLimit-Policy, Seawall-Reason, Seawall-Join, Seawall-State"

// isNamedOrigin reports whether cors.origins lists the request's origin by its name.
func (c *call) isNamedOrigin() bool {
	origin := c.req.Header.Get("origin")
	return origin != "*" && slices.Contains(c.policy.File.CORS.Origins, config.Origin(origin))
}

func (c *call) allowsAllOrigins() bool { return slices.Contains(c.policy.File.CORS.Origins, "*") }

// addCORS lets the configured origins read an answer of ours.
func (c *call) addCORS(header *web.Header) {
	if len(c.policy.File.CORS.Origins) == 0 {
		return
	}
	header.Add("vary", "Origin")
	switch {
	case c.isNamedOrigin():
		header.Add("access-control-allow-origin", c.req.Header.Get("origin"))
		header.Add("access-control-allow-credentials", "true")
	case c.allowsAllOrigins():
		header.Add("access-control-allow-origin", "*")
	default:
		return
	}
	header.Add("access-control-expose-headers", exposedHeaders)
}

// expose lets a script on another origin read these headers, if it may read the response at all.
func (c *call) expose(header *web.Header, names string) {
	if c.req.Header.Has("origin") {
		header.Add("access-control-expose-headers", names)
	}
}

// answerPreflight answers a preflight for one of our own paths. The request for a receipt may have
// any header, since its sender must show the credential that its write had.
func (c *call) answerPreflight(forReceipt bool) Decision {
	allowed := "Authorization, Content-Type, Seawall-Code, Seawall-Proof, Seawall-Ticket, Seawall-Token"
	if asked := c.req.Header.Get("access-control-request-headers"); forReceipt && asked != "" {
		allowed = asked
	}
	d := c.answer(http.StatusNoContent, "", nil)
	if header := &d.Reply.Header; header.Has("access-control-allow-origin") {
		header.Add("access-control-allow-methods", "GET, POST")
		header.Add("access-control-allow-headers", allowed)
		header.Add("access-control-max-age", "7200")
	}
	return d
}
