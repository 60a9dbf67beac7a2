package e2e

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
)

// These tests do not run in parallel, since a browser takes all the CPU there is.

func shopPage(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html")
	fmt.Fprintf(w, `<link rel=icon href=data:,>The shop got a %s. <form method=post><button>Buy</button></form>`, r.Method)
}

func startShop(t *testing.T, settings string) (s *rig.Stack, url string) {
	opts := sale(settings)
	opts.Handler = shopPage
	s = rig.Start(t, opts)
	return s, s.URL("shop.example") + "/buy?seat=7#map"
}

// example returns the first block in this language on a page of the manual.
func example(t *testing.T, page, language string) string {
	text, err := os.ReadFile("../../../docs/" + page)
	rig.Must(t, err)
	return string(regexp.MustCompile("(?s)```" + regexp.QuoteMeta(language) + "\n(.*?)```").FindSubmatch(text)[1])
}

func TestPageInABrowser(t *testing.T) {
	browser.Both(t, func(t *testing.T, engine browser.Engine) {
		s, url := startShop(t, "capacity: 1, session: 90s")
		first := engine.Open(t, browser.Options{Phone: true}).Visit(url).Shows("The shop got a GET")
		steer(t, s, "pause")
		var before []*app
		for range 12 {
			before = append(before, arrive(t, s.Client).is("waiting"))
		}
		light := first.NewVisitor().Visit(url).Shows("You are in line", "ahead of you 12", "Paused")
		dark := engine.Open(t, browser.Options{Phone: true, Dark: true, Languages: "ko-KR,ko"}).Visit(url).Shows("대기", " 13 ")
		const background = "getComputedStyle(document.body).backgroundColor"
		if light.Eval(background) == dark.Eval(background) || dark.Eval("document.documentElement.scrollWidth") != "390" {
			t.Error("the page is not dark, or is wider than a phone")
		}

		// What changes is written in place, as text.
		light.Eval("window.same = true")
		steer(t, s, "resume")
		light.Shows(" min").Screenshot("waiting-light")
		dark.Shows("분").Screenshot("waiting-dark")
		steer(t, s, "close", "--message", "<b>Sold out</b>")
		light.Shows("The line is closed", "<b>Sold out</b>").Screenshot("closed")
		wantText(t, light.Eval("window.same"), "true")

		steer(t, s, "clear")
		light.Reload().Shows("ahead of you 12")
		steer(t, s, "set", "--capacity", "14")
		for _, a := range before {
			a.becomes("admitted")
		}
		if got := light.Shows("The shop got a GET").Eval("location.href"); got != url {
			t.Errorf("the visitor came in at %s", got)
		}
		dark.Reload().Shows(" 0 ")

		steer(t, s, "reset", "--yes")
		dark.Until(`document.documentElement.dataset.state == "lapsed"`).Click("a").Shows("The shop got a GET")
		fetches := s.Origin.Count()
		steer(t, s, "pause")
		light.Click("button").Shows("You are in line", "was not sent")
		wantFetches(t, s, fetches)
	})
}

func TestTenTabsHoldOnePlace(t *testing.T) {
	browser.Each(t, func(t *testing.T, engine browser.Engine) {
		s, url := startShop(t, "capacity: 1")
		holder := arrive(t, s.Client).is("admitted")
		b := engine.Open(t, browser.Options{}).Visit(s.URL("shop.example") + "/")
		b.Eval(fmt.Sprintf(`(window.tabs = Array.from({length: 10}, () => open(%q))).length`, url))
		all := func(text string) {
			rig.Eventually(t, "every tab shows "+text, func() bool {
				return b.Eval(fmt.Sprintf(`tabs.every((tab) => tab.document.body?.innerText.includes(%q))`, text)) == "true"
			})
		}
		all("You are in line")
		arrive(t, s.Client).waitsBehind(1)
		holder.leave()
		all("The shop got a GET")
		if status := steer(t, s, "status"); status.Admitted != 2 || status.Joined != 3 {
			t.Errorf("the room is %+v", status)
		}
	})
}

func TestPageWithoutScriptsOrCookies(t *testing.T) {
	browser.SideBySide(t, func(t *testing.T, engine browser.Engine) {
		s, url := startShop(t, "capacity: 1, opens_at: "+time.Now().Add(30*time.Minute).Format(time.RFC3339))
		engine.Open(t, browser.Options{Phone: true, NoCookies: true}).Visit(s.URL("www.shop.example") + "/buy").Shows("Please allow cookies").Screenshot("cookies")

		b := engine.Open(t, browser.Options{Phone: true, NoScripts: true})
		b.Visit(url).Shows("The line has not opened yet", "Opens in 30 minutes", " UTC").Screenshot("early")
		steer(t, s, "set", "--opens-at", "now")
		// Chromium has no way to refresh a page by itself and keep its fragment.
		if at := b.Shows("The shop got a GET").URL(); at != url && (engine == browser.Firefox || at+"#map" != url) {
			t.Errorf("the visitor came in at %s", at)
		}
		if status := steer(t, s, "status"); status.Joined != 1 {
			t.Errorf("the room is %+v", status)
		}
	})
}

func TestTemplateInTheDocs(t *testing.T) {
	browser.SideBySide(t, func(t *testing.T, engine browser.Engine) {
		opts := sale("capacity: 1, page: {template: page.html}")
		opts.Files["page.html"] = example(t, "page.md", "html")
		s := rig.Start(t, opts)
		holder, waiter := arrive(t, s.Client).is("admitted"), arrive(t, s.Client).is("waiting")
		b := engine.Open(t, browser.Options{}).Visit(s.URL("shop.example") + "/buy").Shows("People ahead of you: 1")
		holder.leave()
		waiter.becomes("admitted")
		b.Shows("People ahead of you: 0")

		// Nobody is left waiting for a room that is gone.
		s.Reloading("ok", func() { s.Configure("") })
		b.Shows("origin")
	})
}
