package config

import (
	"errors"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"seawall/internal/web"
)

// Match selects requests. A part that is left out selects all.
type Match struct {
	Hosts   []Host   `yaml:"host"`
	Prefix  Prefix   `yaml:"prefix"`
	Methods []Method `yaml:"methods"` // holds HEAD if it holds GET
}

// covers reports whether m selects every request that other selects.
func (m Match) covers(other Match) bool {
	return m.Prefix.Covers(other.Prefix) && includes(m.Hosts, other.Hosts) && includes(m.Methods, other.Methods)
}

// includes reports whether all holds every member of some. An empty list
// stands for everything.
func includes[T comparable](all, some []T) bool {
	missing := func(v T) bool { return !slices.Contains(all, v) }
	return len(all) == 0 || len(some) > 0 && !slices.ContainsFunc(some, missing)
}

// A Prefix is the leading segments of a path, unescaped and without a slash at
// the end. The root is the empty Prefix.
type Prefix string

func (p *Prefix) parse(text string) error {
	plain, err := url.PathUnescape(text)
	switch {
	case !strings.HasPrefix(text, "/"):
		return errors.New("a path that begins with /")
	case strings.Contains(text, "*"):
		return errors.New("a path without *, since a prefix already covers all that lies under it")
	case err != nil, strings.ContainsAny(plain, `?#;\%`),
		plain != "/" && path.Clean(plain) != strings.TrimSuffix(plain, "/"), plain == "//":
		return errors.New(`a plain path, without a query, dot segments, //, ;, \ or a stray %`)
	}
	*p = Prefix(strings.TrimSuffix(plain, "/"))
	return nil
}

// Escaped returns the prefix as a browser would send it.
func (p Prefix) Escaped() string {
	return (&url.URL{Path: string(p)}).EscapedPath()
}

// Covers reports whether other lies at or under p, in any case.
func (p Prefix) Covers(other Prefix) bool {
	return strings.HasPrefix(strings.ToLower(string(other))+"/", strings.ToLower(string(p))+"/")
}

// A Host is a name as web.Hostname returns it.
type Host string

var hostPattern = regexp.MustCompile(`^([a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])$`)

func (h *Host) parse(text string) error {
	name, err := idna.ToASCII(web.Hostname(text))
	if err != nil || !hostPattern.MatchString(name) {
		return errors.New("a host name such as shop.example, without a scheme, path or wildcard")
	}
	*h = Host(name)
	return nil
}

// A Method is an HTTP method in upper case.
type Method string

// methods is a closed list, because a misspelt method would leave a route
// unguarded in silence.
const methods = "GET HEAD POST PUT PATCH DELETE OPTIONS QUERY CONNECT TRACE " +
	"PROPFIND PROPPATCH MKCOL COPY MOVE LOCK UNLOCK REPORT SEARCH PURGE"

func (m *Method) parse(text string) error {
	name := strings.ToUpper(text)
	if !slices.Contains(strings.Fields(methods), name) {
		return errors.New("an HTTP method, or a list such as [GET, POST]")
	}
	*m = Method(name)
	return nil
}
