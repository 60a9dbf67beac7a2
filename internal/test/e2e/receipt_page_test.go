package e2e

import (
	"fmt"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
)

// The receipt's page and client.js share a broker, and in each browser a stack and a drain.
func TestReceiptsInABrowser(t *testing.T) {
	k := rig.StartKafka(t)
	browser.SideBySide(t, func(t *testing.T, engine browser.Engine) {
		first := engine.Open(t, browser.Options{})
		var stacks sync.WaitGroup
		run := func(name string, tabs []*browser.Tab, cases ...clientCase) {
			top := topic{k, string(engine) + "-" + name}
			stacks.Go(func() { t.Run(name, func(t *testing.T) { runClientCases(t, tabs, top.startReceiptStack, cases) }) })
		}
		run("together", []*browser.Tab{first, first.NewVisitor(), first.NewVisitor()}, slices.Concat([]clientCase{withoutScripts(engine)}, formCases, receiptCases)...)
		if engine == browser.Chromium { // the case costs a stack, and depends on no browser's ways
			run("alone", []*browser.Tab{first.NewVisitor()}, outageCase)
		}
		stacks.Wait()
	})
}

// startReceiptStack buffers the writes of each case: in its room under /ROOM, and without a room under /forms/ROOM and /waits/ROOM.
func (top topic) startReceiptStack(t *testing.T, runs []clientRun) *clientStack {
	top.Create(t, top.name, top.name+"-dead")
	s := &clientStack{www: rig.StartHTTPSSite(t, clientShop), third: rig.StartHTTPSSite(t, clientShop), redis: rig.StartRedis(t).Servers[0]}
	var rooms, routes strings.Builder
	for _, r := range runs {
		fmt.Fprintf(&rooms, "  %s: {capacity: 1}\n", r.roomName)
		fmt.Fprintf(&routes, "  - {match: {prefix: /%s}, room: %[1]s, buffer: {topic: %s}}\n", r.roomName, top.name)
	}
	// Browsers can keep Redis from the CPU for longer than the default timeout, and a receipt would then be unknown.
	shared := top.Config + fmt.Sprintf("redis: {url: 'redis://%s', timeout: 1s}\nkeys_file: keys.json\n", s.redis.Address)
	shop := &heldShop{modules: rig.Tool(t, "node_modules")}
	s.Stack = rig.Start(t, rig.Options{HTTPS: true, Handler: shop.serve, Files: map[string]string{"admin.token": adminToken}, Config: shared + `
admin_token_file: admin.token
cors: {origins: ["` + s.www.URL("www.shop.example") + `"]}
rooms:
` + rooms.String() + `routes:
  - {match: {prefix: /forms}, buffer: {topic: ` + top.name + `}}
  - {match: {prefix: /waits}, buffer: {topic: ` + top.name + `, wait: 15s}}
` + routes.String()})
	s.slow = s.OverSlowLink(150 * time.Millisecond)
	s.StartDrain(shared + top.drain(s.Origin, "timeout: 2m"))
	awaitReceipt(t, s.Stack, receiptOf(s.Do("POST", "/forms/first", "")), `"status":200`)
	return s
}

// A heldShop is clientShop with pages for forms. It answers a write whose query has hold only once the
// write's case has called deliver, so that the receipt stays queued for as long as the case needs.
type heldShop struct {
	modules string
	gates   sync.Map // a channel for each case, by its room
}

func (s *heldShop) gate(room string) chan struct{} {
	gate, _ := s.gates.LoadOrStore(room, make(chan struct{}))
	return gate.(chan struct{})
}

// formPage takes a script, the form's action, and more of its attributes.
const formPage = `<!doctype html><link rel=icon href=data:,>%s<body><h1>The event</h1>
<form method=post action="%s" %s><input name=seat value=7><button id=pay>Pay</button></form>`

