package main

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"seawall/internal/test/rig"
)

// brackets wants the origin's own count to lie within what the rehearsal inferred.
func (r *rehearsal) brackets(t *testing.T, counted int) {
	t.Helper()
	if o := r.Origin; counted < o.AtLeast || o.AtMost != nil && counted > *o.AtMost || o.Fetches != nil && counted != *o.Fetches {
		t.Errorf("the origin counted %d, in\n%s", counted, r.output)
	}
}

func (r *rehearsal) doubts(t *testing.T, d doubt) {
	t.Helper()
	r.expect(t, "the doubt "+string(d), slices.Contains(r.Origin.Doubts, d) && strings.Contains(r.output, d.String()))
	r.expect(t, "no figure", strings.Contains(r.json, `"fetches": null`))
}

func TestFetchesAgreeWithTheOriginsOwnCount(t *testing.T) {
	t.Parallel()
	e := startEdge(t)
	const crowd = "stampede --visitors 8 --min-success 0% --max-fetches "

	t.Run("the cache coalesces", func(t *testing.T) {
		r := e.exits(t, 0, crowd+"1", "/cached/page")
		r.brackets(t, e.fetches("/cached/page"))
	})
	for name, c := range map[string]struct{ path, flags string }{
		"the route has no cache":     {"/open", ""},
		"the page cannot be shared":  {"/cached/private", ""},
		"a write bypasses the cache": {"/cached/write", " --body a"},
		"the origin redirects":       {"/open/login", ""},
		"the origin fails":           {"/cached/broken", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := e.exits(t, 1, crowd+"1"+c.flags, c.path)
			r.says(t, "max-fetches", fail)
			r.brackets(t, e.fetches(c.path))
			r.expect(t, "every fetch proven", r.Origin.AtLeast == e.fetches(c.path))
		})
	}
	t.Run("a stale copy hides the origin's errors", func(t *testing.T) {
		e.Get("/fallback/old", "Host: "+e.Address).Want(http.StatusOK)
		r := e.exits(t, 1, crowd+"0 -H Accept-Language:broken", "/fallback/old")
		r.says(t, "max-fetches", fail)
		r.expect(t, "only copies", r.Requests.Kinds[cached] == 8)
		r.brackets(t, e.fetches("/fallback/old")-1)
	})
	t.Run("hits start background refreshes", func(t *testing.T) {
		e.Get("/stale/old", "Host: "+e.Address).Want(http.StatusOK)
		r := e.exits(t, 1, crowd+"0", "/stale/old")
		rig.Eventually(t, "a refresh has reached the origin", func() bool { return e.fetches("/stale/old") > 1 })
		r.says(t, "max-fetches", unknown)
		r.doubts(t, doubtRefresh)
	})
	t.Run("the room redirects a browser", func(t *testing.T) {
		r := e.exits(t, 0, crowd+"8 --expect-redirect / -H Accept:text/html -H Sec-Fetch-Mode:navigate", "/checkout/page")
		r.expect(t, "no success", r.Requests.succeeded() == 0)
		r.brackets(t, e.fetches("/checkout/page"))
	})
	for name, c := range map[string]struct {
		marks http.Header
		want  doubt
	}{
		"status": {http.Header{"Cache-Status": {"cdn; hit"}}, doubtCDN},
		"age":    {http.Header{"Age": {"7"}}, doubtCDN},
		"x":      {http.Header{"X-Cache": {"Hit from cdn"}}, doubtCDN},
		"none":   {nil, doubtShared},
	} {
		t.Run("a CDN repeats a miss, with the mark "+name, func(t *testing.T) {
			path := "/cached/cdn-" + name
			r := e.behindCDN(t, path, c.marks).exits(t, 1, crowd+"1", path)
			r.says(t, "max-fetches", unknown)
			r.doubts(t, c.want)
			r.brackets(t, e.fetches(path)-1)
		})
	}
	t.Run("two replicas fetch for themselves", func(t *testing.T) {
		replica := rig.Start(t, rig.Options{Config: edgeFile, Origin: e.Origin})
		other := edge{Stack: replica}.proxy()
		var requests atomic.Int64
		r := e.behind(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			[]http.Handler{next, other}[requests.Add(1)%2].ServeHTTP(w, r)
		}).exits(t, 1, crowd+"1", "/cached/fleet")
		r.expect(t, "two fetches", e.fetches("/cached/fleet") == 2)
		r.brackets(t, 2)
	})
}

