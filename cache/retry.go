package cache

import (
	"crypto/sha256"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"seawall/internal/web"
)

// A request is edited before anyone knows whether its response can be shared. If
// it cannot, the visitor would get a page made for an anonymous client, and perhaps a new
// session in place of its own. Envoy cannot send a request twice, so the client
// is redirected to the same URL, and its next request goes on unedited.

// retryLifetime is how long a redirected client is expected back.
const retryLifetime = 10 * time.Second

// mustRetry reports whether the fill's edits may have spoiled its response.
//
// A retry has a price: a one-time link is used up by the first request, and a
// program may not follow redirects. So a dropped parameter or a header of ours
// causes one only if the origin has refused the request.
func (f *Fill) mustRetry(status int, header web.Header) bool {
	lk := f.lookup
	switch {
	case f.level == editNothing || f.replayed || f.shareable():
		return false
	case lk.overwritesCookie(header):
		return true
	case f.why == otherVersion:
		return isBrowser(lk.req)
	case f.why == originError:
		return false
	case header.Has("set-cookie") && status < http.StatusBadRequest:
		return false // The cookie may be the login from a one-time link, which a retry would lose.
	case f.why == badStatus && (status == http.StatusNotModified || status == http.StatusPartialContent):
		// Only its status keeps it out of the cache, unless it is marked as personal.
		if control := controlOf(header); !control.has("private") && !control.has("no-store") {
			return false
		}
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return lk.withholds()
	case status == http.StatusNotAcceptable:
		return lk.codings() != lk.req.Header.Get("accept-encoding") && (isBrowser(lk.req) || !lk.req.Header.Has("accept-encoding"))
	case status == http.StatusRequestedRangeNotSatisfiable:
		// Some origins refuse a range that ends after the body, as a widened one may.
		return f.widened() || lk.withholdsCredential() && isBrowser(lk.req)
	}
	return lk.withholdsCredential() && (isBrowser(lk.req) || status >= http.StatusMultipleChoices)
}

// shareable reports whether the response is meant for everyone, stored or not.
func (f *Fill) shareable() bool {
	return slices.Contains([]Reason{"", tooLarge, partial, unknownLength, busy, invalidated}, f.why)
}

// overwritesCookie reports whether a response sets a cookie that the visitor has
// and the origin was not shown.
func (lk *lookup) overwritesCookie(header web.Header) bool {
	stripped := lk.strippedCookies()
	for line := range header.Values("set-cookie") {
		if slices.Contains(stripped, web.Cookie(line).Name()) {
			return true
		}
	}
	return false
}

// isBrowser reports whether the client is sure to follow a redirect.
func isBrowser(req *web.Request) bool {
	return req.FromBrowser() || strings.HasPrefix(req.Header.Get("user-agent"), "Mozilla/") ||
		strings.Contains(req.Header.Get("accept"), "text/html")
}

// retry answers with a redirect to the same URL, in place of a response with
// this status and header.
func (f *Fill) retry(status int, header web.Header) Step {
	f.abandon(retried)
	c, lk := f.cache, f.lookup
	id := lk.retryID()
	c.locked(func() {
		c.store.put(c.store.resource(lk.location), id, &item{retryUntil: time.Now().Add(retryLifetime)})
		c.shrink()
	})

	resp := &web.Response{Status: http.StatusTemporaryRedirect, Header: web.Header{
		{Name: "location", Value: web.Reference(lk.req.Target)},
		{Name: "cache-control", Value: "no-store"},
		{Name: "cache-status", Value: forwardStatus("miss", status, retried)},
	}}
	for _, field := range header {
		if isCORS(field) { // a script on another origin follows no redirect without these
			resp.Header = append(resp.Header, field)
		}
	}
	return Step{Replace: resp}
}

// expectsRetry reports whether the request's client has just been redirected.
func (res *resource) expectsRetry(now time.Time, lk *lookup) bool {
	it := res.items[lk.retryID()]
	return it != nil && now.Before(it.retryUntil)
}

// retryID returns the ID of the item that notes a client's retry. It hashes only what a
// client sends again unchanged, and so leaves out trace IDs and the like.
func (lk *lookup) retryID() digest {
	key := append(keyText("retry"), lk.common[:]...).add(lk.req.Network().String()).add(lk.req.Target)
	key = strconv.AppendBool(key.add(lk.req.Header.Get("authorization")), lk.req.Header.Has("range"))
	for _, name := range lk.strippedCookies() {
		key = key.add(name)
	}
	return sha256.Sum256(key)
}

// passPossibleRetry lets a flight's next leader fetch alone and unedited, after
// another replica has had a response that could not be shared. It may be the
// client of that response, which must not be redirected by each replica in turn.
func (c *Cache) passPossibleRetry(f *flight) {
	if w := f.nextLeader(); w != nil && f.replay == nil && (w.lookup.withholds() || w.lookup.req.Header.Has("range")) {
		c.dequeue(w)
		c.pass(w, f.resource, f.id, retried)
	}
}
