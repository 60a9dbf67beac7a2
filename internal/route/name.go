package route

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"seawall/internal/web"
)

// A NamePattern makes a name from the captures of a path, as "e-{event}" does. Different
// captures never make the same name, since a slash, which no capture holds, stands between any two.
type NamePattern struct {
	// texts has one more element than captures, and the two alternate.
	texts, captures []string
}

var captureInName = regexp.MustCompile(`\{([A-Za-z_][\w-]*)\}`)

// ParseNamePattern reads a name pattern. Its error completes "expected ...".
func ParseNamePattern(text string) (NamePattern, error) {
	var n NamePattern
	for _, found := range captureInName.FindAllStringSubmatch(text, -1) {
		n.captures = append(n.captures, found[1])
	}
	for i, between := range captureInName.Split(text, -1) {
		switch {
		case strings.ContainsAny(between, "{}*"):
			return NamePattern{}, errors.New(`a name with captures of the path in braces, such as "e-{event}"`)
		case 0 < i && i < len(n.captures) && !strings.Contains(between, "/"):
			return NamePattern{}, fmt.Errorf("a / between {%s} and {%s}, since with any other text two events could get one name",
				n.captures[i-1], n.captures[i])
		}
		n.texts = append(n.texts, foldCase(between))
	}
	return n, nil
}

// Captures returns the names of the captures that the pattern needs.
func (n NamePattern) Captures() []string { return n.captures }

// Fill returns the name for a path's captures, which must include those that the pattern needs.
func (n NamePattern) Fill(captures []Capture) string {
	var name strings.Builder
	name.WriteString(n.texts[0])
	for i, wanted := range n.captures {
		at := slices.IndexFunc(captures, func(c Capture) bool { return c.Name == wanted })
		name.WriteString(captures[at].Value)
		name.WriteString(n.texts[i+1])
	}
	return name.String()
}

// Makes reports whether some captures would give a name.
func (n NamePattern) Makes(name string) bool {
	return newPattern(n.segments()).segmentsMatch(foldCase(name))
}

// Collides reports whether two patterns that are not alike can make the same name.
func (n NamePattern) Collides(other NamePattern) bool {
	alike := slices.Equal(n.texts, other.texts) && slices.Equal(n.captures, other.captures)
	return !alike && newPattern(n.segments()).Overlaps(newPattern(other.segments()))
}

// segments returns the pattern as that of a path, with a star for each capture.
func (n NamePattern) segments() (all []segment) {
	for text := range strings.SplitSeq(strings.Join(n.texts, "*"), "/") {
		all = append(all, segment{parts: strings.Split(text, "*")})
	}
	return all
}

func (p Pattern) segmentsMatch(text string) bool {
	_, ok := align(p.folded, strings.Split(text, "/"))
	return ok
}

// HasCapture reports whether the pattern has a {name}. fixed says that it stands for the same segment
// however the pattern is laid over a path, which is not so between one ** and another.
func (p Pattern) HasCapture(name string) (has, fixed bool) {
	isGlobstar := func(s segment) bool { return s.globstar }
	at := slices.IndexFunc(p.segments, func(s segment) bool { return s.name == name })
	return at >= 0, at >= 0 && (!slices.ContainsFunc(p.segments[:at], isGlobstar) || !slices.ContainsFunc(p.segments[at:], isGlobstar))
}

// FoldCase returns text in the case that captures have.
func FoldCase(text string) string { return foldCase(text) }

// OnlyPath returns the request's path with its escapes decoded, if no origin could take it for another.
func (t *Table) OnlyPath(req *web.Request) (_ string, ok bool) {
	path := decodeWithinSegments(req.Path())
	return path, isPlain(path) && len(t.overridesOf(req).targets) == 0
}

// A Spelling is a path that an origin may take a request to have.
type Spelling struct {
	Path string
	// Bare is the path without its format suffix, or "" if it has none.
	Bare string
}

// Spellings returns every path under which Find looks up a request that it does not refuse.
func (t *Table) Spellings(req *web.Request) (all []Spelling) {
	add := func(path string) {
		s := Spelling{Path: path}
		if bare := withoutSuffix(path); bare != path {
			s.Bare = bare
		}
		all = append(all, s)
	}
	for _, target := range append(t.overridesOf(req).targets, req.Target) {
		path, _, _ := strings.Cut(target, "?")
		paths := []string{path}
		if !isPlain(path) {
			paths = variants(path)
		}
		for _, variant := range paths {
			add(variant)
			if strings.Contains(variant, ".") && withoutFrontController(variant) != variant {
				add(withoutFrontController(variant))
			}
		}
	}
	return all
}
