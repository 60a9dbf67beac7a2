package cache

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"seawall/internal/web"
)

// A Reason says why a request was not looked up, or a response not stored.
type Reason string

// Reasons that lie in the request.
const (
	unsafeMethod    Reason = "method"
	requestBody     Reason = "request_body"
	upgrade         Reason = "upgrade"
	grpcCall        Reason = "grpc"
	clientDirective Reason = "client_directive"
	bypassCookie    Reason = "bypass_cookie"
	// unedited is a request that the origin saw as the client sent it, and not as its key has it.
	unedited Reason = "unedited"
)

// Reasons that lie in the response.
const (
	originError   Reason = "origin_error"
	badStatus     Reason = "status"
	private       Reason = "private"
	noStore       Reason = "no_store"
	noCache       Reason = "no_cache"
	setCookie     Reason = "set_cookie"
	authorized    Reason = "authorization"
	varyStar      Reason = "vary_star"
	noFreshness   Reason = "no_freshness"
	expired       Reason = "expired"
	eventStream   Reason = "event_stream"
	tooLarge      Reason = "too_large"
	unknownLength Reason = "unknown_length"
	hasTrailers   Reason = "trailers"
	partial       Reason = "partial"
)

// Reasons that lie in what became of the fill.
const (
	truncated   Reason = "truncated"
	abandoned   Reason = "abandoned"
	invalidated Reason = "invalidated"
	busy        Reason = "busy"
	// retried is a response that was dropped, so that its client can ask again.
	retried Reason = "retry"
	// otherVersion is a 304 that names a version which is not the stored one.
	otherVersion Reason = "other_version"
)

// Envoy applies at most 100 fields and 60 KiB to a reply, and drops the rest in
// silence. These leave room for the fields that we and the route add.
const (
	maxStoredFields      = 80
	maxStoredHeaderBytes = 48 << 10
)

// newEntry returns an entry that lacks only its body, and the length that the
// origin declared for that, or else the reason why the response may not be
// stored (RFC 9111, section 3). The request was sent at asked.
func newEntry(now, asked time.Time, lk *lookup, status int, header web.Header, maxEntry int64) (*entry, int64, Reason) {
	control := controlOf(header)
	if why := forbids(lk, status, header, control); why != "" {
		return nil, 0, why
	}
	e := &entry{
		status: status, header: storedFields(header, control.directives["no-cache"]), vary: varyOf(lk, header), tags: tagsOf(header),
		version: rand.Text(), jitter: newJitter(), public: control.isPublic(), authorized: lk.authorized(),
		headOnly: lk.head, fetched: asked, received: now, freshness: parseFreshness(now, asked, header, control, lk.policy.TTL),
	}
	if _, ok := parseDate(header, "date"); !ok {
		e.header = slices.DeleteFunc(e.header, func(f web.Field) bool { return f.Name == "date" })
		e.header.Add("date", now.UTC().Format(http.TimeFormat))
	}
	length, err := strconv.ParseInt(header.Get("content-length"), 10, 64)
	if err != nil || length < 0 || status == http.StatusNoContent {
		length = -1
	}

	// A response that is stale already is worth keeping if the origin can confirm
	// it. That is only for anonymous requests, since an origin's 304 often ignores who asks.
	worthless := e.usability(now, lk.policy) < usableStale && (!lk.isAnonymous() || e.validators() == nil)
	switch {
	case slices.Contains(e.vary, "*"):
		return nil, 0, varyStar
	case e.lifetime == unset && !control.has("public") && !cacheableByDefault(status):
		return nil, 0, badStatus
	case e.lifetime == unset && lk.policy.TTL == 0:
		return nil, 0, noFreshness
	case worthless && control.has("no-cache"):
		return nil, 0, noCache
	case worthless:
		return nil, 0, expired
	case length > maxEntry, !e.fitsEnvoy():
		return nil, 0, tooLarge
	}
	return e, length, ""
}

