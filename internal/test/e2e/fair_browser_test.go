package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
	"seawall/room"
)

// fairShop has an app at /app, and otherwise a page whose button makes a guarded fetch.
func fairShop(w http.ResponseWriter, r *http.Request) {
	setHeader(w, "Content-Type: text/html", "Cache-Control: no-store", "Access-Control-Allow-Origin: *", "Access-Control-Allow-Headers: Seawall-Token")
	fmt.Fprintf(w, `<!doctype html><link rel=icon href=data:,><script src=/.seawall/guard.js></script><h1>The shop got %s</h1>
		<button onclick="fetch('/buy').then(() => this.textContent = 'In the cart')">Add</button>`, r.URL.Path)
}

func startFairShop(t *testing.T, opts rig.Options) *rig.Stack {
	opts.HTTPS, opts.Handler = true, fairShop
	return rig.Start(t, opts)
}

func TestAFairSaleInABrowser(t *testing.T) {
	browser.Each(t, func(t *testing.T, engine browser.Engine) {
		first := engine.Open(t, browser.Options{Phone: true})
		for name, test := range map[string]func(*testing.T, *browser.Tab){
			"code": testTypingACode, "link": testALinkWithACode, "crowded": testACrowdedAddress, "work": testWorkInABrowser,
			"turnstile": testTurnstileInABrowser, "client": testAFairClient,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, first.For(t).NewVisitor())
			})
		}
		t.Run("no scripts", func(t *testing.T) {
			t.Parallel()
			tab := engine.Open(t, browser.Options{NoScripts: true, Phone: true})
			s := startFairShop(t, presale("capacity: 1, codes_only: true, "+fansLane+"}, other: {capacity: 1, challenge: {work: 1s}"))
			tab.Visit(s.URL("shop.example") + "/.seawall/rooms/other/join").Shows("This check needs JavaScript").Screenshot("challenge-no-scripts")
			tab.Visit(s.URL("shop.example")+"/buy/seat").Shows("You need a code").Type("[name=code]", "wrong").Click("button").Shows("This code is not valid")
			tab.Type("[name=code]", "fan 1").Click("button").Shows("The shop got /buy/seat")
		})
	})
}

func testTypingACode(t *testing.T, tab *browser.Tab) {
	s := startFairShop(t, presale("capacity: 1, "+fansLane))
	inside := arrive(t, s.Client, "Seawall-Code: FAN-0").is("admitted")
	arrive(t, s.Client).waitsBehind(0)
	url := s.OverSlowLink(100*time.Millisecond).URL("shop.example") + "/buy#seat"
	other := tab.Visit(url).Shows("ahead of you 1").NewTab().Visit(url).Shows("ahead of you 1")
	other.Type("[name=code]", "FAN-0").Press(browser.EnterKey).Shows("This code is not valid", "ahead of you 1").Screenshot("code-refused")
	other.Type("[name=code]", " fan1 ").Press(browser.EnterKey, browser.EnterKey).Shows("Your code was accepted", "ahead of you 0").Screenshot("lane")
	other.Reload().Shows("ahead of you 0")
	tab.Until(`document.querySelector("form").hidden`)
	steer(t, s, "sold-out")
	other.Shows("Sold out").Screenshot("sold-out")
	steer(t, s, "resume")
	inside.leave()
	if got := other.Shows("The shop got /buy").URL(); got != url {
		t.Errorf("the tab is at %s", got)
	}
	if status := steer(t, s, "status"); status.Lanes[1].Joined != 2 || status.Lanes[0].Admitted != 0 {
		t.Errorf("the lanes are %+v", status.Lanes)
	}
}

