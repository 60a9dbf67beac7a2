package cache

import (
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// Real origins separate directives with semicolons or spaces, put the whole field in quotes, and
// misspell names. What such a directive forbids still counts. What it allows does not, since a
// wrong guess could give one visitor's page to another.

// lifetimeCap is the key in directives of the shortest lifetime that a malformed directive names.
// No well-formed directive has a space in its name.
const lifetimeCap = "lifetime cap"

// restrictionNamed returns the usual spelling of a word that names a ban or a lifetime, or "".
func restrictionNamed(word string) string {
	for _, name := range [...]string{"no-store", "no-cache", "private", "must-revalidate", "proxy-revalidate", "max-age", "s-maxage"} {
		if equalButForDashes(word, name) {
			return name
		}
	}
	return ""
}

func equalButForDashes(a, b string) bool {
	for {
		a, b = strings.TrimLeft(a, "-_"), strings.TrimLeft(b, "-_")
		if a == "" || b == "" || a[0] != b[0] {
			return a == b
		}
		a, b = a[1:], b[1:]
	}
}

func endsWord(r rune) bool {
	return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '_'
}

// wellFormed reports whether a directive, whose name is in lower case, can be taken as it is written.
func wellFormed(name, argument string) bool {
	if usual := restrictionNamed(name); usual != "" && usual != name || strings.ContainsFunc(name, endsWord) {
		return false
	}
	if quoted := unquote(argument); quoted != argument {
		return !strings.Contains(quoted, `"`)
	}
	return !strings.ContainsFunc(argument, func(r rune) bool { return !httpguts.IsTokenRune(r) })
}

// restrictBy adds the bans and the lifetimes that stand anywhere in a malformed directive.
func (d directives) restrictBy(text string) {
	words := append(strings.FieldsFunc(strings.ToLower(text), endsWord), "")
	for i, word := range words[:len(words)-1] {
		next := words[i+1]
		if word == "no" {
			word += next
		}
		switch name := restrictionNamed(word); name {
		case "no-store", "no-cache", "private":
			d[name] = ""
		case "must-revalidate", "proxy-revalidate":
			// Both forbid stale answers, but the first would also allow an answer to Authorization to be stored.
			d["proxy-revalidate"] = ""
		case "s-maxage":
			d["proxy-revalidate"] = ""
			fallthrough
		case "max-age":
			d[lifetimeCap] = strconv.Itoa(int(d.capped(parseSeconds(next)) / time.Second))
		}
	}
}

// capped shortens a lifetime to what the malformed directives allow.
func (d directives) capped(lifetime time.Duration) time.Duration {
	if d.has(lifetimeCap) {
		return min(lifetime, d.duration(lifetimeCap))
	}
	return lifetime
}