var formLibraries = map[string]string{
	"turbo":  `<script src=/lib/@hotwired/turbo/dist/turbo.es2017-umd.js data-turbo-track=reload></script>`,
	"frame":  `<script src=/lib/@hotwired/turbo/dist/turbo.es2017-umd.js></script><body><turbo-frame id=cart>`,
	"htmx2":  `<script src=/lib/htmx2/dist/htmx.js></script><body hx-boost=true>`,
	"htmx4":  `<script src=/lib/htmx4/dist/htmx.js></script><body hx-boost:inherited=true>`,
	"partly": `<script src=/lib/htmx2/dist/htmx.js></script>`,
}

func (s *heldShop) serve(w http.ResponseWriter, r *http.Request) {
	query, room, name := r.URL.Query(), path.Base(path.Dir(r.URL.Path)), path.Base(r.URL.Path)
	if r.Method == http.MethodPost && query.Has("hold") {
		select {
		case <-s.gate(room):
		case <-r.Context().Done():
		}
	}
	switch {
	case strings.HasPrefix(r.URL.Path, "/lib/"):
		http.ServeFile(w, r, filepath.Join(s.modules, strings.TrimPrefix(r.URL.Path, "/lib/")))
	case name == "deliver":
		close(s.gate(room))
	case name == "event":
		action, more := "order?"+query.Get("order"), ""
		if query.Get("with") == "partly" {
			more = fmt.Sprintf("hx-post=%q", action)
		}
		fmt.Fprintf(w, formPage, formLibraries[query.Get("with")], action, more)
	case name == "thanks":
		cookie, _ := r.Cookie(room)
		fmt.Fprintf(w, "<!doctype html><link rel=icon href=data:,><body>Thank you for %s", cookie)
	case r.Method == http.MethodOptions:
		clientShop(w, r)
	case query.Has("cut"):
		panic(http.ErrAbortHandler)
	case query.Has("huge"):
		setHeader(w, "Access-Control-Allow-Origin: "+r.Header.Get("Origin"))
		fmt.Fprint(w, strings.Repeat("a", 2<<20))
	case query.Has("buy"), query.Has("full") && r.PostFormValue("seat") == "8":
		setHeader(w, "Set-Cookie: "+room+"=seat-"+r.PostFormValue("seat")+"; HttpOnly", "Location: thanks")
		w.WriteHeader(http.StatusFound)
	case query.Has("full"):
		setHeader(w, "Set-Cookie: "+room+"=nothing; HttpOnly")
		fmt.Fprintf(w, `<!doctype html><link rel=icon href=data:,><body>Seat %s is sold out. <a href=thanks>Give up</a>
			<form method=post><input name=seat value=8><button id=other>Take another</button></form>`, r.PostFormValue("seat"))
	default:
		clientShop(w, r)
	}
}

// deliver lets the shop answer the writes of this case whose query has hold.
func (c *clientTest) deliver() {
	c.t.Helper()
	c.stack.Get("/shop/" + c.room + "/deliver").Want(200)
}

// event returns the URL of a page whose form posts with this query.
func (c *clientTest) event(order string) string {
	return c.api + "/forms/" + c.room + "/event?order=" + strings.ReplaceAll(order, "&", "%26")
}

// wantOnlyOrders checks the number of orders, once a further write of the browser's has been delivered.
// Any write that was stored earlier has arrived by then, since a browser's forms keep their order.
func (c *clientTest) wantOnlyOrders(tab *browser.Tab, n int) {
	c.t.Helper()
	tab.Visit(c.event("")).Eval(`document.forms[0].action = "last"`)
	tab.Click("#pay").Shows("POST last")
	c.wantOrders(n)
}

const (
	onItsWay = "Your request is on its way"
	// polled is how often the page has asked for its receipt.
	polled = `performance.getEntriesByType("resource").filter((r) => r.initiatorType == "fetch").length`
)

var onOwnOrigin = []appPlacement{sameOrigin}

