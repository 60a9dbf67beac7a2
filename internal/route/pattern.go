package route

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// maxPatternBytes keeps a pattern's regular expression within what Envoy accepts.
const maxPatternBytes = 1000

// A Pattern is a set of paths. It is compared with a path segment by segment,
// and slashes at the end of either do not count.
type Pattern struct {
	segments []segment
	folded   []segment // the same segments, case-folded
}

// A segment is one step of a pattern.
type segment struct {
	// parts are the unescaped texts that stars separate. A literal has one part,
	// and * has two empty ones.
	parts    []string
	globstar bool   // true for **, which has no parts
	name     string // set for a {name} capture
}

func newPattern(segments []segment) Pattern {
	return Pattern{segments, mapText(segments, foldCase)}
}

// mapText returns a copy of segments with all their text changed.
func mapText(segments []segment, change func(string) string) []segment {
	changed := slices.Clone(segments)
	for i, s := range changed {
		changed[i].parts = slices.Clone(s.parts)
		for j, part := range s.parts {
			changed[i].parts[j] = change(part)
		}
	}
	return changed
}

// Prefix returns the pattern of a plain, unescaped path and all that lies under it.
func Prefix(path string) Pattern {
	return newPattern(append(literals(path), segment{globstar: true}))
}

func literals(path string) (segments []segment) {
	for _, text := range split(path) {
		segments = append(segments, segment{parts: []string{text}})
	}
	return segments
}

// ParsePrefix reads a prefix. Its error completes "expected ...".
func ParsePrefix(text string) (Pattern, error) {
	switch {
	case !strings.HasPrefix(text, "/"):
		return Pattern{}, errNotRooted
	case strings.ContainsAny(text, "*{}"):
		return Pattern{}, errors.New("a path without * or {name}, since a prefix already covers all that lies under it; " +
			"a pattern belongs in path")
	}
	path, err := url.PathUnescape(text)
	if err != nil || strings.Contains(path, "//") || slices.ContainsFunc(split(path), isOddSegment) {
		return Pattern{}, errNotPlain
	}
	return Prefix(path), nil
}

var (
	errNotRooted = errors.New("a path that begins with /")
	errNotPlain  = errors.New(`a plain path, without a query, dot segments, //, ;, \ or a stray %`)
)

// isOddSegment reports whether origins differ on what an unescaped segment means.
func isOddSegment(text string) bool {
	return text == "." || text == ".." || strings.ContainsAny(text, `/?#;\%`)
}

var (
	capture = regexp.MustCompile(`^\{([A-Za-z_][\w-]*)\}$`)
	// These match the syntax of other routers. Taken as literal text, such a pattern would
	// match nothing, and silently leave its route unguarded.
	otherCapture = regexp.MustCompile(`/(:|<|\$\{|\[\w+\](/|$))`)
	typedCapture = regexp.MustCompile(`\{[^}]*[:=*.?][^}]*\}`)
	regexSyntax  = regexp.MustCompile(`^[~^]|[()\[\]|^]|\$$|/\.\*|\.\+|\\[dw.]`)
)

// ParsePattern reads a pattern. Its error completes "expected ...".
func ParsePattern(text string) (Pattern, error) {
	switch {
	case len(text) > maxPatternBytes:
		return Pattern{}, fmt.Errorf("a pattern of at most %d bytes", maxPatternBytes)
	case otherCapture.MatchString(text):
		return Pattern{}, errors.New("{name} or * for a segment that varies")
	case typedCapture.MatchString(text):
		return Pattern{}, errors.New("only a name in braces, such as {id} for any one segment, or ** for any number of segments")
	case regexSyntax.MatchString(text):
		return Pattern{}, errors.New("a pattern with *, ** and {name}, or a list of them, in place of a regular expression")
	case strings.HasPrefix(text, "*"):
		return Pattern{}, errors.New(`a path that begins with /, such as "/**/*.css" for such a file in any folder`)
	case !strings.HasPrefix(text, "/"):
		return Pattern{}, errNotRooted
	case strings.Contains(text, " "), strings.Contains(text, ",/"):
		return Pattern{}, errors.New("one pattern, with %20 for a space, or a list of them in brackets")
	case strings.Contains(text, "//"):
		return Pattern{}, errNotPlain
	}
	var segments []segment
	for _, piece := range split(text) {
		s, err := parseSegment(piece)
		switch {
		case err != nil:
			return Pattern{}, err
		case s.name != "" && slices.ContainsFunc(segments, func(earlier segment) bool { return earlier.name == s.name }):
			return Pattern{}, fmt.Errorf("each name once, and not {%s} twice", s.name)
		case s.globstar && len(segments) > 0 && segments[len(segments)-1].globstar: // /**/** is /**
		default:
			segments = append(segments, s)
		}
	}
	return newPattern(segments), nil
}

