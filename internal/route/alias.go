package route

import (
	"slices"
	"strings"
)

// An alias is another path under which a framework serves the same page. Rails
// serves /buy as /buy.json too, and Laravel as /index.php/buy. So a guard covers the
// aliases of its paths.
//
// Unlike a variant, an alias is often a file of its own, as /buy.css is. So an alias only adds
// guards, and a route that names it can leave it open.

// frontController is the script through which PHP's frameworks serve every path.
const frontController = "index.php"

// withoutSuffix drops the format suffix of a path's last segment.
func withoutSuffix(path string) string {
	trimmed := strings.TrimRight(path, "/")
	if dot := strings.LastIndexByte(trimmed, '.'); dot > strings.LastIndexByte(trimmed, '/')+1 {
		return trimmed[:dot]
	}
	return path
}

// withoutFrontController drops the first index.php segment of a path, unless it is the last
// segment.
func withoutFrontController(path string) string {
	if before, after, ok := strings.Cut(foldCase(path), "/"+frontController+"/"); ok && after != "" {
		return before + "/" + after
	}
	return path
}

// findWithAliases is like findVariant, but also adds the guards of every path of which this
// one may be an alias.
func (t *Table) findWithAliases(path string, s *attributes) (Result, bool) {
	own, ok := t.findVariant(path, s)
	if !t.guarded || !strings.Contains(path, ".") {
		return own, ok
	}
	result, direct := own, withoutFrontController(path)
	originals := []string{path, direct, withoutSuffix(path), withoutSuffix(direct)}
	if t.namesSuffix(own.Route, path) {
		originals = originals[:2]
	}
	for i, original := range originals {
		if !ok || slices.Contains(originals[:i], original) || original == path {
			continue
		}
		var other Result
		other, ok = t.findVariant(original, s)
		if !ok || t.precedes(own, other) {
			if ok && t.guards(own.Route).MayLackRoom {
				result = t.addOthers(result, other)
			}
			continue
		}
		// If the two rooms conflict, the earlier route wins, as it does for the original path.
		mine, theirs := t.guards(own.Route), t.guards(other.Route)
		if t.precedes(other, own) && theirs.conflictsWith(mine) && theirs.outranks(mine) {
			result = t.addOthers(other, result)
			result.Ambiguous = true
		} else {
			result, ok = t.addGuards(result, other)
		}
	}
	return result, ok
}

// namesSuffix reports whether a route spells out the last segment of a path.
func (t *Table) namesSuffix(i int, path string) bool {
	last := trim(path)
	last = foldCase(last[strings.LastIndexByte(last, '/')+1:])
	return i != None && len(t.routes[i].Query) == 0 && slices.ContainsFunc(t.routes[i].Paths, func(p Pattern) bool {
		end := p.end()
		return end >= 0 && p.folded[end].isLiteral() && p.folded[end].head() == last
	})
}

// precedes reports whether one route comes before another in the file. Routes with a
// query stand outside that order.
func (t *Table) precedes(first, second Result) bool {
	return first.Route < second.Route && second.Route != None && len(second.Others) == 0 &&
		!hasQuery(t.routes[first.Route]) && !hasQuery(t.routes[second.Route])
}

// end returns the index of the pattern's last segment that is not **, or -1.
func (p Pattern) end() int {
	end := len(p.segments) - 1
	if end >= 0 && p.segments[end].globstar {
		end--
	}
	return end
}

// withSuffixes returns the patterns, plus one for each that matches its paths with a format
// suffix.
func withSuffixes(patterns []Pattern) []Pattern {
	all := slices.Clone(patterns)
	for _, p := range patterns {
		if end := p.end(); end >= 0 {
			last := slices.Clone(p.segments[end].parts)
			last[len(last)-1] += "."
			all = append(all, newPattern(append(slices.Clone(p.segments[:end]), segment{parts: append(last, "")})))
		}
	}
	return all
}

// withFrontControllers returns the pattern, plus a copy with index.php inserted before each of
// its segments in turn.
func (p Pattern) withFrontControllers() []Pattern {
	all := []Pattern{p}
	for i := range p.segments {
		all = append(all, newPattern(slices.Insert(slices.Clone(p.segments), i, segment{parts: []string{frontController}})))
	}
	return all
}

// WithSuffixes returns the pattern, and one for its paths with a format suffix.
func (p Pattern) WithSuffixes() []Pattern { return withSuffixes([]Pattern{p}) }

// withAliases returns the pattern, and patterns that match all aliases of its paths.
func (p Pattern) withAliases() []Pattern { return withSuffixes(p.withFrontControllers()) }

// WithoutFrontControllers returns one copy of the pattern for each segment that could match
// index.php, with that segment removed. Together with p, they match every path that has a
// front controller alias among p's paths.
func (p Pattern) WithoutFrontControllers() (direct []Pattern) {
	for i, s := range p.folded {
		if !s.globstar && s.matches(frontController) {
			direct = append(direct, newPattern(slices.Delete(slices.Clone(p.segments), i, i+1)))
		}
	}
	return direct
}

// NamesFrontController reports whether one of the pattern's segments is the literal index.php.
func (p Pattern) NamesFrontController() bool {
	return slices.ContainsFunc(p.folded, func(s segment) bool { return s.isLiteral() && s.head() == frontController })
}

// ThroughFrontController returns the route of all paths that name the front controller.
func ThroughFrontController() Route {
	globstar := segment{globstar: true}
	return Route{Match: Match{Paths: []Pattern{newPattern([]segment{globstar, {parts: []string{frontController}}, globstar})}}}
}

// ClaimsAliasIn reports whether a guard on p applies to some path of a later pattern, either
// directly or because that path is an alias of one of p's.
func (p Pattern) ClaimsAliasIn(later Pattern) bool {
	if end := later.end(); end >= 0 && later.segments[end].isLiteral() && strings.Contains(later.segments[end].head(), ".") {
		return slices.ContainsFunc(p.withFrontControllers(), later.Overlaps) // it spells out its suffix
	}
	return slices.ContainsFunc(p.withAliases(), later.Overlaps)
}
