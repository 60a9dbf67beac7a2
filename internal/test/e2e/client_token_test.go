package e2e

import (
	"fmt"
	"strings"
	"time"

	"seawall/internal/test/rig"
)

var tokenCases = []clientCase{
	{name: "a late response does not overwrite a newer token", room: "capacity: 1, session: 19s", slow: true, run: func(c *clientTest) {
		c.do("window.first = await room.enter()")
		// The read is repeated until it brings a renewed token, and only that response is held back.
		c.do(`const send = fetch
			window.fetch = async (...args) => {
				const response = await send(...args)
				if (response.headers.get("Seawall-Token") && !window.release) await new Promise((done) => (window.release = done))
				return response
			}
			begin("late", (async () => {
				for (;;) {
					const response = await room.fetch(at("/cart"))
					if (window.release) return response
					await new Promise((done) => setTimeout(done, 100))
				}
			})())`)
		c.Until("window.release")
		c.do("await room.leave(); window.second = await room.enter(); release()")
		c.ends("late", "answered 200 GET cart")
		c.is(`stored("token") === second && second !== first`, "true")
		c.Until(`(await room.fetch(at("/cart"))).ok && stored("token") !== second`) // a renewal in time is kept
		c.roomHas(2, 2, 1)
	}},
	{name: "a late refusal does not drop a newer token", run: func(c *clientTest) {
		c.endSession(c.Eval("room.enter()"))
		c.do(`holdNext(/cart/); begin("late", room.fetch(at("/cart")))`)
		c.Until("release")
		c.do("window.second = await room.enter(); release()")
		c.ends("late", "answered 200 GET cart")
		c.roomHas(2, 2, 1)
	}},
	{name: "enter gives no dead token", where: bothOrigins, slow: true, run: func(c *clientTest) {
		c.endSession(c.Eval("room.enter()"))
		c.gives(`fetch(at("/cart"), {headers: {"Seawall-Token": await room.enter()}})`, "answered 200 GET cart")
		c.do("await room.enter()")
		c.roomHas(2, 2, 1)
	}},
	{name: "every tab is told of a lapse", slow: true, run: func(c *clientTest) {
		c.fill()
		tabs := []*clientTest{c, c.otherTab()}
		for _, tab := range tabs {
			tab.do(`begin("order", order())`)
		}
		for _, tab := range tabs {
			tab.isTold("waiting")
		}
		c.roomHas(2, 1, 1)
		c.steer("revoke", c.Eval("told.reference"))
		for _, tab := range tabs {
			tab.ends("order", "not_sent lapsed")
			tab.isTold("lapsed")
		}
		c.roomHas(2, 1, 1)
		c.wantOrders(0)
	}},
	{name: "a tab that sees the storage late takes no second place", run: func(c *clientTest) {
		c.fill()
		late := c.otherTab()
		late.do(`const {getItem} = Storage.prototype
			Storage.prototype.getItem = () => null
			addEventListener("storage", () => {
				begin("order", order())
				setTimeout(() => (Storage.prototype.getItem = getItem), 700)
			}, {once: true})`)
		c.do(`begin("order", order())`)
		late.isTold("waiting")
		c.roomHas(2, 1, 1)
	}},
	{name: "a tab that slept through a purchase takes no second seat", run: func(c *clientTest) {
		free, sleeper := c.fill(), c.otherTab()
		sleeper.do(`room = newRoom({bearer: () => updates.length ? new Promise((wake) => (window.wake = wake)) : window.woken})
			begin("order", order())`)
		sleeper.Until("window.wake")
		free()
		c.gives(`order("/order?end")`, ordered)
		sleeper.do("updates.length = 0; wake()")
		sleeper.ends("order", "not_sent lapsed")
		c.wantOrders(1)
		c.roomHas(2, 2, 0)
	}},
	{name: "a full storage keeps the place and the pace", slow: true, run: func(c *clientTest) {
		free := c.fill()
		c.t.Cleanup(func() { c.do("localStorage.clear(); sessionStorage.clear()") })
		const fill = `for (let size = 1 << 22, n = 0; size; ) try { %s.setItem(n++, "x".repeat(size)) } catch { size >>= 1 }`
		c.do(fill+`; begin("order", order())`, "localStorage")
		c.isTold("waiting")
		c.reload().do(`begin("order", order())`)
		c.isTold("waiting")
		c.roomHas(2, 1, 1)

		c.do("sessionStorage.clear();"+fill, "sessionStorage")
		c.isTold("waiting")
		c.is("polls().length < 2 + (performance.now() - polls()[0].at) / 900", "true")
		free()
		c.ends("order", ordered)
		c.gives("order()", ordered)
		c.roomHas(2, 2, 1)
	}},
	{name: "a failed poll is reported, and a dead ticket is still replaced", slow: true, run: func(c *clientTest) {
		c.fill()
		c.do(`begin("order", order())`)
		c.isTold("waiting")
		c.do("failNext(/poll/)")
		c.isTold("reconnecting")
		c.is("[told.reason, told.ahead]", "network,0")
		reference := c.Eval("told.reference")

		c.reload().steer("revoke", reference)
		c.do(`failNext(/poll/); begin("order", order())`)
		c.isTold("reconnecting")
		c.do(`dispatchEvent(new Event("online"))`)
		c.isTold("waiting")
		c.roomHas(3, 1, 1)
	}},
	{name: "a full line is not a lost connection", room: "capacity: 1, max_waiting: 1", run: func(c *clientTest) {
		c.fill()
		c.arrive().is("waiting")
		c.do(`begin("order", order())`)
		c.isTold("busy")
		c.is("[told.reason, told.poll_seconds >= 30]", "line_full,true")
	}},
	{name: "the released client's place and seat are kept", where: bothOrigins, run: func(c *clientTest) {
		free := c.fill()
		c.load("/released.js").do(`begin("order", order())`)
		c.isTold("waiting")
		c.reload().do(`room.enter()`)
		c.isTold("waiting")
		c.load("/released.js")
		free()
		c.do("await room.enter()")
		c.reload().gives("order()", ordered)
		c.roomHas(2, 2, 1)
		c.wantOrders(1)
	}},
}

