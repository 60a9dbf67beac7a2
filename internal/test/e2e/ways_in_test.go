package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
	"seawall/room"
)

// A site is a shop whose /event page has each way of reaching the room at /buy.
type site struct {
	*rig.Stack
	t *testing.T
}

// eventPage takes the script that its query's head names.
const eventPage = `<!doctype html><link rel=icon href=data:,><title>Event</title>%s<body><h1>The event</h1>
<a id=link href="/buy/seats">Seats</a>
<form method=post action=/buy/cart><input name=seat value=7><button id=post>Add</button></form>
<form method=post action=/add><button id=redirect>Add and go on</button></form>
<button id=fetch onclick="fetch('/buy/api', {method: 'PUT', body: 'seat=8'}).then((r) => r.text()).then((text) => out.append(text))">Fetch</button>
<button id=xhr onclick="const x = new XMLHttpRequest; x.onload = () => out.append(x.responseText); x.open('POST', '/buy/api'); x.send('seat=9')">XHR</button>
<turbo-frame id=cart><a id=frame href=/buy/cart>Cart</a></turbo-frame>
<p id=out></p></body>`

func startSite(t *testing.T, https bool, settings string, more ...string) site {
	modules := rig.Tool(t, "node_modules")
	heads := map[string]string{
		"guard":  example(t, "room.md", "html guard"),
		"origin": `<meta name=referrer content=origin>`,
		"turbo":  `<script src=/lib/@hotwired/turbo/dist/turbo.es2017-umd.js data-turbo-track=reload></script>`,
		"htmx2":  `<script src=/lib/htmx2/dist/htmx.js></script><body hx-boost=true>`,
		"htmx4":  `<script src=/lib/htmx4/dist/htmx.js></script><body hx-boost:inherited=true>`,
		"unpoly": `<script src=/lib/unpoly/unpoly.js></script><script>up.link.config.followSelectors.push("a"); up.form.config.submitSelectors.push("form")</script>`,
	}
	opts := sale(settings, more...)
	opts.HTTPS, opts.Handler = https, func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case strings.HasPrefix(path, "/lib/"):
			http.ServeFile(w, r, filepath.Join(modules, strings.TrimPrefix(path, "/lib/")))
		case path == "/worker.js":
			setHeader(w, "Content-Type: text/javascript")
			fmt.Fprint(w, `onfetch = (e) => e.respondWith(fetch(e.request, {cache: "no-store"}))`)
		case path == "/event":
			fmt.Fprintf(w, eventPage, heads[r.URL.Query().Get("head")])
		case path == "/add", path == "/buy/cart" && r.Header.Get("Sec-Fetch-Mode") != "navigate" && r.Header.Get("Upgrade-Insecure-Requests") == "":
			http.Redirect(w, r, "/buy/seats", http.StatusSeeOther) // a library expects a redirect of a form
		default:
			setHeader(w, "Content-Type: text/html")
			_, head, _ := strings.Cut(r.Referer(), "head=") // Turbo keeps only pages with the same assets
			fmt.Fprintf(w, "<!doctype html><link rel=icon href=data:,>%s<body><p>The shop got ", heads[head])
			echo(w, r)
		}
	}
	return site{rig.Start(t, opts), t}
}

func (s site) at(target string) string { return s.URL("shop.example") + target }

// wantWrites checks how many writes have reached the room's paths.
func (s site) wantWrites(want int) {
	s.t.Helper()
	got := 0
	for _, r := range s.Origin.Requests() {
		if strings.HasPrefix(r.URL.Path, "/buy") && r.Method != "GET" {
			got++
		}
	}
	if got != want {
		s.t.Fatalf("the shop got %d writes, want %d", got, want)
	}
}

// empty starts the sale afresh, and fill does so with the room paused.
func (s site) empty() { steer(s.t, s.Stack, "reset", "--yes"); steer(s.t, s.Stack, "resume") }
func (s site) fill()  { steer(s.t, s.Stack, "reset", "--yes"); steer(s.t, s.Stack, "pause") }
func (s site) admit() { steer(s.t, s.Stack, "resume") }

// inEachBrowser runs a test over HTTPS, and over HTTP, which has no Sec-Fetch-*.
func inEachBrowser(t *testing.T, test func(s site, tab *browser.Tab)) {
	browser.Each(t, func(t *testing.T, engine browser.Engine) {
		first := engine.Open(t, browser.Options{})
		for _, https := range []bool{true, false} {
			test(startSite(t, https, "capacity: 1"), first.NewVisitor())
		}
	})
}