func withoutScripts(engine browser.Engine) clientCase {
	return clientCase{name: "a form needs no scripts", where: onOwnOrigin, run: func(c *clientTest) {
		tab := engine.Open(c.t, browser.Options{NoScripts: true, Phone: true, Languages: "de"}).Visit(c.event("buy&hold"))
		const loadedAndEntries = `[performance.timeOrigin, history.length].join(" ")`
		loaded, entries, _ := strings.Cut(tab.Click("#pay").Shows("Ihre Anfrage ist unterwegs").Screenshot("receipt-plain").Eval(loadedAndEntries), " ")
		tab.Until(`performance.timeOrigin > ` + loaded + ` + 1000 && document.readyState == "complete"`).Shows("Ihre Anfrage ist unterwegs")
		c.deliver()
		if got := tab.Shows("Thank you for " + c.room + "=seat-7").Eval("history.length"); got != entries {
			c.t.Errorf("the history has grown from %s entries to %s", entries, got)
		}
		c.wantOrders(1)
	}}
}

var formCases = append([]clientCase{
	{name: "a form leads to the shop's redirect", where: onOwnOrigin, run: func(c *clientTest) {
		tab := c.Visit(c.event("buy&hold")).Click("#pay").Shows(onItsWay)
		tab.Shows(path.Base(tab.URL())).Reload().Shows(onItsWay).Screenshot("receipt")
		entries := tab.Eval("history.length")
		tab.Eval(overhear)
		if heard := tab.Until(polled + " >= 2").Eval("heard"); heard != "" {
			c.t.Errorf("a screen reader has heard %s", heard)
		}
		if found := tab.For(c.t).AxeFindings(); found != "" {
			c.t.Errorf("axe finds:\n%s", found)
		}

		// The page outlasts a lost connection, even one in which the write finishes.
		tab.SetOffline(true).Shows("Reconnecting")
		c.deliver()
		awaitReceipt(c.t, c.stack.Stack, tab.Eval("location.pathname"), `"status":302`)
		tab.Shows(onItsWay).SetOffline(false).Shows("Thank you for " + c.room + "=seat-7")
		if got := tab.Eval("history.length"); got != entries {
			c.t.Errorf("the history has grown from %s entries to %s", entries, got)
		}
		tab.Reload().Shows("Thank you").Back().Shows("The event")
		c.wantOnlyOrders(tab, 1)
	}},
	{name: "the shop's own page works", where: onOwnOrigin, run: func(c *clientTest) {
		c.Visit(c.event("full")).Click("#pay").Shows("Seat 7 is sold out").Reload().Shows("Seat 7 is sold out")
		c.Click("a").Shows("Thank you for " + c.room + "=nothing").Back().Shows("Seat 7 is sold out")
		c.wantOrders(1)
		c.Click("#other").Shows("Thank you for " + c.room + "=seat-8")
		if got := c.wantOrders(2)[1].URL.RawQuery; got != "full" {
			c.t.Errorf("the second form came with the query %s", got)
		}
	}},
	{name: "a double tap, Back and another tab order once", where: onOwnOrigin, slow: true, run: func(c *clientTest) {
		// The browser has no cookie of ours yet, and the second tap leaves before the first has its answer.
		tab := c.NewVisitor()
		defer tab.Close()
		tab.Visit(c.event("buy&hold")).Eval(`pay.onclick = () => setTimeout(() => (pay.onclick = null, pay.click()), 150)`)
		receipt := tab.Click("#pay").Shows(onItsWay).URL()
		again := tab.Back().Shows("The event").Click("#pay").Shows(onItsWay).URL()
		second := tab.NewTab()
		defer second.Close()
		if other := second.Visit(c.event("buy&hold")).Click("#pay").Shows(onItsWay).URL(); again != receipt || other != receipt {
			c.t.Errorf("the receipts are %s, %s and %s", receipt, again, other)
		}
		c.deliver()
		tab.Shows("Thank you for " + c.room + "=seat-7")
		second.Shows("Thank you for " + c.room + "=seat-7")
		c.wantOnlyOrders(tab, 1)
	}},
	{name: "another browser cannot see the answer", where: onOwnOrigin, run: func(c *clientTest) {
		receipt := c.Visit(c.event("full&hold")).Click("#pay").Shows(onItsWay).URL()
		c.deliver()
		answer, stranger := c.Shows("sold out").URL(), c.NewVisitor()
		defer stranger.Close()
		for _, url := range []string{receipt, answer} {
			stranger.Visit(url).Shows("Only the browser that sent")
		}
		stranger.Screenshot("receipt-not-yours").Visit(c.api + "/forms/" + c.room + "/thanks").Until(`document.body.innerText == "Thank you for"`)
	}},
	{name: "a form without an answer says so", where: onOwnOrigin, run: func(c *clientTest) {
		c.Visit(c.event("huge")).Click("#pay").Shows("The shop has received your request").Screenshot("receipt-delivered")
		c.Visit(c.event("cut")).Click("#pay").Shows("may or may not have gone through").Screenshot("receipt-doubtful").Reload().Shows("may or may not")
		c.wantOnlyOrders(c.Tab, 2)
	}},
	{name: "a shop's own XHR gets the shop's answer", where: onOwnOrigin, run: func(c *clientTest) {
		const send = `new Promise((resolve) => {
			const x = new XMLHttpRequest();
			x.onloadend = () => resolve(x.status + " " + x.responseText.split("<body>").pop());
			x.open("POST", "/waits/%s/order?%s");
			x.send(new URLSearchParams({seat: 9}));
		})`
		c.is(fmt.Sprintf(send, c.room, "status=409"), "409 POST order seat=9")
		c.is(fmt.Sprintf(send, c.room, "buy"), "200 Thank you for "+c.room+"=seat-9")
		for _, r := range c.wantOrders(2) {
			if r.Header.Get("Idempotency-Key") == "" {
				c.t.Error("the write did not come through the drain")
			}
		}
	}},
}, libraryCases()...)