func parseSegment(text string) (segment, error) {
	switch name := capture.FindStringSubmatch(text); {
	case text == "**":
		return segment{globstar: true}, nil
	case name != nil:
		return segment{parts: []string{"", ""}, name: name[1]}, nil
	case strings.Contains(text, "**"):
		return segment{}, errors.New("** as a whole segment, as in /a/**/b, or one * for any characters inside a segment")
	case strings.ContainsAny(text, "{}"):
		return segment{}, errors.New("{name} as a whole segment, with a name such as event_id, or * for a part of a segment")
	}
	parts := strings.Split(text, "*")
	for i, part := range parts {
		var err error
		if parts[i], err = url.PathUnescape(part); err != nil {
			return segment{}, errNotPlain
		}
	}
	if isOddSegment(strings.Join(parts, "*")) {
		return segment{}, errNotPlain
	}
	return segment{parts: parts}, nil
}

// trim removes the first slash of a path, and those at its end.
func trim(path string) string { return strings.TrimPrefix(strings.TrimRight(path, "/"), "/") }

// split returns the segments of a path. The root has none.
func split(path string) []string {
	path = trim(path)
	if path == "" {
		return nil
	}
	return strings.Split(path, "/")
}

// escape spells text as a browser would send it.
func escape(text string) string {
	return strings.TrimPrefix((&url.URL{Path: "/" + text}).EscapedPath(), "/")
}

// String returns the canonical spelling of the pattern.
func (p Pattern) String() string {
	texts := make([]string, len(p.segments))
	for i, s := range mapText(p.segments, escape) {
		switch {
		case s.globstar:
			texts[i] = "**"
		case s.name != "":
			texts[i] = "{" + s.name + "}"
		default:
			texts[i] = strings.Join(s.parts, "*")
		}
	}
	return "/" + strings.Join(texts, "/")
}

func (s segment) isLiteral() bool { return len(s.parts) == 1 }

// isAny reports whether s matches every single segment.
func (s segment) isAny() bool { return len(s.parts) == 2 && s.head() == "" && s.tail() == "" }

// head and tail are the texts with which every match of s begins and ends.
func (s segment) head() string { return s.parts[0] }
func (s segment) tail() string { return s.parts[len(s.parts)-1] }

// matches reports whether s, which is not **, matches one segment of a path.
func (s segment) matches(text string) bool {
	if s.isLiteral() {
		return text == s.head()
	}
	text, hasHead := strings.CutPrefix(text, s.head())
	text, hasTail := strings.CutSuffix(text, s.tail())
	ok := hasHead && hasTail
	for i := 1; ok && i < len(s.parts)-1; i++ {
		_, text, ok = strings.Cut(text, s.parts[i])
	}
	return ok
}

// A Capture is the segment of a path that a {name} stood for, in lower case.
type Capture struct{ Name, Value string }

// Match reports whether the pattern matches one variant of a path, in any case.
// Where there is a choice, each ** takes as few segments as it can.
func (p Pattern) Match(path string) (captures []Capture, ok bool) {
	texts := split(foldCase(path))
	taken, ok := align(p.folded, texts)
	if !ok && strings.Contains(path, "%") {
		taken, ok = align(mapText(mapText(p.segments, escape), foldCase), texts)
	}
	for i, s := range p.segments {
		if ok && s.name != "" {
			captures = append(captures, Capture{s.name, taken[i]})
		}
	}
	return captures, ok
}

// align matches segments against a path's texts, and returns the text that each segment
// matched. After a mismatch it backtracks only to the latest **, so the work is at most the
// product of the two lengths.
func align(segments []segment, texts []string) (taken []string, ok bool) {
	taken = make([]string, len(segments))
	globstar, resume := -1, 0
	for i, j := 0, 0; i < len(segments) || j < len(texts); {
		switch {
		case i < len(segments) && segments[i].globstar:
			globstar, resume = i, j+1
			i++
		case i < len(segments) && j < len(texts) && segments[i].matches(texts[j]):
			taken[i] = texts[j]
			i, j = i+1, j+1
		case globstar >= 0 && resume <= len(texts):
			i, j = globstar+1, resume
			resume++
		default:
			return nil, false
		}
	}
	return taken, true
}
