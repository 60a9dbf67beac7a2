package e2e

import (
	"fmt"
	"strings"
)

const ordered = "answered 200 POST order one seat"

var orderCases = []clientCase{
	{name: "a refused receipt is not the order's refusal", where: bothOrigins, slow: true, run: func(c *clientTest) {
		c.gives(fmt.Sprintf("order(%q)", "/order"+redirectTo(303, "receipt")+"&end"), "answered 303 POST order one seat")
		c.is(`values.last.headers.get("Location")`, "receipt")
		c.wantOrders(1)
		c.roomHas(1, 1, 0)
	}},
	{name: "nor is it after a redirect that the browser followed", where: bothOrigins, run: func(c *clientTest) {
		c.gives(fmt.Sprintf(`room.fetch(api + %q, {method: "POST"})`, "/bypass/"+c.room+"/order"+redirectTo(303, "/"+c.room+"/receipt")), "unknown 303")
		c.is(`values.last.headers.get("Location") === at("/receipt")`, "true")
		c.wantOrders(1)
		c.roomHas(0, 0, 0)
	}},
	{name: "a second tap does not queue", where: bothOrigins, slow: true, run: func(c *clientTest) {
		c.gives(`order("/order?end")`, ordered)
		c.gives(`order("/order?end")`, "unknown ended")
		c.wantOrders(1)
		c.roomHas(1, 1, 0)

		c.gives("order()", ordered)
		c.wantOrders(2)
	}},
	{name: "a second tap whose refusal comes late does not queue", run: func(c *clientTest) {
		c.do(`holdNext(/order/); begin("second", order())`)
		c.Until("release")
		c.gives(fmt.Sprintf("order(%q)", "/order"+redirectTo(303, "receipt")+"&end"), "answered 303 POST order one seat")
		c.do("release()")
		c.ends("second", "unknown ended")
		c.wantOrders(1)
	}},
	{name: "taps that have waited together buy once", slow: true, run: func(c *clientTest) {
		free, tabs := c.fill(), []*clientTest{c, c.otherTab()}
		for _, tab := range tabs {
			tab.do(`begin("first", order("/order?end&slow")); begin("second", order("/order?end&slow"))`)
			tab.isTold("waiting")
		}
		free()
		for _, tab := range tabs {
			tab.Until("results.first && results.second")
		}
		c.wantOrders(1)
		c.roomHas(2, 2, 0)
	}},
	{name: "two quick taps on a slow link buy once", where: bothOrigins, slow: true, run: func(c *clientTest) {
		c.do(`begin("first", order("/order?end&slow")); setTimeout(() => begin("second", order("/order?end&slow")), 100)`)
		c.Until("results.first && results.second")
		c.is("[results.first, results.second].sort()", ordered+",unknown ended")
		c.wantOrders(1)
	}},
	{name: "a write queues after a reset", where: bothOrigins, run: func(c *clientTest) {
		c.gives("order()", ordered)
		c.steer("reset", "--yes")
		c.roomHas(0, 1, 0)
		c.gives("order()", ordered)
		c.wantBuyers("ab")
	}},
	{name: "a read queues after the session has ended", run: func(c *clientTest) {
		c.gives(`order("/order?end")`, ordered)
		c.gives(`room.fetch(at("/cart"))`, "answered 200 GET cart")
		c.roomHas(2, 2, 1)
	}},
	{name: "not sent is told from unknown", slow: true, run: func(c *clientTest) {
		limited := fmt.Sprintf(`room.fetch(api + "/limited/%s/order", {method: "POST"})`, c.room)
		c.gives(limited, "answered 200 POST order")
		c.gives(limited, "not_sent 429 rate_limited")
		c.gives(`order("/order?status=409")`, "answered 409 POST order one seat")
		c.gives(`order("/order?status=502")`, "unknown 502 POST order one seat")
		c.gives(`order("/order?private")`, "unknown TypeError")
		c.wantOrders(4)
		// A fault in the sidecar may come after the origin has answered.
		c.is(`outcomeOf(new Response(null, {status: 503, headers: {"Seawall-Reason": "internal_error"}}))`, "unknown")

		c.do("await room.leave()")
		c.steer("close")
		c.gives("order()", "not_sent closed")
		c.wantOrders(4)
	}},
}

