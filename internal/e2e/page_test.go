package e2e

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"seawall/internal/rig"
	"seawall/room"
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
	return s, site("shop.example", s.Address) + "/buy?seat=7#map"
}

// example returns the first block in this language on a page of the manual.
func example(t *testing.T, page, language string) string {
	text, err := os.ReadFile("../../docs/" + page)
	rig.Must(t, err)
	return string(regexp.MustCompile("(?s)```" + regexp.QuoteMeta(language) + "\n(.*?)```").FindSubmatch(text)[1])
}

func TestPageInChromium(t *testing.T) {
	s, url := startShop(t, "capacity: 1, session: 90s")
	first := openChromium(t, "").visit(url).shows("The shop got a GET")
	steer(t, s, "pause")
	var before []*app
	for range 12 {
		before = append(before, arrive(t, s.Client).is("waiting"))
	}
	light := first.stranger().prefer("light", "en-US").visit(url).shows("You are in line", "ahead of you 12", "Paused")
	dark := first.stranger().prefer("dark", "ko-KR,ko").visit(url).shows("접속 대기 중입니다", "대기 인원 13")
	const background = "getComputedStyle(document.body).backgroundColor"
	if light.eval(background) == dark.eval(background) || dark.eval("document.documentElement.scrollWidth") != "390" {
		t.Error("the page is not dark, or is wider than a phone")
	}

	// What changes is written in place, as text, and the estimate is read out.
	light.eval("window.same = true")
	steer(t, s, "resume")
	light.shows(" min").screenshot("waiting-light")
	dark.shows("분").screenshot("waiting-dark")
	steer(t, s, "close", "--message", "<b>Sold out</b>")
	light.shows("The line is closed", "<b>Sold out</b>").screenshot("closed")
	wantText(t, light.eval(`[window.same, document.querySelector("[data-seawall=wait]").closest("[aria-live]").ariaLive]`), "true,polite")

	steer(t, s, "clear")
	light.do(chromedp.Reload()).shows("ahead of you 12")
	steer(t, s, "set", "--capacity", "14")
	for _, a := range before {
		a.becomes("admitted")
	}
	if got := light.shows("The shop got a GET").eval("location.href"); got != url {
		t.Errorf("the visitor came in at %s", got)
	}
	dark.do(chromedp.Reload()).shows("대기 인원 0")

	steer(t, s, "reset", "--yes")
	dark.shows("입장 시간이 지났습니다").click("a").shows("The shop got a GET")
	fetches := s.Origin.Count()
	light.click("button").shows("Your request was not processed").screenshot("not-processed")
	wantFetches(t, s, fetches)
}

func TestTenTabsHoldOnePlace(t *testing.T) {
	s, url := startShop(t, "capacity: 1")
	holder := arrive(t, s.Client).is("admitted")
	b := openChromium(t, "").visit(site("shop.example", s.Address) + "/")
	b.eval(fmt.Sprintf(`(window.tabs = Array.from({length: 10}, () => open(%q))).length`, url))
	all := func(text string) {
		rig.Eventually(t, "every tab shows "+text, func() bool {
			return b.eval(fmt.Sprintf(`tabs.every((tab) => tab.document.body?.innerText.includes(%q))`, text)) == "true"
		})
	}
	all("You are in line")
	arrive(t, s.Client).waitsBehind(1)
	holder.leave()
	all("The shop got a GET")
	if status := steer(t, s, "status"); status.Admitted != 2 || status.Joined != 3 {
		t.Errorf("the room is %+v", status)
	}
}

func TestPageWithoutScriptsOrCookies(t *testing.T) {
	s, url := startShop(t, "capacity: 1, opens_at: "+time.Now().Add(30*time.Minute).Format(time.RFC3339))
	openChromium(t, `"profile": {"default_content_setting_values": {"cookies": 2}}`).visit(site("www.shop.example", s.Address) + "/buy").shows("Please allow cookies").screenshot("cookies")

	b := openChromium(t, `"profile": {"default_content_setting_values": {"javascript": 2}}`)
	b.visit(url).shows("The line has not opened yet", "Opens in 30 min").screenshot("early")
	steer(t, s, "set", "--opens-at", "now")
	b.shows("The shop got a GET")
	if status := steer(t, s, "status"); status.Joined != 1 {
		t.Errorf("the room is %+v", status)
	}
}

func TestTemplateInTheDocs(t *testing.T) {
	opts := sale("capacity: 1, page: {template: page.html}")
	opts.Files["page.html"] = example(t, "room.md", "html")
	s := rig.Start(t, opts)
	holder, waiter := arrive(t, s.Client).is("admitted"), arrive(t, s.Client).is("waiting")
	b := openChromium(t, "").visit(site("shop.example", s.Address) + "/buy").shows("People ahead of you: 1")
	holder.leave()
	waiter.becomes("admitted")
	b.shows("People ahead of you: 0")

	// Nobody is left waiting for a room that is gone.
	s.Reloading("ok", func() { s.Configure("") })
	b.shows("origin")
}

// The app is the manual's example, on one host, and its API is on another.
func TestAppQueuesAcrossHosts(t *testing.T) {
	pages := rig.StartOrigin(t, shopPage)
	www := site("www.shop.example", pages.Address().Address)
	s := rig.Start(t, rig.Options{
		Config: strings.NewReplacer("https://www.shop.example", www, "500", "1").Replace(example(t, "room.md", "yaml app")),
		Handler: func(w http.ResponseWriter, _ *http.Request) {
			setHeader(w, "Access-Control-Allow-Origin: "+www, "Access-Control-Allow-Headers: Seawall-Token")
			fmt.Fprint(w, "ordered")
		},
	})
	script := strings.ReplaceAll(example(t, "room.md", "js"), "https://api.shop.example", site("api.shop.example", s.Address))
	pages.Handle(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><body><script type=module>%s document.body.append(await response.text())</script>`, script)
	})

	holder, waiter := arrive(t, s.Client).is("admitted"), arrive(t, s.Client).is("waiting")
	b := openChromium(t, "")
	for range 2 { // reloading keeps the place
		b.visit(www)
		rig.Eventually(t, "the app knows its place", func() bool { return b.eval("document.title") == "1 ahead" })
	}
	holder.leave()
	waiter.becomes("admitted").leave()
	b.shows("ordered")
	awaitRoom(t, s, "the app has left", func(r room.Status) bool { return r.Inside == 0 && r.Joined == 3 && r.Admitted == 3 })
	orders := 0
	for _, r := range s.Origin.Requests() {
		if r.Method == http.MethodPost && r.ContentLength == int64(len("one seat")) && r.Header.Get("Seawall-Visitor") != "" {
			orders++
		}
	}
	if orders != 1 {
		t.Errorf("the origin got %d orders", orders)
	}
}

func TestStatusPageInChromium(t *testing.T) {
	s, _ := startShop(t, "capacity: 2")
	b := openChromium(t, "").do(chromedp.EmulateViewport(1200, 720)).visit("http://"+s.Admin.Address).shows("Room sale: running", "Cache lookups")
	for i := range 4 {
		for range 5 {
			arrive(t, s.Client).poll()
		}
		b.shows(fmt.Sprint("waiting ", 5*i+3))
	}
	steer(t, s, "pause", "--message", "<i>soon</i>")
	b.shows("Room sale: paused", "inside 2", "<i>soon</i>").screenshot("status")
	s.Sidecar.Kill()
	b.shows("The sidecar does not answer")
}
