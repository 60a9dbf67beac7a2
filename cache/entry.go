package cache

import (
	"math"
	"strconv"
	"time"

	"seawall/internal/web"
)

// What a stored field, and a tag with its place in the index, cost beyond their text.
const (
	fieldOverhead = 48
	tagOverhead   = 256
)

// An entry is a stored response. It never changes once it is shared, so it is
// read without a lock.
type entry struct {
	id         digest
	version    string // tells one fetch's copy from another's, across the fleet
	status     int
	header     web.Header
	body       []byte
	vary       []string // sorted, in lower case
	varyAdded  bool     // vary has names that only other responses of its URL gave
	tags       []string // sorted, in lower case
	headOnly   bool     // fetched by a HEAD, so the body is only filler
	public     bool     // the origin says that it is for everyone
	authorized bool     // fetched with Authorization
	jitter     float64  // from 0 to 1, which spreads early refreshes
	fetched    time.Time
	received   time.Time
	freshness
}

// usableFor returns how much longer the entry may be used in any way, which may be negative.
func (e *entry) usableFor(now time.Time, policy *Policy) time.Duration {
	return e.remaining(now, policy) +
		max(originOr(e.whileRevalidate, policy.StaleWhileRevalidate), originOr(e.ifError, policy.StaleIfError))
}

func (e *entry) size() int64 {
	size := int64(cap(e.body)) + e.headerSize()
	for _, tag := range e.tags {
		size += int64(tagOverhead + len(tag))
	}
	return size
}

func (e *entry) headerSize() int64 {
	size := 0
	for _, f := range e.header {
		size += fieldOverhead + len(f.Name) + len(f.Value)
	}
	return int64(size)
}

// respond makes the answer to a request.
func (e *entry) respond(now time.Time, lk *lookup, outcome Outcome) *web.Response {
	if outcome == Collapsed {
		return e.response(now, lk, "seawall; fwd=miss; collapsed")
	}
	ttl := int(math.Floor(e.remaining(now, lk.policy).Seconds()))
	status := "seawall; hit; ttl=" + strconv.Itoa(ttl)
	if outcome == Shared {
		status += "; detail=shared"
	}
	return e.response(now, lk, status)
}

// respondForError makes the answer that hides the origin's error.
func (e *entry) respondForError(now time.Time, lk *lookup, status int) *web.Response {
	return e.response(now, lk, forwardStatus("stale", status, originError))
}

func (e *entry) response(now time.Time, lk *lookup, cacheStatus string) *web.Response {
	const extra = 6 // for these fields, and those that the caller adds
	header := append(make(web.Header, 0, len(e.header)+extra), e.header...)
	header.Add("age", strconv.FormatInt(int64(min(e.age(now), forever)/time.Second), 10))
	header.Add("cache-status", cacheStatus)
	resp := &web.Response{Status: e.status, Header: header, Body: e.body}
	lk.restoreLocation(resp)
	lk.applyConditions(resp)
	return resp
}

// forwardStatus returns the Cache-Status (RFC 9211) of a forwarded request.
func forwardStatus(cause string, status int, why Reason) string {
	text := "seawall; fwd=" + cause + "; fwd-status=" + strconv.Itoa(status)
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