func testALinkWithACode(t *testing.T, tab *browser.Tab) {
	s := startFairShop(t, presale("capacity: 2, codes_only: true, challenge: {work: 100ms}, "+fansLane))
	link := s.URL("shop.example") + "/.seawall/rooms/sale/join?next=/buy&code=fan-2"
	tab.Visit(link).Shows("The shop got /buy")
	tab.Visit(link).Shows("The shop got /buy")
	if url := tab.NewVisitor().Visit(link).Shows("You need a code", "This code is not valid").Screenshot("code").URL(); strings.Contains(url, "fan") {
		t.Errorf("a page is shown at %s", url)
	}
	for _, r := range s.Origin.Requests() {
		if strings.Contains(fmt.Sprint(r.URL, r.Header), "fan-2") {
			t.Errorf("the shop has got the code: %v", r.Header)
		}
	}
}

func testACrowdedAddress(t *testing.T, tab *browser.Tab) {
	s := startFairShop(t, sale("capacity: 5, places_per_ip: 1"))
	inside := arrive(t, s.Client).is("admitted")
	tab.Visit(s.URL("shop.example") + "/buy").Shows("Others on your network are in line").Screenshot("crowded")
	inside.leave()
	tab.Shows("The shop got /buy")
}

func testWorkInABrowser(t *testing.T, tab *browser.Tab) {
	s := startFairShop(t, sale("capacity: 1, challenge: {work: 2s}"))
	tab.Visit(s.OverSlowLink(100*time.Millisecond).URL("shop.example") + "/event").Click("button").Shows("Checking your browser")
	tab.Until(`document.querySelector("progress")?.value > 0 || document.querySelector("button")`).Screenshot("challenge")
	tab.Shows("The shop got /event").Click("button").Shows("In the cart")
}

func testTurnstileInABrowser(t *testing.T, tab *browser.Tab) {
	ts := startTurnstile(t)
	opts := ts.room("capacity: 1")
	opts.Handler = fairShop
	s := rig.Start(t, opts)
	tab.Visit(s.URL("shop.example") + "/buy").Shows("Checking your browser").Frame("iframe").Click("button")
	tab.Shows("The shop got /buy")
	ts.Close()
	tab.NewVisitor().Visit(s.URL("shop.example") + "/buy").Shows("The check did not work")
}

func testAFairClient(t *testing.T, tab *browser.Tab) {
	site := rig.StartHTTPSSite(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html><body>") })
	s := startFairShop(t, presale("capacity: 1, max_session: 10m, places_per_ip: 1, challenge: {work: 500ms}, "+fansLane,
		`cors: {origins: ["`+site.URL("www.shop.example")+`"]}`))
	tab.Visit(site.URL("www.shop.example")).Eval(`import("` + s.URL("shop.example") + `/.seawall/client.js").then(({Room}) => {
		window.updates = [], window.workers = 0, window.Worker = class extends Worker { constructor(...args) { super(...args); this.addEventListener("message", () => workers++) } };
		window.room = new Room("sale", {code: () => window.code, onUpdate: (answer) => updates.push(answer)})})`)
	steer(t, s, "pause")
	tab.Eval(`void room.enter().catch(() => {})`)
	tab.Until(`updates.some((a) => a.ahead === 0)`).Eval(`room.leave()`)
	rival := arrive(t, s.Client).is("challenge").solve()
	rig.Eventually(t, "the address has its place back", func() bool { return rival.is("waiting").answer["ahead"] != nil })
	if got := tab.Eval(`[workers > 0, updates.some((a) => a.progress > 0), await room.timeLeft(), await (code = "wrong", room.enter()).catch((e) => e.reason)]`); got != "true,true,0,code_invalid" {
		t.Errorf("got %s", got)
	}
	tab.Eval(`code = "ｆａｎ－３", void room.enter().then(() => window.inside = true)`)
	tab.Until(`updates.some((a) => a.lane == "fans")`)
	steer(t, s, "resume")
	tab.Until(`window.inside && await room.timeLeft() > 550`)
	awaitRoom(t, s, "a fan is inside", func(r room.Status) bool { return r.Lanes[1].Admitted == 1 })
}
