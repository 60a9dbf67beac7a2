package cache

import (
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
	unsafeMethod Reason = "method"
	requestBody  Reason = "request_body"
	upgrade      Reason = "upgrade"
	grpcCall     Reason = "grpc"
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
)

// Reasons that lie in what became of the fill.
const (
	truncated   Reason = "truncated"
	abandoned   Reason = "abandoned"
	invalidated Reason = "invalidated"
	busy        Reason = "busy"
)

// Envoy applies at most 100 fields and 60 KiB to a reply, and drops the rest in
// silence. These leave room for the fields that we and the route add.
const (
	maxStoredFields      = 80
	maxStoredHeaderBytes = 48 << 10
)

func bypassReason(req *web.Request) Reason {
	switch {
	case req.Method != "GET" && req.Method != "HEAD":
		return unsafeMethod
	case req.Header.Has("upgrade"):
		return upgrade
	case req.IsGRPC():
		return grpcCall
	case req.HasBody:
		return requestBody
	}
	return ""
}

// newEntry returns an entry that lacks only its body, and the length that the
// origin declared for that, or else the reason why the response may not be
// shared (RFC 9111, section 3).
func newEntry(now time.Time, q *query, status int, header web.Header, maxEntry int64) (*entry, int64, Reason) {
	control := parseControl(header, "cache-control")
	if why := forbids(q, status, header, control); why != "" {
		return nil, 0, why
	}
	e := &entry{status: status, received: now, freshness: parseFreshness(now, header, control), headOnly: q.head}
	switch {
	case e.lifetime == silent && !control.has("public") && !cacheableByDefault(status):
		return nil, 0, badStatus
	case e.lifetime == silent && q.policy.TTL == 0:
		return nil, 0, noFreshness
	case e.state(now, q.policy) < revalidate:
		return nil, 0, expired
	}

	for name := range header.Members("vary") {
		if name == "*" {
			return nil, 0, varyStar
		}
		e.vary = append(e.vary, strings.Clone(strings.ToLower(name)))
	}
	slices.Sort(e.vary)
	e.vary = slices.Compact(e.vary)

	length, err := strconv.ParseInt(header.Get("content-length"), 10, 64)
	if err != nil || length < 0 || status == http.StatusNoContent {
		length = -1
	}
	e.header = storedFields(header)
	switch {
	case length > maxEntry, len(e.header) > maxStoredFields, e.size() > maxStoredHeaderBytes:
		return nil, 0, tooLarge
	case q.head && length < 0 && status != http.StatusNoContent:
		return nil, 0, unknownLength
	case q.head:
		// Envoy derives a reply's Content-Length from its body, and then
		// leaves the body out for HEAD.
		e.body = make([]byte, max(length, 0))
	}
	return e, length, ""
}

// forbids returns the reason, if any, that no freshness could overcome.
func forbids(q *query, status int, header web.Header, control directives) Reason {
	targeted := parseControl(header, "cdn-cache-control")
	says := func(name string) bool { return control.has(name) || targeted.has(name) }
	switch {
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests:
		return originError
	case !storableStatus(status):
		return badStatus
	case says("no-store"):
		return noStore
	case says("private"):
		return private
	case header.Has("set-cookie"):
		return setCookie
	case says("no-cache"), len(control) == 0 && parseControl(header, "pragma").has("no-cache"):
		return noCache
	case strings.HasPrefix(strings.ToLower(header.Get("content-type")), "text/event-stream"):
		return eventStream
	case q.req.Header.Has("authorization") && !q.strips("authorization") && !q.keys(web.Field{Name: "authorization"}) &&
		!control.has("public") && !control.has("s-maxage") && !control.has("must-revalidate"):
		return authorized // section 3.5
	}
	return ""
}

// storableStatus leaves out partial answers, and the errors that one client's
// headers could provoke and then leave behind for everyone.
func storableStatus(status int) bool {
	switch status {
	case http.StatusPartialContent, http.StatusNotModified:
		return false
	case http.StatusNotFound, http.StatusGone:
		return true
	}
	return status >= http.StatusOK && status < http.StatusBadRequest
}

// cacheableByDefault lists the statuses to which a route's ttl may apply (RFC
// 9110, section 15.1).
func cacheableByDefault(status int) bool {
	switch status {
	case http.StatusOK, http.StatusNonAuthoritativeInfo, http.StatusNoContent, http.StatusMultipleChoices,
		http.StatusMovedPermanently, http.StatusPermanentRedirect, http.StatusNotFound, http.StatusGone:
		return true
	}
	return false
}

// storedFields copies the fields that describe the response itself, and not
// the connection (section 3.1) or the one request that fetched it.
func storedFields(header web.Header) web.Header {
	perConnection := parseControl(header, "connection")
	stored := make(web.Header, 0, len(header))
	for _, f := range header {
		switch f.Name {
		case "connection", "keep-alive", "proxy-connection", "te", "transfer-encoding", "upgrade",
			"proxy-authenticate", "proxy-authentication-info", "proxy-authorization",
			"content-length", "age", "ratelimit", "ratelimit-policy", "x-request-id":
			continue
		}
		if !perConnection.has(f.Name) && !strings.HasPrefix(f.Name, "x-envoy-") && !strings.HasPrefix(f.Name, "seawall-") {
			stored.Add(strings.Clone(f.Name), strings.Clone(f.Value))
		}
	}
	return stored
}
