package main

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"seawall/internal/test/rig"
)

const smallSale = "sale --visitors 3 --rate 1000 --body seat"

func TestASaleAgainstABrokenEdgeDoesNotPass(t *testing.T) {
	t.Parallel()
	e := startEdge(t)

	t.Run("a sound edge passes, whichever client the headers describe", func(t *testing.T) {
		for _, command := range []string{smallSale, "sale --visitors 3 --rate 1000 -H Accept:text/html -H Sec-Fetch-Mode:navigate"} {
			before := e.fetches("/checkout")
			r := e.exits(t, 0, command+" --max-p99 1m --max-errors 0% --min-success 100% --max-fetches 3", "/checkout")
			for _, name := range []string{"load", "guard", "line", "tokens", "max-p99", "max-errors", "min-success", "max-fetches"} {
				r.says(t, name, pass)
			}
			r.expect(t, "only the purchases at the origin", e.fetches("/checkout") == before+3 && r.Origin.String() == "3")
			r.expect(t, "a verdict in format 2", r.Verdict == pass && r.Format == 2)
		}
	})
	t.Run("the checkout has no room", func(t *testing.T) {
		r := e.exits(t, 1, smallSale, "/open")
		r.says(t, "guard", fail)
		r.expect(t, "one order beside the visitors'", e.fetches("/open") == 4)
	})
	t.Run("the room exempts the harness", func(t *testing.T) {
		e.exits(t, 1, smallSale+" --room exempt", "/exempt").says(t, "guard", fail)
	})
	t.Run("a header lets the load past the line", func(t *testing.T) {
		e.exits(t, 1, smallSale, "/checkout", "-H", "Seawall-Token: "+e.Pass("sale", "staff")).says(t, "guard", fail)
	})
	t.Run("the shop and not a room turns a stranger away", func(t *testing.T) {
		e.exits(t, 1, smallSale+" --min-success 0%", "/open/login").says(t, "guard", unknown)
	})
	t.Run("a limit answers every try", func(t *testing.T) {
		e.Get("/limited").Want(http.StatusOK)
		e.exits(t, 1, smallSale+" --min-success 0%", "/limited").says(t, "guard", unknown)
	})

	var tries, left atomic.Int64
	for name, unguarded := range map[string]func(*http.Request) bool{
		"one replica in three has no room": func(*http.Request) bool { return tries.Add(1)%3 == 0 },
		"the room stops guarding":          func(*http.Request) bool { return left.Load() > 0 },
		"any token will do":                func(r *http.Request) bool { return r.Header.Get("Seawall-Token") != "" },
	} {
		t.Run(name, func(t *testing.T) {
			left.Store(0)
			e.behind(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if strings.HasSuffix(r.URL.Path, "/leave") {
					left.Add(1)
				} else if r.URL.Path == "/checkout" && unguarded(r) {
					r.URL.Path = "/elsewhere"
				}
				next.ServeHTTP(w, r)
			}).exits(t, 1, smallSale, "/checkout").says(t, "guard", fail)
		})
	}

	t.Run("no room has that name", func(t *testing.T) {
		r := e.exits(t, 1, smallSale+" --room slae --max-p99 1m --max-errors 0%", "/checkout")
		r.says(t, "line", fail)
		r.says(t, "tokens", unknown)
		r.says(t, "success", fail)
		r.says(t, "max-p99", unknown)
		r.says(t, "max-errors", fail)
		r.expect(t, "the cause, and no praise", strings.Contains(r.output, "--room") && !strings.Contains(r.output+r.html, "kept up"))
	})
	t.Run("the polls go to the shop", func(t *testing.T) {
		r := e.behind(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			r.URL.Path = strings.Replace(r.URL.Path, "/.seawall/", "/shop/", 1)
			next.ServeHTTP(w, r)
		}).exits(t, 1, smallSale+" --max-fetches 0", "/checkout")
		r.says(t, "line", fail)
		r.says(t, "max-fetches", fail)
	})
	t.Run("the checkout has another room", func(t *testing.T) {
		e.exits(t, 1, smallSale+" --room other --min-success 0%", "/checkout").says(t, "tokens", fail)
	})
	t.Run("a proxy drops the token", func(t *testing.T) {
		e.behind(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			r.Header.Del("Seawall-Token")
			next.ServeHTTP(w, r)
		}).exits(t, 1, smallSale, "/checkout").says(t, "tokens", fail)
	})

	t.Run("the shop redirects to a login", func(t *testing.T) {
		r := e.exits(t, 1, smallSale, "/checkout/login")
		r.says(t, "success", unknown)
		r.expect(t, "no purchase", r.Line.Visitors[bought] == 0 && r.Line.Visitors[purchaseUnknown] == 3)
		r = e.exits(t, 1, smallSale+" --min-success 1% --max-errors 99%", "/checkout/login")
		r.says(t, "min-success", unknown)
		r.says(t, "max-errors", unknown)
		e.exits(t, 1, smallSale+" --min-success 1% --expect-redirect /thanks", "/checkout/login").says(t, "min-success", fail)
	})
	t.Run("the shop redirects to a confirmation", func(t *testing.T) {
		r := e.exits(t, 0, smallSale+" --min-success 100% --expect-redirect /thanks", "/checkout/thanks")
		r.expect(t, "three purchases", r.Line.Visitors[bought] == 3)
		e.exits(t, 1, smallSale+" --expect-redirect /thanks", "/open/thanks").says(t, "guard", fail)
	})
	t.Run("the shop answers 200 with the wrong page", func(t *testing.T) {
		e.exits(t, 1, smallSale+" --expect-text Thanks", "/checkout").says(t, "success", fail)
		e.exits(t, 1, smallSale+" --expect-redirect /thanks", "/checkout").says(t, "success", fail)
		e.exits(t, 0, smallSale+" --expect-text sign", "/checkout").says(t, "success", pass)
	})
	t.Run("every purchase fails among good polls", func(t *testing.T) {
		r := e.exits(t, 1, smallSale+" --max-errors 50% --min-success 1%", "/checkout/broken")
		r.says(t, "max-errors", fail)
		r.says(t, "min-success", fail)
	})
}

