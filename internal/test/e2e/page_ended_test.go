package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
	"seawall/room"
)

// A checkout is a shop whose page /buy has two ways to pay. Each ends the session.
type checkout struct {
	*rig.Stack
	t      *testing.T
	orders *atomic.Int64
}

func startCheckout(t *testing.T, https bool, settings string) checkout {
	opts, orders := sale(settings), new(atomic.Int64)
	opts.HTTPS, opts.Handler = https, func(w http.ResponseWriter, r *http.Request) {
		setHeader(w, "Content-Type: text/html", "Cache-Control: no-store")
		if r.Method == http.MethodPost {
			orders.Add(1)
			setHeader(w, "Seawall-Session: end")
		}
		if r.URL.Path == "/buy/paid/redirect" {
			http.Redirect(w, r, "../receipt?order=1", http.StatusSeeOther)
			return
		}
		fmt.Fprintf(w, `<!doctype html><link rel=icon href=data:,><script src=/.seawall/guard.js></script><h1>%s %s</h1>
			<form method=post action=/buy/paid><button id=pay>Pay</button></form>
			<form method=post action=/buy/paid/redirect><button id=redirect>Pay</button></form>`, r.Method, r.URL.Path)
	}
	return checkout{rig.Start(t, opts), t, orders}
}

func (s checkout) wantOrders(want int64) {
	s.t.Helper()
	if got := s.orders.Load(); got != want {
		s.t.Fatalf("the shop has %d orders, want %d", got, want)
	}
}

func (s checkout) awaitEmpty() {
	s.t.Helper()
	awaitRoom(s.t, s.Stack, "nobody is inside", func(r room.Status) bool { return r.Inside == 0 })
}

func wantEndedPage(t *testing.T, tab *browser.Tab) {
	t.Helper()
	text := tab.Shows("Your visit has already finished", "may well have gone through", "Join the line again").Text()
	if strings.Contains(text, "not sent") || strings.Contains(text, "not processed") {
		t.Errorf("a buyer is told: %s", text)
	}
}

func TestABuyerIsNeverToldThatNothingWasSent(t *testing.T) {
	browser.Each(t, func(t *testing.T, engine browser.Engine) {
		s := startCheckout(t, true, "capacity: 1")
		shop := s.OverSlowLink(150*time.Millisecond).URL("shop.example") + "/buy"
		tab := engine.Open(t, browser.Options{Phone: true}).Visit(shop).Shows("GET /buy")

		// The second tap leaves before the first has its answer. A seat is free all along.
		tab.Eval(`(pay.click(), setTimeout(() => pay.click(), 150))`)
		wantEndedPage(t, tab)
		s.awaitEmpty()
		wantEndedPage(t, tab.Reload())
		s.wantOrders(1)

		// The link leads back in, and reloading the thank-you page orders nothing.
		tab.Click("a").Shows("GET /buy").Click("#pay").Shows("POST /buy/paid")
		s.awaitEmpty()
		wantEndedPage(t, tab.Reload())
		s.wantOrders(2)

		// The order leads to a guarded receipt, and the seat goes to the next in line.
		tab.Click("a").Shows("GET /buy")
		next := arrive(t, s.Client).waitsBehind(0)
		wantEndedPage(t, tab.Click("#redirect"))
		wantEndedPage(t, tab.Reload())
		next.becomes("admitted")
		s.wantOrders(3)
		wantJoined(t, s.Stack, 4)

		// So it is for a script of the shop's, until the buyer asks to queue again.
		tab.Visit(strings.TrimSuffix(shop, "buy")).Eval(`void fetch("/buy/paid", {method: "POST"})`)
		wantEndedPage(t, tab)
		tab.Click("a").Shows("You are in line")
		s.wantOrders(3)
	})
}

func TestATabThatWasLeftOpenDoesNotJoinAgain(t *testing.T) {
	browser.Each(t, func(t *testing.T, engine browser.Engine) {
		for _, noScripts := range []bool{false, true} {
			s := startCheckout(t, true, "capacity: 1")
			holder, shop := arrive(t, s.Client).is("admitted"), s.URL("shop.example")+"/buy"
			buyer := engine.Open(t, browser.Options{NoScripts: noScripts})
			idle := buyer.NewTab().Visit(shop + "/other").Shows("You are in line")
			if noScripts {
				idle.Eval("stop()") // a phone stops a page that is not showing
			} else {
				idle.SetOffline(true)
			}
			next := arrive(t, s.Client).waitsBehind(1)
			holder.leave()
			buyer.Visit(shop).Shows("GET /buy").Click("#pay").Shows("POST /buy/paid")
			next.becomes("admitted")

			if noScripts {
				idle.Eval(`document.head.append(document.querySelector("meta[http-equiv]").cloneNode())`) // its refresh starts anew
			} else {
				idle.SetOffline(false)
			}
			wantEndedPage(t, idle)
			wantJoined(t, s.Stack, 3)
			idle.Click("a:not([hidden])").Shows("You are in line")
			wantJoined(t, s.Stack, 4)
		}
	})
}

