package cache

import (
	"net/http"
	"strings"
	"time"

	"seawall/internal/web"
)

// forever is where times saturate (RFC 9111, section 1.2.2).
const forever = 1 << 31 * time.Second

// unset stands for a duration that the origin did not give.
const unset time.Duration = -1

// freshness is what the origin said about a response's life. The route's policy
// fills the gaps at each lookup, so a reload applies to what is already stored.
type freshness struct {
	lifetime        time.Duration
	whileRevalidate time.Duration
	ifError         time.Duration
	initialAge      time.Duration
}

// parseFreshness reads a response that arrived now, for a request sent at asked. ttl is the route's.
func parseFreshness(now, asked time.Time, header web.Header, control control, ttl time.Duration) freshness {
	f := freshness{
		lifetime:        control.duration("max-age"),
		whileRevalidate: control.duration("stale-while-revalidate"),
		ifError:         control.duration("stale-if-error"),
	}
	date, ok := parseDate(header, "date")
	if !ok {
		date = now
	}
	switch {
	case control.has("s-maxage"):
		// This forbids stale answers (section 5.2.2.10), so an unset stale-* time becomes 0,
		// which the route's settings do not fill. One that the origin gave beside it stays.
		f.lifetime = control.duration("s-maxage")
		f.whileRevalidate, f.ifError = max(f.whileRevalidate, 0), max(f.ifError, 0)
	case f.lifetime == unset && header.Has("expires") && !control.targeted:
		f.lifetime = 0 // an invalid date lies in the past (section 5.3)
		if expires, ok := parseDate(header, "expires"); ok {
			f.lifetime = min(max(expires.Sub(date), 0), forever)
		}
	}
	if uncapped := originOr(f.lifetime, ttl); control.capped(uncapped) < uncapped {
		f.lifetime = control.capped(uncapped)
	}
	if control.has("must-revalidate") || control.has("proxy-revalidate") {
		f.whileRevalidate, f.ifError = 0, 0
	}
	if control.has("no-cache") && control.directives["no-cache"] == "" {
		f.lifetime, f.whileRevalidate, f.ifError = 0, 0, 0
	}
	if f.lifetime == 0 {
		// The origin wants every use checked, and only it may relax that.
		f.whileRevalidate = max(f.whileRevalidate, 0)
	}

	if header.Has("age") {
		// A slow answer may have aged on its way from another cache. One from
		// the origin itself was slow to be made, and is new.
		f.initialAge = statedAge(header) + now.Sub(asked)
	}
	if f.lifetime != unset {
		// Date drops the fraction of its second, which would otherwise eat
		// much of a short lifetime (section 4.2.3).
		f.initialAge = max(f.initialAge, min(max(now.Sub(date), 0), forever)-time.Second)
	}
	return f
}

// statedAge reads the first Age, and ignores one that is malformed (section 5.1).
func statedAge(header web.Header) time.Duration {
	for age := range header.Members("age") {
		return parseSeconds(age)
	}
	return 0
}

// parseDate reads a field that holds exactly one HTTP-date. http.ParseTime would
// also take other time zones and stray spaces, but not "gmt" (section 4.2).
func parseDate(header web.Header, field string) (time.Time, bool) {
	text, lines := header.Lookup(field)
	if lines != 1 {
		return time.Time{}, false
	}
	_, afterWeekday, _ := strings.Cut(text, " ")
	for _, layout := range []string{http.TimeFormat, "Monday, 02-Jan-06 15:04:05 GMT", time.ANSIC} {
		if date, err := time.Parse(layout, strings.ToUpper(text)); err == nil {
			_, canonical, _ := strings.Cut(date.Format(layout), " ")
			return date, strings.EqualFold(canonical, afterWeekday)
		}
	}
	return time.Time{}, false
}

// A usability says how a stored response may be used. Each value allows those before it.
type usability int

const (
	unusable      usability = iota
	usableOnError           // may stand in for an error
	usableStale             // may be served while one request refreshes it
	fresh
)

func (e *entry) age(now time.Time) time.Duration {
	return e.initialAge + max(now.Sub(e.received), 0)
}

// remaining returns the time until the entry goes stale, which is negative
// once it has. A route's ttl counts from when we received the response.
func (e *entry) remaining(now time.Time, policy *Policy) time.Duration {
	if e.lifetime == unset {
		return policy.TTL - max(now.Sub(e.received), 0)
	}
	return e.lifetime - e.age(now)
}

func (e *entry) usability(now time.Time, policy *Policy) usability {
	switch staleness := -e.remaining(now, policy); {
	case staleness < 0:
		return fresh
	case staleness < originOr(e.whileRevalidate, policy.StaleWhileRevalidate):
		return usableStale
	case staleness < originOr(e.ifError, policy.StaleIfError):
		return usableOnError
	}
	return unusable
}

func originOr(origin, route time.Duration) time.Duration {
	if origin == unset {
		return route
	}
	return origin
}