func TestALoadAgainstABrokenEdgeDoesNotPass(t *testing.T) {
	t.Parallel()
	e := startEdge(t)

	t.Run("everything is refused", func(t *testing.T) {
		e.exits(t, 1, "stampede --visitors 3 --max-errors 0% --max-p99 1m", "/checkout").says(t, "success", fail)
	})
	t.Run("a limit refuses most", func(t *testing.T) {
		e.exits(t, 1, "stampede --visitors 4 --min-success 50%", "/limited").says(t, "min-success", fail)
	})
	t.Run("the origin is slower than the limit", func(t *testing.T) {
		e.exits(t, 1, "stampede --visitors 3 --max-p99 1us", "/open").says(t, "max-p99", fail)
	})
	t.Run("the timeout is shorter than the limit", func(t *testing.T) {
		r := e.exits(t, 1, "stampede --visitors 3 --max-p99 5m --max-fetches 100", "/cached/silent", "--timeout", "200ms")
		r.says(t, "max-p99", unknown)
		r.says(t, "max-fetches", unknown)
	})
	t.Run("the origin of a cached route fails", func(t *testing.T) {
		r := e.exits(t, 1, "stampede --visitors 20 --max-errors 50%", "/cached/broken")
		r.says(t, "max-errors", fail)
		r.expect(t, "only errors", r.Requests.Kinds[failed] == 20)
	})
	t.Run("the stampede meets a copy", func(t *testing.T) {
		e.exits(t, 0, "stampede --visitors 3 --max-fetches 1", "/cached/warm").says(t, "cold", pass)
		e.exits(t, 1, "stampede --visitors 3 --max-fetches 1", "/cached/warm").says(t, "cold", unknown)
		e.exits(t, 0, "stampede --visitors 3 --max-fetches 0", "/cached/warm").says(t, "max-fetches", pass)
	})
	t.Run("the run is interrupted", func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		var requests atomic.Int64
		url := e.behind(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			next.ServeHTTP(w, r)
			if requests.Add(1) == 10 {
				interrupt()
			}
		}).url
		out := t.TempDir() + "/r"
		var output strings.Builder
		args := strings.Fields("steady --duration 1h --max-p99 1m --max-errors 0% --min-success 0% --max-fetches 1000")
		code := run(ctx, append(args, "--url", url, "--out", out), &output, &output)
		data, err := os.ReadFile(out + ".json")
		rig.Must(t, err)
		r := &rehearsal{output: output.String()}
		rig.Must(t, json.Unmarshal(data, &r.result))
		r.expect(t, "an interruption", code == 130 && r.Verdict == unknown && strings.Contains(r.output, "INTERRUPTED"))
		r.expect(t, "nothing that passed", !strings.Contains(r.output, "passed") && !strings.Contains(string(data), `"passed": true`))
		r.expect(t, "no praise", !strings.Contains(r.output, "kept up"))
	})
}