func TestEachKindOfLostSessionHasItsOwnWords(t *testing.T) {
	t.Parallel()
	s := startCheckout(t, false, "capacity: 2, session: 2s")
	bought, idle, stranger := jar{}, jar{}, jar{}
	idle.join(s.Stack).Want(200)
	expiring := idle["seawall_sale"]
	bought.join(s.Stack).Want(200)
	bought.send(s.Stack, "POST", "/buy/paid", "", byForm...).Want(200)
	steer(t, s.Stack, "pause")
	s.awaitEmpty()
	s.Get("/buy", "Seawall-Token: "+expiring).WantRefusal(403, "token_expired")

	titles := func(j jar, header ...string) string {
		body, _, _ := strings.Cut(j.send(s.Stack, "POST", "/buy/paid/redirect", "", header...).Body, "<script")
		return body
	}
	for _, header := range [][]string{byForm, byTurbo, {pageLoad}} {
		wantText(t, titles(bought, header...), "has already finished", `<a href="`+joinURL)
	}
	wantText(t, titles(idle, pageLoad), "Your time in the shop ran out", `<a href="`+joinURL)
	wantText(t, titles(stranger, pageLoad), "You need a turn for this", `<a href="`+joinURL)
	wantText(t, titles(idle, byForm...), "You are in line", "Your time in the shop ran out", "was not sent")
	if body := titles(stranger, byForm...); !strings.Contains(body, "was not sent") || strings.Contains(body, "ran out") {
		t.Errorf("a stranger's form gets:\n%s", body)
	}
	s.wantOrders(1)

	// A page that the buyer asks for afresh queues like any other.
	bought.send(s.Stack, "GET", "/buy", "", pageLoad).Want(429, "Seawall-Reason: queued")
}

func TestPhonesThatJoinTogetherAreNotAskedForCookies(t *testing.T) {
	s := startSale(t, "capacity: 1")
	arrive(t, s.Client).is("admitted")
	phones, sentTo := make([]jar, 12), make([]string, 12)
	for i := range phones {
		phones[i] = jar{}
		sentTo[i] = phones[i].load(s, "/buy?seat=7").Want(302).Header.Get("Location")
	}
	for i, phone := range phones {
		r, at := phone.follow(s, "GET", sentTo[i], "", pageLoad)
		wantText(t, r.Want(429, "Seawall-Reason: queued").Body, fmt.Sprintf(`"ahead">%d<`, i))
		if at != "/buy?seat=7" {
			t.Errorf("phone %d waits at %s", i, at)
		}
	}
}

func TestWhatTheThankYouPageLoadsDoesNotLetTheOrderThroughAgain(t *testing.T) {
	t.Parallel()
	s := startCheckout(t, false, "capacity: 1")
	buyer := jar{}
	pay := func(path string, header ...string) *rig.Response {
		return buyer.send(s.Stack, "POST", path, "", header...)
	}
	buyer.join(s.Stack).Want(200)

	// The receipt takes a free seat.
	wantText(t, pay("/buy/paid/redirect", byForm...).Want(200).Body, "GET /buy/receipt")
	pay("/buy/paid/redirect", byForm...).Want(403, "Seawall-Reason: token_ended")
	s.wantOrders(1)

	// A new purchase begins with something else. The thank-you page's own script takes a seat too.
	pay("/buy/paid", byForm...).Want(200)
	s.awaitEmpty()
	buyer.send(s.Stack, "GET", "/buy/cart", "", byScript...).Want(200)
	pay("/buy/paid", byForm...).Want(403, "Seawall-Reason: token_ended")
	pay("/buy/paid", byScript...).WantRefusal(403, "token_ended")
	s.wantOrders(2)
	buyer.load(s.Stack, "/buy").Want(200)
	pay("/buy/paid", byForm...).Want(200)
	s.wantOrders(3)

	// With no seat free, guard.js is not told to leave the confirmation.
	steer(t, s.Stack, "pause")
	buyer.send(s.Stack, "GET", "/buy/cart", "", "Accept: application/json", "Referer: http://shop.example/buy/paid").Want(403, "Seawall-Join:")
	// The next sale knows nothing of the last.
	steer(t, s.Stack, "reset", "--yes")
	wantText(t, pay("/buy/paid", byForm...).Body, "You are in line", "was not sent")
}

func TestALibraryIsSentToThePageThatSaysEnded(t *testing.T) {
	t.Parallel()
	s := startCheckout(t, false, "capacity: 1")
	buyer := jar{}
	buyer.join(s.Stack).Want(200)
	steer(t, s.Stack, "pause")
	next := buyer.send(s.Stack, "POST", "/buy/paid/redirect", "", ownPage, "HX-Request: true", "HX-Boosted: true").Want(403).Header.Get("HX-Redirect")
	wantText(t, buyer.load(s.Stack, next).Body, "has already finished")
	wantJoined(t, s.Stack, 1)
}

func TestJoiningAgainWorksFromTheJoinURLItself(t *testing.T) {
	s := startSale(t, "capacity: 1")
	j, here := jar{}, joinURL+"?next=%2Fbuy"
	j.join(s).Want(200)
	s.Do("POST", leaveURL, "", j.header()).Want(204) // as from another device, so the browser keeps its token
	steer(t, s, "pause")
	refresh := []string{pageLoad, "Referer: http://shop.example" + here}
	j.send(s, "GET", here, "", refresh...).Want(403, "Seawall-Reason: token_ended")
	j.send(s, "GET", here+"&do=again", "", refresh...).Want(429, "Seawall-Reason: queued")
	// A form is still not told that nothing was sent.
	j.send(s, "POST", "/buy/paid", "", byForm...).Want(403, "Seawall-Reason: token_ended")
}