func TestEnvoysOwnAnswersAreNoFetches(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, rig.Options{Config: edgeFile, EditEnvoy: func(bootstrap string) string {
		return addRoute(t, bootstrap, `{match: {prefix: /direct}, direct_response: {status: 200}}`)
	}})
	e := edge{s, "http://" + s.Address}
	r := e.exits(t, 1, "stampede --visitors 8 --max-fetches 1", "/direct")
	r.says(t, "max-fetches", unknown)
	r.doubts(t, doubtUnmarked)
	r.brackets(t, s.Origin.Count())

	s.Origin.Close()
	r = e.exits(t, 1, "stampede --visitors 8 --max-errors 99%", "/open")
	r.says(t, "max-errors", fail)
	r.brackets(t, s.Origin.Count())
}

// addRoute puts a route before all others of a bootstrap's first virtual host.
func addRoute(t *testing.T, bootstrap, route string) string {
	before, after, _ := strings.Cut(bootstrap, " routes:\n")
	indent, _, found := strings.Cut(after, "- ")
	if !found {
		t.Fatalf("the bootstrap has no routes:\n%s", bootstrap)
	}
	return before + " routes:\n" + indent + "- " + route + "\n" + after
}

func TestWhatOneAnswerSaysOfFetches(t *testing.T) {
	const upstream = "X-Envoy-Upstream-Service-Time: 3\n"
	for _, c := range []struct {
		status       int
		header, want string
	}{
		{200, "Cache-Status: seawall; hit; ttl=3\nAge: 2", "0"},
		{200, "Cache-Status: seawall; hit; ttl=2\nAge: 2", "unknown"},
		{200, "Cache-Status: seawall; hit; ttl=3, cdn; hit\nAge: 0", "unknown"},
		{200, upstream + "Cache-Status: varnish; hit, seawall; fwd=bypass; detail=bypass_cookie", "1"},
		{200, upstream + "CF-Cache-Status: DYNAMIC", "1"},
		{200, upstream + "Cache-Control: max-age=5", "unknown, from 0 to 1"},
		{200, upstream + "X-Envoy-Attempt-Count: 3", "unknown, at least 1"},
		{200, upstream + "Cache-Status: seawall; fwd=stale; fwd-status=503; detail=origin_error", "unknown"},
		{429, upstream + "Cache-Status: seawall; fwd=miss; fwd-status=429; detail=origin_error", "1"},
		{307, "Cache-Status: seawall; fwd=miss; fwd-status=200; detail=retry", "1"},
		{202, "Seawall-State: queued", "unknown"},
		{303, "Location: /.seawall/receipts/7", "unknown"},
		{503, "Seawall-Reason: write_unknown", "unknown"},
		{504, "Seawall-Reason: outcome_unknown", "unknown"},
		{503, "Seawall-Reason: origin_unreachable", "0"},
		{502, "Server: balancer", "unknown"},
	} {
		r := simulate(t, "stampede --visitors 1", func(w http.ResponseWriter, _ *http.Request) {
			for line := range strings.SplitSeq(c.header, "\n") {
				name, value, _ := strings.Cut(line, ": ")
				w.Header().Add(name, value)
			}
			w.WriteHeader(c.status)
		})
		if got := r.Origin.String(); got != c.want {
			t.Errorf("%d with %q: got %s, want %s", c.status, c.header, got, c.want)
		}
	}
}

func TestAFetchThatOthersWaitedForIsCertain(t *testing.T) {
	var tally fetchTally
	for _, status := range []string{"seawall; fwd=miss; fwd-status=200; stored", "seawall; fwd=miss; collapsed"} {
		tally.add(&exchange{read: true, status: 200, header: http.Header{"Cache-Status": {status}, "X-Envoy-Upstream-Service-Time": {"3"}}})
	}
	if got := tally.result().String(); got != "1" {
		t.Errorf("got %s", got)
	}
}
