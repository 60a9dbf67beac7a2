package config

import (
	"fmt"
	"strings"
)

// A Mistake is one thing that is wrong in a file.
type Mistake struct {
	File    string
	Line    int    // 0 if it is not known
	Key     string // such as "routes[0].cache.ttl"; empty for the whole file
	Problem string
}

func (m Mistake) String() string {
	text := m.File
	if m.Line > 0 {
		text += fmt.Sprintf(":%d", m.Line)
	}
	if m.Key != "" {
		text += ": " + m.Key
	}
	return text + ": " + m.Problem
}

// Mistakes is the error that lists all that is wrong, one mistake a line.
type Mistakes []Mistake

func (ms Mistakes) Error() string {
	lines := make([]string, len(ms))
	for i, m := range ms {
		lines[i] = m.String()
	}
	return strings.Join(lines, "\n")
}

func (d *document) failAt(line int, key, format string, args ...any) {
	d.mistakes = append(d.mistakes, Mistake{d.name, line, key, fmt.Sprintf(format, args...)})
}

// fail reports a mistake at key or, if key was left out, at the nearest key
// that holds it.
func (d *document) fail(key, format string, args ...any) {
	at := key
	for at != "" && d.lines[at] == 0 {
		at = at[:max(strings.LastIndexAny(at, ".["), 0)]
	}
	d.failAt(d.lines[at], key, format, args...)
}

// require reports a mistake unless ok holds. It keeps quiet about a key that
// could not be read, since that would only repeat the first complaint.
func (d *document) require(ok bool, key, format string, args ...any) {
	if !ok && d.sound(key) {
		d.fail(key, format, args...)
	}
}

// sound reports whether no mistake is known at key, above it or under it.
func (d *document) sound(key string) bool {
	for _, m := range d.mistakes {
		if within(key, m.Key) || within(m.Key, key) {
			return false
		}
	}
	return true
}

// given reports whether the file has key.
func (d *document) given(key string) bool { return d.lines[key] > 0 }

func within(key, outer string) bool {
	rest, ok := strings.CutPrefix(key, outer)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
