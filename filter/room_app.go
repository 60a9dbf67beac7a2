package filter

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"seawall/internal/web"
)

// A browser sends a request's headers on to wherever a redirect leads, and shows a script
// nothing of a redirect that it does not follow. So that the token stays on this origin,
// client.js asks to be shown redirects as plain responses, and follows them itself.
const (
	// showRedirects is how it asks: with this private tag in Content-Language. A header of our
	// own would fail the preflights of an API that allows only Seawall-Token.
	showRedirects = "x-seawall-redirects"
	// redirectHeader holds the origin's status in a redirect that is shown.
	redirectHeader = "seawall-redirect"
)

// appStage shows the origin's redirects to an app that has asked for that.
type appStage struct{ *call }

// readRequest notes whether the app asks, and keeps the tag from the later stages and the origin.
func (s *appStage) readRequest() {
	const name = "content-language"
	if !s.req.Header.Has(name) || !s.req.Header.Has(tokenHeader) {
		return
	}
	tags := slices.Collect(s.req.Header.Members(name))
	if !slices.Contains(tags, showRedirects) {
		return
	}
	s.asksForRedirects = s.mayAsk()
	edits := web.Edits{Remove: []string{name}}
	if tags = slices.DeleteFunc(tags, func(tag string) bool { return tag == showRedirects }); len(tags) > 0 {
		edits = web.Edits{Set: web.Header{{Name: name, Value: strings.Join(tags, ", ")}}}
	}
	s.req.Header = edits.Apply(s.req.Header)
	s.edits.Add(edits)
}

// mayAsk reports whether the request's page may read where redirects lead, which a browser
// otherwise hides from every script. As with our own answers, "*" in cors.origins does not extend
// to a request with cookies.
func (s *appStage) mayAsk() bool {
	return !s.req.IsCrossOrigin() || s.isNamedOrigin() || s.allowsAllOrigins() && !s.req.Header.Has("cookie")
}

func (s *appStage) needsSeat() bool { return s.route != nil && len(s.route.Rooms) > 0 }

// needsResponse reports whether the response may be a redirect to show. A read that needs no
// seat is spared the second call from Envoy, since the app can repeat it without its token.
func (s *appStage) needsResponse() bool {
	return s.asksForRedirects && (s.needsSeat() || !web.IsSafe(s.req.Method))
}

// shows reports whether a response is a redirect to show. Outside a room's routes, that is
// only one that stays on this site, since a redirect to another may hold a secret that no
// script is meant to read, such as a login's code.
func (s *appStage) shows(status int, header web.Header) bool {
	return s.needsResponse() && isRedirect(status, header) && (s.needsSeat() || s.staysOnSite(header.Get("location")))
}

// showsKept is shows for the response to a buffered write, which the app may fetch long after.
// inRoom says that the write needed a seat.
func (s *appStage) showsKept(status int, header web.Header, inRoom bool) bool {
	return s.asksForRedirects && isRedirect(status, header) && (inRoom || s.staysOnSite(header.Get("location")))
}

func isRedirect(status int, header web.Header) bool {
	switch _, lines := header.Lookup("location"); status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return lines == 1
	}
	return false
}

func (s *appStage) staysOnSite(location string) bool {
	u, err := url.Parse(location)
	if err == nil && u.Scheme == "" && !strings.HasPrefix(location, "/") {
		location = "/" + location // it is relative to the request's path
	}
	return s.req.LocalURL(location) != ""
}

// shownStatus is the status of a redirect that is shown. It says that a proxy has changed the
// origin's response (RFC 9110, section 15.3.4).
const shownStatus = http.StatusNonAuthoritativeInfo

// show returns the edits for the header of a redirect that is shown. No cache may keep it, not
// even the browser's, which would give it to a page load.
func (s *appStage) show(status int, header web.Header) web.Edits {
	edits := web.MakePrivate(header)
	edits.Set = web.Edits{Set: web.Header{
		{Name: "cache-control", Value: "no-store"},
		{Name: redirectHeader, Value: strconv.Itoa(status)},
	}}.Apply(edits.Set)
	s.expose(&s.responseHeader, "Location, Seawall-Redirect")
	return edits
}
