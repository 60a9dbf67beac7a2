package envoy

import (
	"errors"
	"fmt"
	"slices"

	"seawall/internal/config"
	"seawall/internal/route"
)

// Fit tells whether an Envoy that was set up for one file can serve the next. The error
// names a change that would not work behind that Envoy. Without an error, exact is false
// if Envoy is stricter than it needs to be, as when it lacks a new bypass, or if it lets
// other web origins read its own errors than the file names.
func Fit(was, next *config.File, module bool) (exact bool, err error) {
	have, need := settingsFor(was), settingsFor(next)
	if module {
		// A module is never down, and only the stream's idle timeout bounds how long it holds a request.
		have.failClosed, have.messageTimeout = need.failClosed, max(have.messageTimeout, minStreamIdleTimeout-defaultUpstreamTimeout)
	}
	switch {
	case need.failClosed && !have.failClosed:
		return false, errors.New("the file has its first room or buffer, " +
			"and Envoy would let requests past it while the sidecar is down")
	case need.messageTimeout > have.messageTimeout:
		return false, fmt.Errorf("a request may now be held for %v, and Envoy would let go of it sooner", next.LongestHold())
	case need.holds && !have.holds:
		return false, errors.New("the file has its first hold, and Envoy would not retry a request that was held")
	case need.concurrency > have.concurrency+spareConcurrency/2:
		return false, errors.New("more requests may now wait than Envoy's circuit breakers allow")
	}
	sameOrigins := slices.Equal(have.origins, need.origins)
	bypasses, err := bypassesOf(was)
	if err != nil {
		return sameOrigins, nil //nolint:nilerr // no Envoy was set up from that file's bypasses
	}
	nextBypasses, err := bypassesOf(next)
	if err != nil {
		return false, err
	}
	exact = sameOrigins && have.failClosed == need.failClosed && len(bypasses) == len(nextBypasses)
	for _, old := range bypasses {
		if slices.ContainsFunc(nextBypasses, old.isWithin) {
			continue
		}
		exact = false
		for _, r := range next.Routes {
			if !r.Bypass && old.mayIntercept(r) {
				return false, fmt.Errorf("the route %q may now take requests that Envoy would go on sending "+
					"past Seawall, by the bypass %q", r.Name, old.name)
			}
		}
	}
	return exact, nil
}

// isWithin reports whether every request that skips the sidecar by b would do so by other.
func (b bypass) isWithin(other bypass) bool {
	return b.matchesSameRequests(other.entry) && !slices.ContainsFunc(other.exceptions, func(e entry) bool {
		return !slices.ContainsFunc(b.exceptions, e.matchesSameRequests)
	})
}

func (e entry) matchesSameRequests(other entry) bool {
	return e.prefix == other.prefix && e.mismatch == other.mismatch && slices.Equal(e.patterns, other.patterns)
}

// mayIntercept reports whether a request of the bypass may belong to a route, by its own
// path or by an override.
func (b bypass) mayIntercept(r *config.Route) bool {
	compiled := r.Compile()
	checksOverrides := slices.ContainsFunc(b.exceptions, func(e entry) bool { return e.mismatch.Name != "" })
	if !compiled.IsGuarded() {
		return compiled.Overlaps(route.Match{Paths: []route.Pattern{b.path}})
	}
	originals := route.Match{Paths: append(b.path.WithoutFrontControllers(), b.path)}
	return !checksOverrides || withSuffixes(compiled).Overlaps(originals)
}
