package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"testing"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/boxoffice"
)

const consolePrefix = "/ops/seawall"

func adminURL(s *rig.Stack) string { return "http://" + s.Admin.Address + "/" }

// behindPrefix serves an admin port under consolePrefix, and keeps the requests that pass.
func behindPrefix(t *testing.T, s *rig.Stack) *rig.Origin {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.Admin.Address})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	return rig.StartOrigin(t, http.StripPrefix(consolePrefix, proxy).ServeHTTP)
}

// wantUsable checks the view that a console shows: axe finds nothing, and nothing is wider than the window.
func wantUsable(t *testing.T, c *boxoffice.Console, name string) {
	t.Helper()
	// axe is large, so it is loaded once. A preview's frame cannot answer it, and those pages have their own test.
	if c.Eval(`"axe" in window`) == "false" {
		c.AxeFindings()
	}
	const run = `axe.run({iframes: false}).then((r) => r.passes.length ? r.violations.map((v) => v.id + ": " + v.nodes[0].html).join("\n") : "nothing was checked")`
	if found := c.Eval(run); found != "" {
		t.Errorf("in %s, axe finds:\n%s", name, found)
	}
	if over := c.Eval("document.documentElement.scrollWidth - innerWidth"); over != "0" && over[0] != '-' {
		t.Errorf("%s is %s pixels wider than the window", name, over)
	}
	c.Screenshot(fmt.Sprintf("console-%s-%s", name, c.Eval("innerWidth")))
}

// wantControls checks which of these controls a console offers.
func wantControls(t *testing.T, c *boxoffice.Console, offered map[string]bool) {
	t.Helper()
	for _, id := range slices.Sorted(maps.Keys(offered)) {
		if got := c.Eval(fmt.Sprintf(`document.getElementById(%q)?.getClientRects().length > 0`, id)); got != fmt.Sprint(offered[id]) {
			t.Errorf("%s is offered: %s", id, got)
		}
	}
}

// stretches is an expression for the number of unbroken lines in which a chart draws its first series.
func stretches(chart string) string {
	return fmt.Sprintf(`(document.querySelector("#%s .series").getAttribute("d").split("M").length - 1)`, chart)
}
