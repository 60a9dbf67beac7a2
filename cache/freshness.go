package cache

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"seawall/internal/web"
)

// directives maps the names in a Cache-Control field, in lower case, to their
// arguments. The first use of a name wins (RFC 9111, section 4.2.1).
type directives map[string]string

func parseControl(header web.Header, field string) directives {
	d := directives{}
	for member := range header.Members(field) {
		name, argument, _ := strings.Cut(member, "=")
		if name = strings.ToLower(web.TrimSpace(name)); !d.has(name) {
			d[name] = strings.Trim(argument, `"`)
		}
	}
	return d
}

func (d directives) has(name string) bool {
	_, ok := d[name]
	return ok
}

// duration returns silent for a directive that is absent, and zero for one
// that is malformed.
func (d directives) duration(name string) time.Duration {
	if !d.has(name) {
		return silent
	}
	return parseSeconds(d[name])
}

// parseSeconds reads delta-seconds, which saturate (section 1.2.2).
func parseSeconds(text string) time.Duration {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0
	}
	return time.Duration(n) * time.Second
}

// silent stands for a duration that the origin did not give.
const silent time.Duration = -1

// freshness is what the origin said about a response's life. The route's policy
// fills the gaps at each lookup, so a reload applies to what is already stored.
type freshness struct {
	lifetime        time.Duration
	whileRevalidate time.Duration
	ifError         time.Duration
	initialAge      time.Duration
}

func parseFreshness(now time.Time, header web.Header, control directives) freshness {
	f := freshness{
		lifetime:        control.duration("max-age"),
		whileRevalidate: control.duration("stale-while-revalidate"),
		ifError:         control.duration("stale-if-error"),
	}
	date, err := http.ParseTime(header.Get("date"))
	if err != nil {
		date = now
	}
	switch {
	case control.has("s-maxage"):
		// This forbids stale answers (section 5.2.2.10), so the route's
		// windows do not apply. Windows that the origin gave beside it do.
		f.lifetime = control.duration("s-maxage")
		f.whileRevalidate, f.ifError = max(f.whileRevalidate, 0), max(f.ifError, 0)
	case f.lifetime == silent && header.Has("expires"):
		f.lifetime = 0 // an invalid date lies in the past (section 5.3)
		if expires, err := http.ParseTime(header.Get("expires")); err == nil {
			f.lifetime = max(expires.Sub(date), 0)
		}
	}
	if control.has("must-revalidate") || control.has("proxy-revalidate") {
		f.whileRevalidate, f.ifError = 0, 0
	}
	if f.lifetime == 0 {
		// The origin wants every use checked, and only it may relax that.
		f.whileRevalidate = max(f.whileRevalidate, 0)
	}

	for age := range header.Members("age") {
		f.initialAge = parseSeconds(age)
		break
	}
	if f.lifetime != silent {
		// Date drops the fraction of its second, which would otherwise eat
		// much of a short lifetime (section 4.2.3).
		f.initialAge = max(f.initialAge, min(now.Sub(date), 1<<31*time.Second)-time.Second)
	}
	return f
}

// A state says what a stored response is good for. Each includes those before.
type state int

const (
	useless    state = iota
	ifError          // may stand in for an error
	revalidate       // may be served while one request refreshes it
	fresh
)

func (e *entry) age(now time.Time) time.Duration {
	return e.initialAge + max(now.Sub(e.received), 0)
}

// remaining returns the time until the entry goes stale, which is negative
// once it has. A route's ttl counts from when we received the response.
func (e *entry) remaining(now time.Time, policy *Policy) time.Duration {
	if e.lifetime == silent {
		return policy.TTL - max(now.Sub(e.received), 0)
	}
	return e.lifetime - e.age(now)
}

func (e *entry) state(now time.Time, policy *Policy) state {
	switch staleness := -e.remaining(now, policy); {
	case staleness < 0:
		return fresh
	case staleness < originOr(e.whileRevalidate, policy.StaleWhileRevalidate):
		return revalidate
	case staleness < originOr(e.ifError, policy.StaleIfError):
		return ifError
	}
	return useless
}

func originOr(origin, route time.Duration) time.Duration {
	if origin == silent {
		return route
	}
	return origin
}