var redirectCases = []clientCase{
	// client.js is built on these facts. If one of them changes, it may become simpler.
	{name: "what fetch does", run: func(c *clientTest) {
		away := "/open" + redirectTo(307, c.stack.third.URL("pay.example")+"/"+c.room+"/pay")
		c.gives(fmt.Sprintf(`fetch(api + %q, {headers: {"Seawall-Token": "t", Authorization: "a"}})`, away), "answered 200 redirected GET pay")
		if header := c.received(c.stack.third, "pay")[0].Header; header.Get("Seawall-Token") != "t" || header.Get("Authorization") != "" {
			c.t.Errorf("a redirect to another origin carried %v", header)
		}
		c.gives(fmt.Sprintf(`fetch(api + %q, {redirect: "manual"})`, away), "unknown opaque")
		c.is("[...values.last.headers].length", "0")
		c.gives(fmt.Sprintf(`fetch(%q, {mode: "same-origin"})`, away), "unknown TypeError")
		if n := len(c.received(c.stack.third, "pay")); n != 1 {
			c.t.Errorf("the other origin got %d requests", n)
		}
	}},
	{name: "redirects within the API keep the token", where: bothOrigins, run: func(c *clientTest) {
		c.gives(fmt.Sprintf("order(%q)", "/order"+redirectTo(303, "step"+redirectTo(302, "receipt"))), "answered 200 redirected GET receipt")
		c.is(`values.last.url === at("/receipt")`, "true")
		c.gives(fmt.Sprintf(`order(%q, {headers: {"Content-Language": "de"}})`, "/old"+redirectTo(308, "order")), "answered 200 redirected POST order one seat")
		c.gives(fmt.Sprintf("room.fetch(at(%q))", "/old"+redirectTo(301, "cart")), "answered 200 redirected GET cart")
		c.gives(fmt.Sprintf(`room.fetch(api + %q, {method: "POST"})`, "/open"+redirectTo(303, "/"+c.room+"/cart")), "answered 200 redirected GET cart")
		for i, r := range c.wantOrders(2) {
			if r.Header.Get("Content-Language") != []string{"", "de"}[i] || r.Header.Get("Origin") != c.site {
				c.t.Errorf("order %d came with %v", i, r.Header)
			}
		}

		c.gives(fmt.Sprintf(`order(%q, {redirect: "manual"})`, "/old"+redirectTo(307, "order")), "unknown opaque")
		c.gives(fmt.Sprintf(`order(%q, {redirect: "error"})`, "/old"+redirectTo(307, "order")), "unknown TypeError")
		c.gives(fmt.Sprintf("room.fetch(at(%q))", "/loop"+redirectTo(302, "#again")), "unknown TypeError")
		c.wantOrders(2)
		c.roomHas(1, 1, 1)
	}},
	{name: "a read that is redirected into the room queues", where: bothOrigins, run: func(c *clientTest) {
		free := c.fill()
		c.do(`begin("read", room.fetch(api + %q))`, "/open"+redirectTo(302, "/"+c.room+"/cart"))
		c.isTold("waiting")
		free()
		c.ends("read", "answered 200 redirected GET cart")
	}},
	{name: "the token goes to no other origin", where: bothOrigins, slow: true, run: func(c *clientTest) {
		defer func() {
			for _, r := range c.received(c.stack.third, "pay") {
				if r.Header["Seawall-Token"] != nil || r.Header["Authorization"] != nil {
					c.t.Errorf("the other origin got a credential: %v", r.Header)
				}
			}
		}()
		pay := c.stack.third.URL("pay.example") + "/" + c.room + "/pay"
		c.gives(fmt.Sprintf(`order(%q, {headers: {Authorization: "secret"}})`, "/order"+redirectTo(303, pay)), "answered 200 redirected GET pay")
		c.gives(fmt.Sprintf("order(%q)", "/order"+redirectTo(307, pay)), "answered 200 redirected POST pay one seat")
		c.gives(fmt.Sprintf("order(%q)", "/order"+redirectTo(303, pay+"?private")), "answered 303 POST order one seat")
		c.is(`values.last.headers.get("Location")`, pay+"?private")
		c.gives(fmt.Sprintf("room.fetch(%q)", pay), "answered 200 GET pay")

		// Seawall shows neither of these redirects.
		unshown := map[bool]string{true: "unknown TypeError", false: "unknown opaque"}[c.site == c.api]
		for _, prefix := range []string{"/bypass/", "/open/"} {
			target := prefix + c.room + "/order" + redirectTo(303, pay)
			c.gives(fmt.Sprintf(`room.fetch(api + %q, {method: "POST"})`, target), unshown)
			c.gives(fmt.Sprintf("room.fetch(api + %q)", strings.Replace(target, "order", "file", 1)), "answered 200 redirected GET pay")
		}
		c.wantOrders(5)
		if n := len(c.received(c.stack.third, "pay")); n != 6 {
			c.t.Errorf("the other origin got %d requests", n)
		}
	}},
}

