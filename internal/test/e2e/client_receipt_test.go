package e2e

import "fmt"

// tellsReceipt is an option of room.fetch that notes each state of the receipt in updates.
const tellsReceipt = "onReceipt: (receipt) => updates.push(receipt)"

// wantSent checks how many orders the app has handed to fetch.
func (c *clientTest) wantSent(n int) {
	c.t.Helper()
	c.is(`sent("/order").length`, fmt.Sprint(n))
}

// receiptCases run in TestReceiptsInABrowser. Each enters the room first, so that no order is sent once to be refused.
var receiptCases = []clientCase{
	{name: "a stored write resolves to the shop's response", where: bothOrigins, run: func(c *clientTest) {
		c.do(`await room.enter(); updates.length = 0; begin("first", order("/order?hold&status=201", {%s}))`, tellsReceipt)
		c.Until(`sent("/receipts/").length >= 2`)
		c.do(`failNext(/receipts\/[^/]*$/); failNext(/response$/)`)
		c.Until("updates.length >= 3")
		c.deliver()
		c.ends("first", "answered 201 POST order one seat")
		// Redis may be slow to answer any one poll, which is then unknown.
		c.is(`[...new Set(updates.map((update) => update.state))].filter((state) => state != "unknown")`, "queued,reconnecting,done")
		c.is("updates[0].url === `${api}/.seawall/receipts/${updates[0].receipt}`", "true")
		c.is(`values.first.url === at("/order?hold&status=201")`, "true")
		c.wantSent(1)
		c.wantOrders(1)
	}},
	{name: "the response is read with the write's credentials", where: bothOrigins, run: func(c *clientTest) {
		for _, header := range []string{`Authorization: "Bearer ada"`, `"X-Api-Key": "ada"`} {
			c.gives(fmt.Sprintf(`room.fetch(api + "/forms/%s/order", {method: "POST", body: "one seat", headers: {%s}, %s})`, c.room, header, tellsReceipt), ordered)
			c.gives(`realFetch(updates.pop().url + "/response", {credentials: "omit"})`, "unknown 403 not_the_sender")
		}
		c.wantOrders(2)
	}},
	{name: "each ending has its outcome", where: bothOrigins, run: func(c *clientTest) {
		c.do("await room.enter()")
		c.gives(`order("/order?status=409")`, "answered 409 POST order one seat")
		c.gives(`order("/order?status=500")`, "unknown 500 POST order one seat")
		c.gives(fmt.Sprintf("order(%q)", "/order"+redirectTo(202, "/jobs/1")), "answered 202 POST order one seat")
		c.gives(`order("/order?huge")`, "unknown 410 response_not_kept")
		c.gives(`order("/order?cut")`, "unknown 502 write_in_doubt")
		c.wantSent(5)
		c.wantOrders(5)
	}},
	{name: "a write for which the sidecar waits has the same outcomes", run: func(c *clientTest) {
		for query, want := range map[string]string{
			redirectTo(202, "/jobs/1"): "answered 202 POST order", redirectTo(303, "cart"): "answered 200 redirected GET cart",
			"?status=409": "answered 409 POST order", "?cut": "unknown 502 write_in_doubt",
		} {
			c.gives(fmt.Sprintf(`room.fetch(api + %q, {method: "POST"})`, "/waits/"+c.room+"/order"+query), want)
		}
		c.is(`sent("/receipts/").length`, "0")
		c.wantOrders(4)
	}},
	{name: "a kept redirect is followed as any other", where: bothOrigins, run: func(c *clientTest) {
		c.do("await room.enter()")
		c.gives(fmt.Sprintf("order(%q)", "/order"+redirectTo(302, "cart")), "answered 200 redirected GET cart")
		c.is(`values.last.url === at("/cart")`, "true")
		pay := c.stack.third.URL("pay.example") + "/" + c.room + "/pay"
		c.gives(fmt.Sprintf(`order(%q, {headers: {Authorization: "a"}})`, "/order"+redirectTo(303, pay)), "answered 200 redirected GET pay")
		if header := c.received(c.stack.third, "pay")[0].Header; header.Get("Seawall-Token")+header.Get("Authorization") != "" {
			c.t.Errorf("the other origin got %v", header)
		}
		c.gives(fmt.Sprintf("order(%q)", "/order"+redirectTo(303, pay+"?private")), "answered 303 POST order one seat")
		c.gives(fmt.Sprintf(`order(%q, {redirect: "manual"})`, "/order"+redirectTo(303, "cart")), "unknown opaque")
		c.gives(fmt.Sprintf(`order(%q, {redirect: "error"})`, "/order"+redirectTo(303, "cart")), "unknown TypeError")
		c.wantOrders(5)
	}},
	{name: "a signal stops the wait, and leaving does not", run: func(c *clientTest) {
		c.do(`await room.enter(); window.stopper = new AbortController();
			begin("aborted", order("/order?hold", {signal: stopper.signal, %[1]s})); begin("kept", order("/order?hold&status=201", {%[1]s}))`, tellsReceipt)
		c.Until(`updates.filter((update) => update.receipt).length == 2`)
		c.do("stopper.abort(); await room.leave()")
		c.ends("aborted", "queued AbortError")
		c.deliver()
		c.ends("kept", "answered 201 POST order one seat")
		c.awaitOrders(2)
		c.wantSent(2)
	}},
	{name: "Prefer bounds the wait, and a key takes it up again", where: bothOrigins, run: func(c *clientTest) {
		const send = `order("/order?hold", {headers: {"Idempotency-Key": "first", Prefer: %q}})`
		c.do("await room.enter()")
		for _, prefer := range []string{"respond-async", "wait=1"} {
			c.gives(fmt.Sprintf(send+`.then((r) => new Response(null, r))`, prefer), "queued 202")
		}
		c.deliver()
		c.gives(fmt.Sprintf(send, "return=minimal"), ordered)
		c.gives(fmt.Sprintf(send, "return=minimal"), ordered)
		c.wantOrders(1)
	}},
	{name: "a response that cannot be read ends the call", run: func(c *clientTest) {
		c.do(`for (let i = 0; i < 4; i++) failNext(/response$/)`)
		c.gives("order()", "unknown unavailable")
		c.wantOrders(1)
	}},
}
