package doctor

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"seawall/internal/probe"
	"seawall/internal/route"
	"seawall/internal/web"
)

// maxListed bounds the routes that one finding names.
const maxListed = 5

// checkRoutes sends a probe to each guarded route, since a proxy may run the filter
// for /.seawall/ and not for them.
func (e *examination) checkRoutes(ctx context.Context) {
	const check = "routes"
	routes := make([]route.Route, len(e.File.Routes))
	for i, r := range e.File.Routes {
		routes[i] = r.Compile()
	}
	table := route.NewTable(routes)
	var tried int
	var untried []string
	var skipping []any
	for i, r := range routes {
		if !r.IsGuarded() {
			continue
		}
		// An earlier route without a guard, such as a bypass, may claim a sample.
		samples := slices.DeleteFunc(samplesOf(r.Match, e.host()), func(s *web.Request) bool {
			found, err := table.Find(s)
			return err != nil || found.Route == route.None || !routes[found.Route].IsGuarded()
		})
		if len(samples) == 0 {
			untried = append(untried, e.File.Routes[i].Name)
			continue
		}
		tried++
		for _, s := range samples {
			if err := e.send(ctx, request{sample: s}).err; err != nil {
				skipping = append(skipping, fmt.Sprintf("%s (%s %s%s)", e.File.Routes[i].Name, s.Method, s.Host, s.Path()), err)
				break
			}
		}
	}
	switch failed := len(skipping) / 2; {
	case failed > 0:
		listed := min(failed, maxListed)
		e.fail(check, "See that the proxy forwards these routes, and runs the filter for them. Under Istio, list their hosts in istio.hosts. "+
			"Under Envoy Gateway, list their listeners, and with the module give an HTTPRoute's own EnvoyExtensionPolicy a mergeType.",
			"%d of %d guarded routes did not reach %s"+strings.Repeat("; %s: %v", listed),
			append([]any{failed, tried, e.frontEnd()}, skipping[:2*listed]...)...)
	case len(untried) > 0:
		e.pass(check, "%d guarded routes reach %s; these have no request that can be tried at this --url: %s", tried, e.frontEnd(), strings.Join(untried, ", "))
	case tried > 0:
		e.pass(check, "every guarded route reaches %s", e.frontEnd())
	}
}

// host returns the authority that visitors ask for.
func (e *examination) host() string { return cmp.Or(e.Header.Get("host"), e.URL.Host) }

var wildcard = regexp.MustCompile(`\{[^/]*\}|\*`)

// samplesOf returns a request for each path, host and method of a match. A wildcard host is tried
// only if it covers the site's own, since the proxy may serve no other name under it.
func samplesOf(m route.Match, site string) (samples []*web.Request) {
	var hosts []string
	if own := web.Hostname(site); len(m.Hosts) == 0 || slices.ContainsFunc(m.Hosts, func(host string) bool {
		suffix, wild := strings.CutPrefix(host, "*")
		return host == own || wild && strings.HasSuffix(own, suffix)
	}) {
		hosts = append(hosts, site)
	}
	for _, host := range m.Hosts {
		if !strings.HasPrefix(host, "*") && host != web.Hostname(site) {
			hosts = append(hosts, host)
		}
	}
	methods := slices.Clone(m.Methods)
	if len(methods) == 0 {
		methods = []string{http.MethodGet}
	}
	// No cache on the way has an answer for this query.
	query := url.Values{probe.Header: {rand.Text()}}
	if len(m.Query) > 0 {
		query.Set(m.Query[0], "")
	}
	for _, pattern := range m.Paths {
		path := cmp.Or(wildcard.ReplaceAllString(strings.ReplaceAll(pattern.String(), "/**", ""), "seawall-doctor"), "/")
		for _, host := range hosts {
			for _, method := range methods {
				samples = append(samples, &web.Request{Method: method, Host: host, Target: path + "?" + query.Encode()})
			}
		}
	}
	return samples
}
