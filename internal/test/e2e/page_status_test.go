package e2e

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
)

// overhear makes window.heard the list of what the page's live regions come to say.
const overhear = `(window.heard = [], document.querySelectorAll("[aria-live], [role=status], [role=alert]").forEach((region) =>
	new MutationObserver(() => heard.push(region.innerText.trim())).observe(region, {subtree: true, childList: true, characterData: true})))`

func TestThePageSaysThatItIsReconnecting(t *testing.T) {
	browser.Each(t, func(t *testing.T, engine browser.Engine) {
		s := startCheckout(t, true, "capacity: 1, call_window: 8s")
		arrive(t, s.Client).is("admitted")
		arrive(t, s.Client).waitsBehind(0)
		tab := engine.Open(t, browser.Options{Phone: true}).Visit(s.OverSlowLink(150*time.Millisecond).URL("shop.example") + "/buy")
		const status = `document.querySelector("[role=status]").innerText`
		tab.Shows("ahead of you 1").Eval(overhear)

		if text := tab.SetOffline(true).Shows("Reconnecting", "Your place is safe").Text(); strings.Contains(text, "ahead of you") {
			t.Errorf("an old figure is shown: %s", text)
		}
		tab.Shows("you may miss it").SetOffline(false).Shows("ahead of you 1").Until("!" + status)
		wantText(t, tab.Eval(`heard.join("|")`), "safe.|The connection was lost")

		s.Sidecar.Stop()
		tab.Shows("Reconnecting")
		s.StartSidecar()
		tab.Shows("ahead of you 1").Until("!" + status)
	})
}

func TestThePageCountsDownToTheOpening(t *testing.T) {
	browser.Each(t, func(t *testing.T, engine browser.Engine) {
		opening := time.Date(time.Now().Year()+2, 1, 10, 1, 30, 0, 0, time.UTC)
		s := startCheckout(t, true, "capacity: 1, opens_at: "+opening.Format(time.RFC3339))
		if got := arrive(t, s.Client).is("early").answer["opens_at"]; got != opening.Format(time.RFC3339) {
			t.Errorf("opens_at is %v", got)
		}
		tab := engine.Open(t, browser.Options{Phone: true, Languages: "en-GB,en", TimeZone: "Asia/Tokyo"})
		tab.Visit(s.OverSlowLink(150*time.Millisecond).URL("shop.example")+"/buy#seat").Shows("10 January", "10:30 GMT+9", " days")
		moveOpening := func(to time.Duration) {
			steer(t, s.Stack, "set", "--opens-at", time.Now().Add(to).Format(time.RFC3339))
		}

		moveOpening(2*time.Hour + 2*time.Minute)
		tab.Reload().Shows("Opens in 2 hours, 2 minutes")
		moveOpening(30 * time.Minute)
		tab.Reload().Eval(overhear)
		const countdown = `document.querySelector("[data-seawall=opens]").textContent`
		for range 2 {
			tab.Eval("window.was = " + countdown)
			tab.Until(countdown + " != was").Shows("Opens in 29 minutes")
		}
		steer(t, s.Stack, "pause")
		tab.Shows("may open later than planned")
		if heard := tab.Eval("heard.join('|')"); heard != "The line is paused, so it may open later than planned." {
			t.Errorf("a screen reader hears: %s", heard)
		}

		steer(t, s.Stack, "resume")
		steer(t, s.Stack, "set", "--opens-at", "now", "--capacity", "2")
		wantText(t, tab.Shows("GET /buy").URL(), "/buy#seat")
	})
}

// A gateway or a CDN may put the shop's policy on every response, and that blocks the page's inline script and style.
func TestThePageWaitsUnderAnotherPartysPolicy(t *testing.T) {
	browser.SideBySide(t, func(t *testing.T, engine browser.Engine) {
		s := startCheckout(t, false, "capacity: 1")
		gateway := rig.StartHTTPSSite(t, (&httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(&url.URL{Scheme: "http", Host: s.Client.Address})
				r.SetXForwarded()
				r.Out.Host = r.In.Host
			},
			ModifyResponse: func(r *http.Response) error {
				r.Header.Add("Content-Security-Policy", "default-src 'self'")
				return nil
			},
		}).ServeHTTP)
		holder := arrive(t, s.Client).is("admitted")
		tab := engine.Open(t, browser.Options{Phone: true}).Visit(gateway.URL("shop.example") + "/buy").Shows("You are in line")
		tab.Until(`getComputedStyle(document.body).display == "grid" && !document.querySelector("meta[http-equiv]")`).Eval("window.same = true")
		steer(t, s.Stack, "pause")
		wantText(t, tab.Shows("The line is paused").Eval("window.same"), "true")
		steer(t, s.Stack, "resume")
		holder.leave()
		tab.Shows("GET /buy")
	})
}