const twoAccounts = "capacity: 2, require_login: true"

func (c *clientTest) loginOf(account string) string {
	return c.stack.login.token(c.t, "login.example", "shop", account, time.Hour)
}

// logIn gives the browser a login cookie for the API's host, until the case ends.
func (c *clientTest) logIn(account string) {
	c.t.Helper()
	const set = `document.cookie = "id=%s; domain=shop.example; path=/; secure; max-age=%d"`
	c.do(set, c.loginOf(account), 600)
	c.t.Cleanup(func() { c.do(set, "", 0) })
}

// wantBuyers checks which of the orders came from the same visitor, given a letter for each.
func (c *clientTest) wantBuyers(want string) {
	c.t.Helper()
	letters, got := map[string]byte{}, []byte{}
	for _, r := range c.wantOrders(len(want)) {
		visitor := r.Header.Get("Seawall-Visitor")
		if letters[visitor] == 0 {
			letters[visitor] = 'a' + byte(len(letters))
		}
		got = append(got, letters[visitor])
	}
	if string(got) != want {
		c.t.Errorf("the orders came from %s, want %s", got, want)
	}
}

const withBearer = "window.login = %q; room = newRoom({bearer: () => login});"

var accountCases = []clientCase{
	{name: "the next bearer does not get the seat", room: twoAccounts, where: bothOrigins, slow: true, run: func(c *clientTest) {
		c.gives("order()", "not_sent login_required")
		for _, login := range []string{c.loginOf("ann"), c.loginOf("ann"), c.loginOf("bob"), c.loginOf("ann")} {
			c.do(withBearer, login)
			c.gives("order()", ordered)
		}
		c.wantBuyers("aaba")
		c.roomHas(2, 2, 2)
	}},
	{name: "the next bearer does not get the released client's seat", room: twoAccounts, run: func(c *clientTest) {
		c.load("/released.js").do(withBearer+"await order()", c.loginOf("ann"))
		c.reload().do(withBearer+"await order()", c.loginOf("bob"))
		c.wantBuyers("ab")
	}},
	{name: "the next login cookie does not get the seat", room: twoAccounts, where: bothOrigins, slow: true, run: func(c *clientTest) {
		for _, account := range []string{"ann", "bob", "bob"} {
			c.logIn(account)
			c.gives(`order("/order", {credentials: "include"})`, ordered)
		}
		c.wantBuyers("abb")
		c.logIn("ann")
		c.gives("room.leave()", "done")
		c.roomHas(2, 2, 1)
	}},
	{name: "the next bearer gets neither the place nor the waiting order", room: twoAccounts, slow: true, run: func(c *clientTest) {
		c.changesAccountInLine(func(account string) { c.do(`window.login = %q`, c.loginOf(account)) }, "room = newRoom({bearer: () => login})")
	}},
	{name: "the next login cookie gets neither the place nor the waiting order", room: twoAccounts, where: bothOrigins, run: func(c *clientTest) {
		c.changesAccountInLine(c.logIn, "")
	}},
	{name: "nor does it if the requests carry no cookies", room: twoAccounts, slow: true, run: func(c *clientTest) {
		for _, account := range []string{"ann", "ann", "bob"} {
			c.logIn(account)
			c.gives("order()", ordered)
		}
		c.do("failNext(/account/)")
		c.gives("order()", "not_sent unavailable")
		c.gives(`order("/order?end")`, ordered)
		c.gives(`order("/order?end")`, "unknown ended")
		c.wantBuyers("aabb")
		c.roomHas(2, 2, 1)
	}},
	{name: "a login cookie can order again after leave", room: twoAccounts, run: func(c *clientTest) {
		c.logIn("ann")
		c.steer("pause")
		c.do(`begin("first", order())`)
		c.isTold("waiting")
		c.gives("room.leave()", "done")
		c.steer("resume")
		for range 2 {
			c.gives(`order("/order", {credentials: "include"})`, ordered)
			c.gives("room.leave()", "done")
		}
	}},
	{name: "after a logout nothing is sent, and the seat waits for its account", room: twoAccounts, where: bothOrigins, run: func(c *clientTest) {
		c.steer("pause")
		c.do(withBearer+`begin("order", order())`, c.loginOf("ann"))
		c.isTold("waiting")
		c.do("login = null")
		c.ends("order", "not_sent login_required")
		c.steer("resume")

		c.do(withBearer, c.loginOf("ann"))
		c.gives("order()", ordered)
		c.do("login = null")
		c.gives("order()", "not_sent login_required")
		c.gives("room.enter()", "unknown login_required")
		c.gives(`room.fetch(api + "/login", {method: "POST"})`, "answered 200 POST login")
		c.do(withBearer, c.loginOf("ann"))
		c.gives("order()", ordered)
		c.wantBuyers("aa")
		c.roomHas(1, 1, 1)
	}},
	{name: "a logout during the poll that admits stops the order", room: twoAccounts, run: func(c *clientTest) {
		c.do(withBearer+`holdAdmission(); begin("order", order())`, c.loginOf("ann"))
		c.Until("release").Eval("(login = null, release())")
		c.ends("order", "not_sent login_required")
		c.wantOrders(0)
	}},
	{name: "a login that expires in line is no logout", room: twoAccounts, run: func(c *clientTest) {
		c.steer("pause")
		c.do(withBearer+`begin("order", order())`, c.stack.login.token(c.t, "login.example", "shop", "ann", 50*time.Second))
		c.isTold("waiting")
		c.do("login = null")
		c.steer("resume")
		c.ends("order", ordered)
	}},
}

