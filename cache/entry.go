package cache

import (
	"math"
	"strconv"
	"time"

	"seawall/internal/web"
)

// fieldOverhead is what a stored field costs beyond its text.
const fieldOverhead = 48

// An entry is a stored response. It never changes once it is shared, so it is
// read without a lock.
type entry struct {
	id       digest
	status   int
	header   web.Header
	body     []byte
	vary     []string // sorted, in lower case
	headOnly bool     // fetched by a HEAD, so the body is only filler
	fetched  time.Time
	received time.Time
	freshness
}

func (e *entry) size() int64 {
	size := cap(e.body)
	for _, f := range e.header {
		size += fieldOverhead + len(f.Name) + len(f.Value)
	}
	return int64(size)
}

// respond makes the answer to a query.
func (e *entry) respond(now time.Time, q *query, outcome Outcome) *web.Response {
	if outcome == Collapsed {
		return e.response(now, "seawall; fwd=miss; collapsed")
	}
	ttl := int(math.Floor(e.remaining(now, q.policy).Seconds()))
	return e.response(now, "seawall; hit; ttl="+strconv.Itoa(ttl))
}

// respondForError makes the answer that hides the origin's error.
func (e *entry) respondForError(now time.Time, status int) *web.Response {
	return e.response(now, forwardStatus(true, status, originError))
}

func (e *entry) response(now time.Time, cacheStatus string) *web.Response {
	const spare = 6 // for these fields, and those that the caller adds
	header := append(make(web.Header, 0, len(e.header)+spare), e.header...)
	header.Add("age", strconv.FormatInt(int64(e.age(now)/time.Second), 10))
	header.Add("cache-status", cacheStatus)
	return &web.Response{Status: e.status, Header: header, Body: e.body}
}

// forwardStatus returns the Cache-Status (RFC 9211) of a forwarded request.
func forwardStatus(stale bool, status int, why Reason) string {
	text := "seawall; fwd=miss"
	if stale {
		text = "seawall; fwd=stale"
	}
	text += "; fwd-status=" + strconv.Itoa(status)
	if why != "" {
		return text + "; detail=" + string(why)
	}
	return text
}

// BypassStatus returns the Cache-Status of a request that was not looked up.
func (why Reason) BypassStatus() string {
	if why == unsafeMethod {
		return "seawall; fwd=method"
	}
	return "seawall; fwd=bypass; detail=" + string(why)
}