func libraryCases() (cases []clientCase) {
	for library := range formLibraries {
		cases = append(cases, clientCase{name: "a form through " + library, where: onOwnOrigin, run: func(c *clientTest) {
			tab := c.Tab
			if library == "frame" || library == "partly" {
				// A form for a part of the page must get our cookie too, so it comes from a browser that has none.
				tab = c.NewVisitor()
				defer tab.Close()
			}
			tab.Visit(c.event("buy&hold") + "&with=" + library).Until("window.Turbo || window.htmx").Click("#pay")
			tab.Until(`location.pathname.includes("/receipts/") && !window.Turbo && !window.htmx`).Shows(onItsWay)
			c.deliver()
			tab.Shows("Thank you for " + c.room + "=seat-7")
			if header := c.wantOrders(1)[0].Header; header.Get("X-Turbo-Request-Id")+header.Get("Hx-Request") == "" {
				c.t.Errorf("the library did not send the form, which has %v", header)
			}
		}})
	}
	return cases
}

// outageCase stops parts of its stack, and so has that to itself.
var outageCase = clientCase{name: "the page and the client outlast Redis and the sidecar", where: onOwnOrigin, run: func(c *clientTest) {
	page := c.otherTab().Visit(c.event("buy&hold")).Click("#pay").Shows(onItsWay)
	page.Eval("window.same = true")
	c.do(`begin("held", room.fetch(%q, {method: "POST", onReceipt: (r) => updates.push(r)}))`, "/forms/"+c.room+"/order?hold")
	c.Until(`sent("/receipts/").length >= 2`)

	c.stack.redis.Process.Signal(syscall.SIGSTOP)
	page.Shows("We cannot check on your request", "Back to the site").Screenshot("receipt-untracked")
	c.isTold("unknown")
	// A receipt that is unknown from the start may be of a site without Redis, so the app gets the 202.
	c.do(`begin("untracked", room.fetch(%q, {method: "POST"}))`, "/forms/"+c.room+"/other")
	c.Until("results.untracked")
	wantText(c.t, c.Eval("results.untracked"), `queued 202 {"receipt"`)
	c.stack.redis.Process.Signal(syscall.SIGCONT)
	page.Shows(onItsWay).Until(`!document.body.innerText.includes("Back to the site")`)

	c.stack.Sidecar.Kill()
	c.isTold("reconnecting")
	c.stack.StartSidecar()
	wantText(c.t, page.Eval("window.same"), "true")
	c.deliver()
	page.Shows("Thank you for " + c.room + "=seat-7")
	c.ends("held", "answered 200 POST order")
	c.wantOrders(2)
}}