func TestBrowsersTakeAFreeSeat(t *testing.T) {
	inEachBrowser(t, func(s site, tab *browser.Tab) {
		for i, way := range [][2]string{{"#post", "POST /buy/cart seat=7"}, {"#fetch", "PUT /buy/api seat=8"}, {"#xhr", "POST /buy/api seat=9"}} {
			s.empty()
			tab.Visit(s.at("/event")).Click(way[0]).Shows(way[1])
			s.wantWrites(i + 1)
		}

		// An upload is answered with a redirect before it has all been sent.
		s.empty()
		const upload = `fetch("/buy/file", {method: "POST", body: "a".repeat(3e6)}).then((r) => r.text()).then((text) => text.length > 3e6)`
		wantText(s.t, tab.Eval(upload), "true")
		s.empty()
		wantText(s.t, tab.Eval(`fetch("/buy/api", {method: "POST", credentials: "omit"}).then((r) => r.status)`), "403")
		wantJoined(s.t, s.Stack, 0)
		s.wantWrites(4)
	})
}

func TestBrowsersWaitAndComeBack(t *testing.T) {
	inEachBrowser(t, func(s site, first *browser.Tab) {
		s.fill()
		ways := [][2]string{{"", "#post"}, {"origin", "#post"}, {"guard", "#fetch"}, {"guard", "#xhr"}}
		tabs := []*browser.Tab{first, first.NewVisitor(), first.NewVisitor(), first.NewVisitor()}
		for i, way := range ways {
			tabs[i].Visit(s.at("/event?head="+way[0])).Click(way[1]).Shows("You are in line", "was not sent").Screenshot("unsent")
		}
		steer(s.t, s.Stack, "set", "--capacity", "4")
		s.admit()
		for i, tab := range tabs {
			if at := tab.Shows("The event").URL(); at != s.at("/event?head="+ways[i][0]) {
				s.t.Errorf("the visitor came back to %s", at)
			}
		}
		s.wantWrites(0)
		first.Click("#post").Shows("POST /buy/cart seat=7")
		s.wantWrites(1)
		wantJoined(s.t, s.Stack, 4)
	})
}

func TestAFormWaitsWithoutScripts(t *testing.T) {
	browser.SideBySide(t, func(t *testing.T, engine browser.Engine) {
		s := startSite(t, true, "capacity: 1")
		s.fill()
		tab := engine.Open(t, browser.Options{NoScripts: true}).Visit(s.at("/event")).Click("#post").Shows("You are in line", "was not sent")
		s.admit()
		tab.Shows("The event").Click("#post").Shows("POST /buy/cart seat=7")
		s.wantWrites(1)
	})
}

func TestLibrariesInBrowsers(t *testing.T) {
	inEachBrowser(t, func(s site, tab *browser.Tab) {
		for _, library := range []string{"turbo", "htmx2", "htmx4", "unpoly"} {
			page := s.at("/event?head=" + library)
			for _, button := range []string{"#redirect", "#post"} {
				s.empty()
				tab.Visit(page).Eval("window.same = true")
				wantText(s.t, tab.Click(button).Shows("GET /buy/seats").Eval("window.same"), "true")
			}

			s.fill()
			tab.Visit(page).Click("#post").Until(`location.pathname.endsWith("/join") && !window.up && !window.Turbo && !window.htmx`).Shows("You are in line", "was not sent")
			tab.Visit(page).Click("#redirect").Until(`location.pathname.endsWith("/join")`).Shows("You are in line")
			wantJoined(s.t, s.Stack, 1)
			s.admit()
			tab.Shows("GET /buy/seats")
		}
		s.wantWrites(4)

		s.fill()
		page := s.at("/event?head=turbo")
		tab.Visit(page).Click("#link").Until(`location.search == "?next=%2Fbuy%2Fseats"`).Shows("You are in line")
		tab.Visit(page).Click("#frame").Until(`location.search == "?next=%2Fevent%3Fhead%3Dturbo"`).Shows("You are in line")
	})
}

func TestPagesThroughAServiceWorker(t *testing.T) {
	browser.Each(t, func(t *testing.T, engine browser.Engine) {
		s := startSite(t, true, "capacity: 1", "  - {match: {prefix: /order}, ends_session: sale}")
		tab := engine.Open(t, browser.Options{}).Visit(s.at("/event"))
		tab.Eval(`navigator.serviceWorker.register("/worker.js").then(() => navigator.serviceWorker.ready)`)
		tab.Reload().Until("navigator.serviceWorker.controller").Click("#link").Shows("GET /buy/seats")
		tab.Visit(s.at("/order")).Shows("GET /order")
		awaitRoom(t, s.Stack, "the seat is free", func(r room.Status) bool { return r.Inside == 0 })
		tab.Visit(s.at("/event")).Click("#post").Shows("The shop got")
		s.wantWrites(1)

		s.fill()
		tab.Visit(s.at("/event")).Click("#link").Shows("You are in line")
		s.admit()
		tab.Shows("GET /buy/seats")
	})
}