func (c *clientTest) changesAccountInLine(logIn func(account string), setUp string) {
	c.steer("pause")
	logIn("ann")
	c.do(`%s; begin("ann", order())`, setUp)
	c.isTold("waiting")
	logIn("bob")
	c.ends("ann", "not_sent account_changed")
	c.do(`updates.length = 0; begin("bob", order())`)
	c.isTold("waiting")
	c.is("told.ahead", "1")
	c.steer("resume")
	c.ends("bob", ordered)
	c.wantOrders(1)
}

// stackCases run one at a time in a stack of their own, since they reconfigure or kill its sidecar.
var stackCases = []clientCase{
	{name: "polls carry no cookies where any origin is allowed", room: twoAccounts, run: func(c *clientTest) {
		s := c.stack
		s.Reloading("ok", func() { s.Configure(strings.Replace(s.config, c.site, "*", 1)) })
		defer s.Reloading("ok", func() { s.Configure(s.config) })
		c.logIn("ann")
		c.gives(fmt.Sprintf(`fetch(api + "/.seawall/rooms/%s/poll", {method: "POST", credentials: "include"})`, c.room), "unknown TypeError")
		c.gives("order()", "not_sent login_required")
		c.do(withBearer, c.loginOf("ann"))
		c.gives("order()", ordered)
	}},
	{name: "the sidecar is down", slow: true, run: func(c *clientTest) {
		rig.SidecarOnly(c.t, deadSidecar)
		c.gives("order()", ordered)
		c.do(`begin("underWay", order("/order?hang"))`)
		c.awaitOrders(2)
		c.stack.Sidecar.Kill()
		c.ends("underWay", "unknown 503 outcome_unknown")
		c.gives(`order("/order?new")`, "not_sent 503 sidecar_unavailable")
		c.gives("room.leave()", "unknown unavailable")
		c.is(`stored("token") !== null`, "true")
		c.do(`begin("enter", room.enter())`)
		c.isTold("reconnecting")
		c.is("told.reason", "sidecar_unavailable")

		c.stack.StartSidecar()
		c.Until("await room.leave().then(() => true, () => false)")
		c.is(`stored("token")`, "null")
		c.wantOrders(2)
	}},
}
