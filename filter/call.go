package filter

import (
	"log/slog"
	"strings"
	"time"

	"seawall/internal/services"
	"seawall/internal/web"
	"seawall/room"
)

// A call is what all the stages of one request share: the request, its route, and
// the headers that they collect on the way.
type call struct {
	filter   *Filter
	services *services.Services
	policy   *services.Policy
	req      *web.Request
	// requestOnly says that the protocol shows neither a body nor the response.
	requestOnly bool

	route *services.Route // nil if none matches
	// ambiguous says that an origin could take the request for another route's.
	ambiguous bool
	// foundKind is what kind returns, once kindKnown is set.
	foundKind web.Kind
	kindKnown bool
	// asksForRedirects says that an app is to be shown redirects as plain responses.
	asksForRedirects bool

	// edits apply to the request, if it is forwarded.
	edits web.Edits
	// responseHeader goes into whatever response the client gets. So does privateHeader,
	// which carries a ticket or a token.
	responseHeader, privateHeader web.Header
	// credentialed says that the cache has found the response to belong to a credential.
	credentialed bool
	observed     observed
}

// Log returns the logger to which a protocol reports its panics, so that they are counted.
func (f *Filter) Log() *slog.Logger { return f.services.Log }

func (c *call) privacy() Privacy {
	switch {
	case len(c.privateHeader) > 0 || c.credentialed:
		return Personal
	case c.route != nil && c.route.Entrance != nil:
		return EntrancePage
	}
	return Shareable
}

// kind is the request's kind, except that a script which speaks the line's own
// protocol counts as an app, and is left to queue by itself.
func (c *call) kind() web.Kind {
	if !c.kindKnown {
		c.foundKind, c.kindKnown = c.req.Kind(), true
		if c.foundKind != web.Navigation && (c.req.Header.Has(tokenHeader) || c.req.Header.Has(ticketHeader)) {
			c.foundKind = web.Other
		}
	}
	return c.foundKind
}

// isPageLoad reports whether the request asks for a whole page, and so can be answered with one that waits.
func (c *call) isPageLoad() bool { return c.req.Method == "GET" && c.kind().LoadsPage() }

// ownURL returns a link to the request's own URL.
func (c *call) ownURL() string { return web.Reference(c.req.Target) }

// secure reports whether the client came by HTTPS, so that our cookies are marked Secure.
func (c *call) secure() bool { return c.policy.File.Cookie.Secure || c.req.IsHTTPS() }

// addressKey returns the key under which the client's address is counted.
func (c *call) addressKey() string {
	if c.req.Client.IsValid() {
		return string(c.req.Network().AsSlice())
	}
	c.services.Metrics.NoAddress.Inc()
	c.filter.warnNoAddress.Do(func() {
		c.services.Log.Warn("Envoy sent no client address, so such requests share one bucket; add source.address to request_attributes")
	})
	return ""
}

// account returns who the request is logged in as, or "".
func (c *call) account(now time.Time) string {
	// A token that is not valid gives an empty Visitor.
	a, _ := c.verifyLogin(now)
	return a.Visitor
}

// verifyLogin checks the request's login token. Without one, it returns neither a visitor nor an error.
func (c *call) verifyLogin(now time.Time) (room.Admission, error) {
	token := c.loginToken()
	if token == "" {
		return room.Admission{}, nil
	}
	return c.services.Verifier.Verify(now, token, c.policy.AccountSigners)
}

func (c *call) loginToken() string {
	id := c.policy.File.Identity
	if id == nil {
		return ""
	}
	scheme, token, _ := strings.Cut(c.req.Header.Get("authorization"), " ")
	if !strings.EqualFold(scheme, "bearer") {
		token = ""
	}
	for cookie := range c.req.Header.Cookies() {
		if token == "" && id.Cookie != "" && cookie.Name() == string(id.Cookie) {
			token = cookie.Value()
		}
	}
	return strings.TrimSpace(token)
}
