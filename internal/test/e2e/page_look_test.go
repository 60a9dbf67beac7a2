package e2e

import (
	"fmt"
	"strings"
	"testing"

	"seawall/internal/page"
	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
)

const logoSVG = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 120 40"><circle cx="20" cy="20" r="18" fill="#c40"/><text x="44" y="27" font-size="20">Tickets</text></svg>`

// Each browser takes one colour scheme, and the states take turns with the languages.
func TestEveryStateIsAccessible(t *testing.T) {
	browser.Each(t, func(t *testing.T, engine browser.Engine) {
		opts := sale(`capacity: 1, page: {logo: logo.svg, color: "#ffd400"}`)
		opts.Files["logo.svg"] = logoSVG
		s := rig.Start(t, opts)
		steer(t, s, "pause", "--message", "Back soon")
		// 320 pixels are also what 400% zoom leaves of a desktop's window.
		tab := engine.Open(t, browser.Options{Dark: engine == browser.Firefox}).Resize(320, 256)
		languages := page.Languages()
		for i, state := range page.Previews() {
			lang := languages[i%len(languages)]
			tab.Visit(fmt.Sprintf("http://%s/rooms/sale/preview?state=%s&lang=%s", s.Admin.Address, state, lang))
			const shape = `[document.documentElement.lang, document.dir, document.documentElement.scrollWidth <= 320, document.images[0].naturalWidth > 0, getComputedStyle(document.body).display]`
			if got, want := tab.Eval(shape), lang+","+map[bool]string{true: "rtl", false: "ltr"}[lang == "ar"]+",true,true,grid"; got != want {
				t.Errorf("%s is %s, want %s", state, got, want)
			}
			if found := tab.AxeFindings(); found != "" {
				t.Errorf("in %s (%s), axe finds:\n%s", state, lang, found)
			}
		}
	})
}

func TestTheShopsOwnLook(t *testing.T) {
	browser.SideBySide(t, func(t *testing.T, engine browser.Engine) {
		s := rig.Start(t, rig.Options{
			HTTPS: true, Handler: shopPage, Files: map[string]string{"logo.svg": logoSVG, "admin.token": adminToken},
			Config: example(t, "page.md", "yaml") + "admin_token_file: admin.token\nroutes: [{room: sale}]\n",
		})
		steer(t, s, "pause", "--message", "Back soon", "--message-in", "de=<b>Gleich</b>")
		tab := engine.Open(t, browser.Options{Phone: true, Languages: "sv"}).Visit(s.URL("shop.example")+"/buy").Shows("Gleich geht es los", "<b>Gleich</b>")
		tab.Until(`document.images[0].naturalWidth > 0 && performance.getEntriesByType("resource").some((r) => r.initiatorType == "fetch")`)
		wantText(t, tab.Text(), "Gleich geht es los", "<b>Gleich</b>")
		wantText(t, tab.Eval(`getComputedStyle(document.querySelector("main")).borderTopColor`), "rgb(10, 107, 92)")
		if found := tab.AxeFindings(); found != "" {
			t.Errorf("axe finds:\n%s", found)
		}

		// The way out works from the keyboard.
		steer(t, s, "reset", "--yes")
		steer(t, s, "resume")
		tab.Until(`document.documentElement.dataset.state == "lapsed"`).Press(browser.TabKey, browser.EnterKey).Shows("The shop got a GET")
	})
}

func TestAShopsTemplateKeepsItsOwnWords(t *testing.T) {
	browser.SideBySide(t, func(t *testing.T, engine browser.Engine) {
		opts := sale("capacity: 1, page: {template: page.html}")
		opts.HTTPS, opts.Files["page.html"] = true, `<!doctype html><head><title>The big sale</title>{{.Script}}</head>
			<h1 data-seawall=title>Nearly there</h1><p>Ahead: <b data-seawall=ahead></b></p>`
		s := rig.Start(t, opts)
		holder, waiter := arrive(t, s.Client).is("admitted"), arrive(t, s.Client).waitsBehind(0)
		tab := engine.Open(t, browser.Options{}).Visit(s.URL("shop.example") + "/buy").Shows("Ahead: 1")
		holder.leave()
		waiter.becomes("admitted")
		const words = `document.title + ": " + document.querySelector("h1").textContent`
		wantText(t, tab.Shows("Ahead: 0").Eval(words), "The big sale: Nearly there")

		steer(t, s, "close")
		tab.Until(words + ` == "The big sale: The line is closed"`)
		steer(t, s, "pause")
		wantText(t, tab.Shows("The line is paused").Eval(words), "The big sale: Nearly there")
		steer(t, s, "reset", "--yes")
		tab.Shows("You are no longer in line", "Join the line again")
	})
}

func TestPreviewsAndTheLogo(t *testing.T) {
	t.Parallel()
	opts := sale("capacity: 1, page: {logo: logo.svg}")
	opts.Files["logo.svg"] = logoSVG
	s := rig.Start(t, opts)
	for target, want := range map[string]string{
		"sale/preview": "200 You are in line", "sale/preview?state=closed&lang=pt": `200 lang="pt-BR"`,
		"sale/preview?state=sold": "400 expected one of admitted, busy", "other/preview": "404 no such room",
	} {
		status, body := s.AdminGet("/rooms/" + target)
		if wantStatus, text, _ := strings.Cut(want, " "); fmt.Sprint(status) != wantStatus || !strings.Contains(body, text) {
			t.Errorf("%s gets %d: %.300s", target, status, body)
		}
	}
	wantJoined(t, s, 0)
	logo := s.Get("/.seawall/rooms/sale/logo?v=old").Want(200, "Content-Type: image/svg+xml", "Cache-Control: no-cache").WantBody(logoSVG)
	wantText(t, logo.Header.Get("Content-Security-Policy"), "sandbox")
}