var stopCases = []clientCase{
	{name: "the Room's signal aborts during the poll that admits", slow: true, run: func(c *clientTest) {
		c.do(`window.stop = new AbortController(); room = newRoom({signal: stop.signal}); holdAdmission(); begin("order", order())`)
		c.Until("release").Eval("(stop.abort(), release())")
		c.ends("order", "not_sent AbortError")
		c.gives("order()", "not_sent AbortError")
		c.wantOrders(0)

		// The seat that the poll took is not lost.
		c.do("room = newRoom()")
		c.gives("order()", ordered)
		c.roomHas(1, 1, 1)
	}},
	{name: "the Room's signal aborts during bearer", slow: true, run: func(c *clientTest) {
		const aborting = `const stop = new AbortController(); room = newRoom({signal: stop.signal, bearer: async () => stop.abort()})`
		c.do(aborting)
		c.gives("order()", "not_sent AbortError")
		c.is("polls().length", "0")
		c.do("await newRoom().enter(); " + aborting)
		c.gives("order()", "not_sent AbortError")
		c.wantOrders(0)
	}},
	{name: "a request's signal ends its own wait", slow: true, run: func(c *clientTest) {
		free := c.fill()
		c.do(`window.stops = [new AbortController(), new AbortController()]
			stops.forEach(({signal}, i) => begin("order" + i, order("/order", {signal})))`)
		c.isTold("waiting")
		c.do("stops[0].abort()")
		c.ends("order0", "not_sent AbortError")
		c.isTold("waiting")
		c.do("stops[1].abort(); await pollsEnded(); window.before = polls().length")
		c.ends("order1", "not_sent AbortError")
		free()
		c.do("await new Promise((done) => setTimeout(done, 1200))") // the next poll would have been due
		c.is("polls().length - before", "0")
		c.roomHas(2, 1, 0)
		c.wantOrders(0)

		c.do(`window.stop = new AbortController(); begin("sent", order("/order?hang", {signal: stop.signal}))`)
		c.awaitOrders(1)
		c.do("stop.abort()")
		c.ends("sent", "unknown AbortError")
		c.roomHas(2, 2, 1)
	}},
	{name: "leave cancels the wait in every tab", where: bothOrigins, slow: true, run: func(c *clientTest) {
		c.fill()
		other := c.otherTab()
		for _, tab := range []*clientTest{c, other} {
			tab.do(`begin("order", order())`)
			tab.isTold("waiting")
		}
		c.gives("room.leave()", "done")
		c.ends("order", "not_sent left")
		other.ends("order", "not_sent left")
		c.roomHas(2, 1, 1)

		// Neither the storage nor a cookie still holds the place.
		c.do(`updates.length = 0; begin("again", room.enter())`)
		c.isTold("waiting")
		c.roomHas(3, 1, 1)
		c.wantOrders(0)
	}},
	{name: "leave frees a seat that a poll is just taking", where: bothOrigins, slow: true, run: func(c *clientTest) {
		c.do(`holdAdmission(); begin("order", order())`)
		c.Until("release")
		c.roomHas(1, 1, 1)
		c.do(`begin("leave", room.leave()); release()`)
		c.ends("leave", "done")
		c.ends("order", "not_sent left")
		c.roomHas(1, 1, 0)
		c.is(`stored("token")`, "null")
		c.wantOrders(0)
	}},
	{name: "a page that closes while it leaves does not spoil the next order", run: func(c *clientTest) {
		c.do("await room.enter(); holdNext(/leave/); room.leave()")
		c.Until("release")
		c.reload().gives("order()", ordered)
		c.roomHas(2, 2, 1)
	}},
	{name: "leave frees a seat that only a cookie holds", where: []appPlacement{sameOrigin}, run: func(c *clientTest) {
		c.Visit(c.api + "/" + c.room + "/cart").Shows("GET cart")
		c.reload().gives("order()", ordered)
		c.gives("room.leave()", "done")
		c.roomHas(1, 1, 0)
	}},
}

// Through ext_authz the sidecar sees no response, and so shows no redirect.
var extAuthzCases = []clientCase{
	{name: "an order goes once, and its token stays", where: bothOrigins, run: func(c *clientTest) {
		free := c.fill()
		c.do(`begin("order", order())`)
		c.isTold("waiting")
		free()
		c.ends("order", ordered)

		receipt, away := "unknown opaque", "unknown opaque"
		if c.site == c.api {
			receipt, away = "answered 200 redirected GET receipt", "unknown TypeError"
		}
		c.gives(fmt.Sprintf("order(%q)", "/order"+redirectTo(303, "receipt")), receipt)
		c.gives(fmt.Sprintf("order(%q)", "/order"+redirectTo(303, c.stack.third.URL("pay.example")+"/"+c.room+"/pay")), away)
		if n := len(c.received(c.stack.third, "pay")); n != 0 {
			c.t.Errorf("the other origin got %d requests", n)
		}
		c.endSession(c.Eval(`stored("token")`))
		c.gives("order()", "unknown ended")
		for _, r := range c.wantOrders(3) {
			if r.Header["Content-Language"] != nil {
				c.t.Errorf("an order came with %v", r.Header)
			}
		}
	}},
}
