package main

import (
	"net/http"
	"strings"
)

// A cacheStatus is what the caches on an answer's way say that they did (RFC 9211).
type cacheStatus struct {
	// own has the parameters of Seawall's member, and is nil without one.
	own map[string]string
	// otherAnswered says that a cache which may stand in front of Seawall gave a copy.
	otherAnswered bool
}

// readCacheStatus reads the members in their order, which is from the origin to the client. Those
// before Seawall's are of caches behind it, which count as the origin.
func readCacheStatus(header http.Header) (s cacheStatus) {
	for member := range strings.SplitSeq(strings.Join(header.Values("Cache-Status"), ","), ",") {
		name, list, _ := strings.Cut(strings.ReplaceAll(member, " ", ""), ";")
		parameters := make(map[string]string)
		for parameter := range strings.SplitSeq(list, ";") {
			key, value, _ := strings.Cut(parameter, "=")
			parameters[key] = value
		}
		if name == "seawall" {
			s = cacheStatus{own: parameters}
		} else if other := (cacheStatus{own: parameters}); other.has("hit") || other.has("collapsed") {
			s.otherAnswered = true
		}
	}
	return s
}

func (s cacheStatus) has(parameter string) bool {
	_, ok := s.own[parameter]
	return ok
}

// fromCache says how Seawall's cache answered, if it did. The detail origin_error is also on an
// error that the origin gave, so only a status that hides the error shows a copy.
func (s cacheStatus) fromCache(status int) string {
	switch {
	case s.has("hit"):
		return "hit"
	case s.has("collapsed"):
		return "collapsed"
	case s.own["detail"] == "origin_error" && status < http.StatusInternalServerError && status != http.StatusTooManyRequests:
		return "stale_if_error"
	}
	return ""
}

// anotherCacheAnswered reports whether an answer shows that it is the copy of a cache that is not
// Seawall's. Its other headers may then be those of an earlier answer.
func (s cacheStatus) anotherCacheAnswered(status int, header http.Header) bool {
	for _, name := range []string{"X-Cache", "X-Cache-Status", "X-Proxy-Cache", "CF-Cache-Status", "CDN-Cache", "X-Vercel-Cache"} {
		value := strings.ToLower(strings.Join(header.Values(name), ","))
		for _, word := range []string{"hit", "stale", "updating"} {
			if strings.Contains(value, word) {
				return true
			}
		}
	}
	age := header.Get("Age")
	return s.otherAnswered || age != "" && age != "0" && s.fromCache(status) == ""
}
