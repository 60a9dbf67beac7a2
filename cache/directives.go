package cache

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dunglas/httpsfv"
	"golang.org/x/net/http/httpguts"

	"seawall/internal/web"
)

// directives maps the names in a Cache-Control field, in lower case, to their
// arguments. The first use of a name wins (RFC 9111, section 4.2.1).
type directives map[string]string

func parseControl(header web.Header, field string) directives {
	d := directives{}
	for member := range header.Members(field) {
		spelled, argument, _ := strings.Cut(member, "=")
		name := strings.ToLower(web.TrimSpace(spelled))
		switch {
		case len(name) != len(spelled), name == "no-cache" && (d.has(name) || !listsFields(unquote(argument))):
			d[name] = "" // An unclear directive gets its strictest reading.
		case !d.has(name):
			d[name] = unquote(argument)
		}
		if !wellFormed(name, argument) {
			d.restrictBy(member)
		}
	}
	return d
}

// listsFields reports whether text is a list of one or more field names.
func listsFields(text string) (some bool) {
	for name := range strings.SplitSeq(text, ",") {
		name = web.TrimSpace(name)
		if name != "" && !httpguts.ValidHeaderFieldName(name) {
			return false
		}
		some = some || name != ""
	}
	return some
}

func unquote(text string) string {
	if len(text) >= 2 && text[0] == '"' && text[len(text)-1] == '"' {
		return text[1 : len(text)-1]
	}
	return text
}

func (d directives) has(name string) bool {
	_, ok := d[name]
	return ok
}

// duration returns unset for a directive that is absent, and zero for one
// that is malformed.
func (d directives) duration(name string) time.Duration {
	if !d.has(name) {
		return unset
	}
	return parseSeconds(d[name])
}

// parseSeconds reads delta-seconds, which saturate (section 1.2.2).
func parseSeconds(text string) time.Duration {
	if strings.Trim(text, "0123456789") != "" {
		return 0
	}
	n, _ := strconv.ParseUint(text, 10, 31) // zero if empty, and the most if too large
	return time.Duration(n) * time.Second
}

// A control is what a response tells this cache.
type control struct {
	directives
	// targeted says that the directives are those of CDN-Cache-Control, which
	// displace Cache-Control and Expires (RFC 9213).
	targeted bool
}

func controlOf(header web.Header) control {
	const cdnControl = "cdn-cache-control"
	general := parseControl(header, "cache-control")
	if len(general) == 0 && parseControl(header, "pragma").has("no-cache") {
		general["no-cache"] = ""
	}
	if !header.Has(cdnControl) {
		return control{directives: general}
	}
	targeted := parseDictionary(slices.Collect(header.Values(cdnControl)))
	if len(targeted) == 0 {
		general.inheritBans(parseControl(header, cdnControl))
		return control{directives: general}
	}
	for member := range header.Members(cdnControl) {
		// This field's grammar reads what follows a semicolon as a parameter, where the origin
		// has meant another directive.
		_, parameters, _ := strings.Cut(member, ";")
		targeted.restrictBy(parameters)
	}
	if max(targeted.duration("max-age"), targeted.duration("s-maxage")) <= 0 {
		// Only the origin's own lifetime overrules a ban, and not a route's ttl.
		targeted.inheritBans(general)
	}
	return control{targeted, true}
}

// isPublic reports whether the origin says that a response is for everyone. A bare
// max-age does not say so, since it may be meant for one visitor's browser.
func (c control) isPublic() bool {
	return c.has("public") || c.has("s-maxage") || c.targeted && c.has("max-age")
}

// inheritBans copies the directives that forbid storing or reusing a response.
func (d directives) inheritBans(from directives) {
	for _, ban := range []string{"no-store", "private", "no-cache"} {
		if from.has(ban) {
			d[ban] = ""
		}
	}
}

// parseDictionary reads a structured field (RFC 9651), and returns nothing if
// that is malformed.
func parseDictionary(lines []string) directives {
	dictionary, err := httpsfv.UnmarshalDictionary(lines)
	if err != nil {
		return nil
	}
	d := directives{}
	for _, name := range dictionary.Names() {
		member, _ := dictionary.Get(name)
		item, _ := member.(httpsfv.Item)
		if seconds, ok := item.Value.(int64); ok && name != "no-cache" {
			d[name] = strconv.FormatInt(seconds, 10)
		} else if item.Value != false {
			d[name] = ""
		}
		if item.Value != false && !wellFormed(name, "") {
			d.restrictBy(name + "=" + d[name])
		}
	}
	return d
}

// requestDirectives are the directives of a request (RFC 9111, section 5.2.1).
type requestDirectives struct {
	onlyIfCached bool
	noStore      bool
	// constrained says that the request takes nothing stale, nothing older than
	// maxAge, and nothing that expires within minFresh.
	constrained      bool
	maxAge, minFresh time.Duration
}

// requestDirectivesOf ignores the directives that would cost the origin a fetch, unless
// the route allows them. Browsers send no-cache whenever a visitor reloads a page.
func requestDirectivesOf(header web.Header, policy *Policy) requestDirectives {
	if !header.Has("cache-control") && !policy.AllowNoCache {
		return requestDirectives{}
	}
	asked := parseControl(header, "cache-control")
	d := requestDirectives{onlyIfCached: asked.has("only-if-cached")}
	if !policy.AllowNoCache {
		return d
	}
	d.noStore = asked.has("no-store")
	d.maxAge, d.minFresh = asked.duration("max-age"), asked.duration("min-fresh")
	if d.maxAge == unset {
		d.maxAge = asked.duration(lifetimeCap)
	}
	if asked.has("no-cache") || len(asked) == 0 && parseControl(header, "pragma").has("no-cache") {
		d.maxAge = 0
	}
	d.constrained = d.maxAge != unset || d.minFresh != unset
	return d
}

// rejects reports whether the request's own directives or preconditions rule out a
// stored response.
func (lk *lookup) rejects(now time.Time, e *entry) bool {
	if e.status == http.StatusOK && lk.failsPrecondition(e.header) {
		return true
	}
	return lk.constrained && (lk.maxAge != unset && e.age(now) >= lk.maxAge || e.remaining(now, lk.policy) <= max(lk.minFresh, 0))
}