func TestTabsOnASlowLinkHoldOnePlace(t *testing.T) {
	inEachBrowser(t, func(s site, first *browser.Tab) {
		slow := s.OverSlowLink(150 * time.Millisecond).URL("shop.example")
		s.fill()
		// The last tab's first answer comes while the first tab is joining.
		first.Visit(slow + "/event").Eval(`(window.tabs = [0, 1, 2].map(() => open())).length`)
		first.Eval(`tabs.forEach((tab, i) => setTimeout(() => (tab.location = location.origin + "/buy/" + i), 100 * i))`)
		first.Until(`tabs.every((tab) => tab.document.body?.innerText.includes("You are in line"))`)
		s.admit()
		first.Until(`tabs.every((tab) => tab.document.body?.innerText.includes("The shop got GET /buy/"))`)
		wantJoined(s.t, s.Stack, 1)

		// A double tap takes the last seat once, and is not turned away by it.
		s.empty()
		const twice = `Promise.all([1, 2].map((n) => fetch("/buy/" + n, {method: "POST"}).then((r) => r.status)))`
		wantText(s.t, first.Eval(twice), "200,200")
		wantJoined(s.t, s.Stack, 1)
	})
}

// A browser keeps a cookie that is not partitioned beside one that is, and sends both.
func TestCookiesOfVersion1KeepTheirPlace(t *testing.T) {
	browser.Each(t, func(t *testing.T, engine browser.Engine) {
		s := startSite(t, true, "capacity: 1", "  - {match: {prefix: /order}, ends_session: sale}")
		holder, waiter := arrive(t, s.Client).is("admitted"), arrive(t, s.Client).waitsBehind(0)
		arrive(t, s.Client).waitsBehind(1)
		name := "seawall_sale." + strings.ReplaceAll(waiter.answer["reference"].(string), "-", "")[:6]
		tab := engine.Open(t, browser.Options{}).Visit(s.at("/event"))
		tab.Eval(fmt.Sprintf(`document.cookie = "%s=%s; Path=/; Max-Age=2592000; Secure; SameSite=Lax"`, name, waiter.ticket))

		tab.Click("#link").Shows("ahead of you 0")
		holder.leave()
		if left := tab.Shows("GET /buy/seats").Eval("document.cookie"); left != "" {
			t.Errorf("the used ticket is still there: %s", left)
		}
		tab.Visit(s.at("/order")).Shows("GET /order").Visit(s.at("/buy")).Shows("You are in line")
		wantJoined(t, s.Stack, 4)
	})
}

func TestAnotherSiteInBrowsers(t *testing.T) {
	browser.Each(t, func(t *testing.T, engine browser.Engine) {
		s := startSite(t, true, "capacity: 2", "  - {match: {prefix: /order}, ends_session: sale}")
		blog := rig.StartHTTPSSite(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `<!doctype html><body><img src=%[1]s/order><iframe id=order src=%[1]s/order></iframe><iframe id=shop src=%[1]s/event height=500></iframe>
				<form method=post action=%[1]s%[2]s><button id=leave>Leave</button></form>
				<form method=post action=%[1]s/buy/return><button id=paid>Paid</button></form>`, s.at(""), leaveURL)
		}).URL("blog.example")
		tab := engine.Open(t, browser.Options{}).Visit(s.at("/buy")).Shows("The shop got")
		steer(t, s.Stack, "pause")

		tab.Visit(blog).Frame("#order").Shows("GET /order")
		wantText(t, tab.Eval(`fetch("`+s.at("/buy")+`", {method: "POST"}).then((r) => r.status)`), "429")
		frame := tab.Frame("#shop").Click("#link").Shows("You are in line")
		s.admit()
		frame.Shows("GET /buy/seats")

		steer(t, s.Stack, "pause")
		tab.Click("#leave").Shows("cannot take this request")
		tab.Visit(blog).Click("#paid").Shows("POST /buy/return")
		if status := steer(t, s.Stack, "status"); status.Inside != 2 {
			t.Errorf("the room is %+v", status)
		}
	})
}

func TestARefusedPageTriesAgainAndARefusedFormDoesNot(t *testing.T) {
	browser.Each(t, func(t *testing.T, engine browser.Engine) {
		s := startSite(t, true, "capacity: 1", "  - {match: {prefix: [/limited, /add]}, limits: slow}", "limits: {slow: {key: ip, rate: 20/m, burst: 1}}")
		tab := engine.Open(t, browser.Options{Phone: true})
		form := tab.NewTab().Visit(s.at("/event"))
		s.Get("/limited").Want(200)
		form.Eval("document.forms[1].submit()")
		tab.Visit(s.at("/limited#seat")).Shows("Too many requests", "try again by itself").Screenshot("limited")
		wantText(t, tab.Shows("GET /limited").URL(), "#seat")
		form.Shows("Too many requests", "was not processed").Screenshot("limited-form")
	})
}
