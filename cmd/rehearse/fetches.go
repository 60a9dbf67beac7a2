package main

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// A doubt is a reason for which an answer does not tell how many fetches its request caused.
type doubt string

const (
	doubtRefresh  doubt = "background_refresh"
	doubtFailure  doubt = "failure"
	doubtCDN      doubt = "other_cache"
	doubtBuffer   doubt = "buffered_write"
	doubtShared   doubt = "shareable"
	doubtUnmarked doubt = "unmarked"
)

// bounded reports whether a request with this doubt caused one fetch at most.
func (d doubt) bounded() bool { return d == "" || d == doubtShared || d == doubtUnmarked }

func (d doubt) String() string {
	return map[doubt]string{
		doubtRefresh:  "a hit on an old copy may start a background refresh",
		doubtFailure:  "a request that failed may have reached the origin never, once or again",
		doubtCDN:      "another cache answered",
		doubtBuffer:   "a drain sends buffered writes to the origin later",
		doubtShared:   "a CDN may have repeated an answer that can be shared",
		doubtUnmarked: "an answer may be a proxy's own",
	}[d]
}

// fetchesOf returns how many fetches an answer proves. Without a doubt, there were no others.
func fetchesOf(x *exchange) (proven int, _ doubt) {
	cache, reason := readCacheStatus(x.header), x.header.Get("Seawall-Reason")
	switch how := cache.fromCache(x.status); {
	case x.kind == unsent, x.status == 0 && neverConnected(x.detail):
		return 0, ""
	case x.status == 0:
		return 0, doubtFailure
	case x.header.Get("Seawall-State") != "", strings.HasPrefix(reason, "write_"), strings.HasPrefix(reason, "response_"),
		strings.HasPrefix(x.header.Get("Location"), "/.seawall/receipts/"):
		return 0, doubtBuffer
	case reason == "outcome_unknown", reason == "internal_error":
		return 0, doubtFailure
	case reason != "", strings.HasPrefix(x.header.Get("Location"), roomsPath):
		return 0, ""
	case cache.anotherCacheAnswered(x.status, x.header):
		return 0, doubtCDN
	case how == "hit" && mayStartRefresh(cache, x.header):
		return 0, doubtRefresh
	case how == "hit", how == "collapsed":
		return 0, ""
	case how == "stale_if_error":
		// The headers are the copy's, and Envoy gives these three statuses by itself too.
		if slices.Contains([]string{"502", "503", "504"}, cache.own["fwd-status"]) {
			return 0, doubtFailure
		}
		return 1, doubtFailure
	}
	return fetchesOfForwarded(x, cache)
}

// fetchesOfForwarded is fetchesOf for an answer that Seawall did not give.
func fetchesOfForwarded(x *exchange, cache cacheStatus) (proven int, _ doubt) {
	// Envoy sets this header only on an upstream's response. The cache's own redirect stands in for one.
	if x.header.Get("X-Envoy-Upstream-Service-Time") != "" || cache.own["detail"] == "retry" {
		proven = 1
	}
	switch attempts, _ := strconv.Atoi(x.header.Get("X-Envoy-Attempt-Count")); {
	case x.status >= http.StatusInternalServerError, attempts > 1:
		return proven, doubtFailure
	case proven == 0:
		return 0, doubtUnmarked
	case x.read && isShareable(cache, x.header):
		return 0, doubtShared
	}
	return 1, ""
}

func neverConnected(cause string) bool {
	return slices.Contains([]string{"dns", "bad_certificate", "not_https", "connection_refused"}, cause)
}

// mayStartRefresh reports whether a hit's copy may be past half of its lifetime, from when the
// cache refreshes it. Both of the numbers are rounded down.
func mayStartRefresh(cache cacheStatus, header http.Header) bool {
	left, errLeft := strconv.Atoi(cache.own["ttl"])
	age, errAge := strconv.Atoi(header.Get("Age"))
	return errLeft != nil || errAge != nil || left <= age
}

// isShareable reports whether a cache in front could give the answer to other requests. Some leave no mark when they do.
func isShareable(cache cacheStatus, header http.Header) bool {
	control := strings.ToLower(strings.Join(header.Values("Cache-Control"), ","))
	if strings.Contains(control, "private") || strings.Contains(control, "no-store") || header.Get("Set-Cookie") != "" {
		return false
	}
	return control != "" || header.Get("Expires") != "" || header.Get("CDN-Cache-Control") != "" ||
		cache.has("fwd-status") && !cache.has("detail")
}

// A fetchTally bounds the fetches that a load has caused, from its answers alone.
type fetchTally struct {
	proven    int
	doubts    map[doubt]int
	collapsed bool
}

func (t *fetchTally) add(x *exchange) {
	proven, why := fetchesOf(x)
	t.proven += proven
	if why != "" {
		if t.doubts == nil {
			t.doubts = make(map[doubt]int)
		}
		t.doubts[why]++
	}
	t.collapsed = t.collapsed || why == "" && readCacheStatus(x.header).has("collapsed")
}

// addCall counts a call of the line's protocol only if it was answered by another than Seawall.
func (t *fetchTally) addCall(x *exchange) {
	if x.status != 0 && x.status < http.StatusInternalServerError && !x.succeeded() && x.header.Get("Seawall-Reason") == "" {
		t.add(x)
	}
}

func (t *fetchTally) result() origin {
	least, doubts := t.proven, maps.Clone(t.doubts)
	if t.collapsed && doubts[doubtShared] > 0 {
		// Requests waited for a fetch during the run, so one of the shareable answers was new.
		least++
		doubts[doubtShared]--
	}
	most, bounded, o := least, true, origin{AtLeast: least}
	for _, d := range slices.Sorted(maps.Keys(doubts)) {
		if doubts[d] > 0 {
			most, bounded, o.Doubts = most+doubts[d], bounded && d.bounded(), append(o.Doubts, d)
		}
	}
	if bounded {
		o.AtMost = &most
	}
	if len(o.Doubts) == 0 {
		o.Fetches = &least
	}
	return o
}

// countedOrigin is the figure of an origin that has counted for itself.
func countedOrigin(n int) origin { return origin{Fetches: &n, AtLeast: n, AtMost: &n, Counted: true} }

func (o origin) String() string {
	switch {
	case o.Fetches != nil:
		return strconv.Itoa(*o.Fetches)
	case o.AtMost != nil:
		return fmt.Sprintf("unknown, from %d to %d", o.AtLeast, *o.AtMost)
	case o.AtLeast > 0:
		return fmt.Sprintf("unknown, at least %d", o.AtLeast)
	}
	return "unknown"
}

// Explanation says why the figure is unknown, or is "" if it is known.
func (o origin) Explanation() string {
	if len(o.Doubts) == 0 {
		return ""
	}
	var reasons []string
	for _, d := range o.Doubts {
		reasons = append(reasons, d.String())
	}
	return "The answers do not tell the number of fetches: " + strings.Join(reasons, "; ") + "."
}