func (e *entry) fitsEnvoy() bool {
	return len(e.header) <= maxStoredFields && e.headerSize() <= maxStoredHeaderBytes
}

// forbids returns the reason, if any, that a response may not be stored whatever its lifetime.
func forbids(lk *lookup, status int, header web.Header, control control) Reason {
	switch {
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests:
		return originError
	case !storableStatus(status), control.has("must-understand") && http.StatusText(status) == "":
		return badStatus
	case control.has("no-store") && !control.has("must-understand"): // section 5.2.2.3
		return noStore
	case control.has("private"):
		return private
	case header.Has("set-cookie"):
		return setCookie
	case strings.HasPrefix(strings.ToLower(header.Get("content-type")), "text/event-stream"):
		return eventStream
	case lk.authorized() && !lk.keys(web.Field{Name: "authorization"}) &&
		!control.has("public") && !control.has("s-maxage") && !control.has("must-revalidate"):
		return authorized // section 3.5
	}
	return ""
}

// storableStatus leaves out partial answers, and the errors that one client's
// headers could provoke and then leave behind for everyone.
func storableStatus(status int) bool {
	switch status {
	case http.StatusPartialContent, http.StatusNotModified, http.StatusUnauthorized, http.StatusForbidden,
		http.StatusProxyAuthRequired, http.StatusUpgradeRequired, http.StatusPreconditionRequired:
		return false
	}
	return status >= http.StatusOK && !malformed(status)
}

// malformed reports whether a status finds fault with the form of a request,
// which any client can bring about.
func malformed(status int) bool {
	switch status {
	case http.StatusBadRequest, http.StatusNotAcceptable, http.StatusRequestTimeout, http.StatusMisdirectedRequest,
		http.StatusTooEarly, http.StatusRequestHeaderFieldsTooLarge:
		return true
	}
	return status >= http.StatusLengthRequired && status <= http.StatusExpectationFailed
}

// blamesRequest reports whether a status says that the request was at fault, so
// that another request might fare better.
func blamesRequest(status int) bool {
	return status >= http.StatusBadRequest && status != http.StatusNotFound && status != http.StatusGone
}

// cacheableByDefault lists the statuses to which a route's ttl may apply (RFC
// 9110, section 15.1).
func cacheableByDefault(status int) bool {
	switch status {
	case http.StatusOK, http.StatusNonAuthoritativeInfo, http.StatusNoContent, http.StatusMultipleChoices,
		http.StatusMovedPermanently, http.StatusPermanentRedirect, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone:
		return true
	}
	return false
}

// storedFields copies the fields that describe the response itself, and not the
// connection (section 3.1) or the one request that fetched it. withheld is the
// argument of no-cache, which lists more to leave out (section 5.2.2.4).
func storedFields(header web.Header, withheld string) web.Header {
	named := parseControl(append(web.Header{{Name: "connection", Value: withheld}}, header...), "connection")
	stored := make(web.Header, 0, len(header)+1)
	for _, f := range header {
		switch f.Name {
		case "proxy-authenticate", "proxy-authentication-info", "proxy-authorization", "age", "ratelimit", "ratelimit-policy", "x-request-id":
			continue
		}
		if !web.IsFraming(f.Name) && !named.has(f.Name) && !strings.HasPrefix(f.Name, "x-envoy-") && !isOwnHeader(f.Name) {
			stored.Add(strings.Clone(f.Name), strings.Clone(f.Value))
		}
	}
	return stored
}

// tagsOf returns the names, sorted and in lower case, by which a response can be
// purged. One header separates them by spaces and the other by commas.
func tagsOf(header web.Header) []string {
	var tags []string
	for _, f := range header {
		if f.Name == "surrogate-key" || f.Name == "cache-tag" {
			tags = append(tags, strings.Fields(strings.Clone(strings.ReplaceAll(strings.ToLower(f.Value), ",", " ")))...)
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}
