package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
)

// textOf returns one of a language's texts, from its file.
func textOf(t *testing.T, language, key string) string {
	content, err := os.ReadFile("../../page/text/" + language + ".json")
	rig.Must(t, err)
	var file struct{ Texts map[string]string }
	rig.Must(t, json.Unmarshal(content, &file))
	return strings.Join(strings.Fields(file.Texts[key]), " ")
}

// wantEveryLanguage runs the script of a form's page again for each preference, since
// a browser takes seconds to start with another.
func wantEveryLanguage(t *testing.T, tab *browser.Tab) {
	preferences := map[string]string{
		"zh": "zh-CN", "zh-Hans-HK": "zh-CN", "zh-HK": "zh-TW", "zh-Hant": "zh-TW", "pt": "pt-BR", "pt-PT": "pt-BR",
		"sv,de-AT,en": "de", "en-GB,de": "en", "sv": "en", "constructor": "en",
	}
	for language := range strings.FieldsSeq("en ko ja zh-CN zh-TW de es fr it nl pl pt-BR tr ru id ar") {
		preferences[language] = language
	}
	for preference, language := range preferences {
		got := tab.Eval(fmt.Sprintf(`(() => {
			Object.defineProperty(navigator, "languages", {value: %q.split(","), configurable: true});
			eval(document.scripts[1].text);
			const root = document.documentElement, main = document.querySelector("main");
			root.style.width = "320px";
			const fits = main.offsetWidth <= 320 && main.scrollWidth <= main.clientWidth;
			root.style.width = "";
			return [root.lang, root.dir, fits, document.title, main.innerText].join(" ").replace(/\s+/g, " ");
		})()`, preference))
		want := []string{language, "ltr", "true"}
		if language == "ar" {
			want[1] = "rtl"
		}
		for _, key := range []string{"unavailable_title", "unavailable_title", "unavailable_hint", "refused_notice", "back"} {
			want = append(want, textOf(t, language, key))
		}
		if got != strings.Join(want, " ") {
			t.Errorf("for %s the page has\n%s\nwant\n%s", preference, got, strings.Join(want, " "))
		}
	}
}

// wantNoBarriers fails if axe finds anything on a page that stays, or if the page has asked for more than itself.
func wantNoBarriers(t *testing.T, tab *browser.Tab) {
	axe, err := os.ReadFile(filepath.Join(rig.Tool(t, "node_modules"), "axe-core", "axe.min.js"))
	rig.Must(t, err)
	source, _ := json.Marshal(string(axe))
	if got := tab.Eval(`(async () => {
		const requests = performance.getEntriesByType("resource").map((r) => r.name);
		(0, eval)(` + string(source) + `);
		return [...requests, ...(await axe.run()).violations.map((v) => v.id)];
	})()`); got != "" {
		t.Errorf("the page has %s", got)
	}
}

func TestEnvoysPagesInABrowser(t *testing.T) {
	rig.SidecarOnly(t, deadSidecar)
	browser.Each(t, func(t *testing.T, engine browser.Engine) {
		app := rig.StartHTTPSSite(t, shopPage).URL("app.example")
		s := rig.Start(t, rig.Options{
			HTTPS: true, Config: strings.Replace(closedShop, "https://other.example", app, 1), Handler: shopPage,
			// As a shop may, this one sets a policy at its edge, on the URLs that ask for it.
			EditEnvoy: edit(t, `( +)response_headers_to_add:\n`, `$0$1- header: {key: content-security-policy, `+
				`value: "%CEL(request.path.contains('strict') ? \"default-src 'none'\" : '')%"}`+"\n"),
		})
		shop := s.URL("shop.example")
		form := engine.Open(t, browser.Options{Phone: true, Dark: true, Languages: "ar-EG,en"}).Visit(shop + "/cart?a=1").Shows("got a GET")
		plain := engine.Open(t, browser.Options{NoScripts: true, Languages: "de"})
		scripted, strict := form.NewTab(), form.NewTab()
		s.Sidecar.Kill()

		form.Click("button").Shows(textOf(t, "ar", "refused_notice")).Screenshot("envoy-form")
		wantNoBarriers(t, form)
		wantEveryLanguage(t, form)

		const order = `fetch(%q, {method: "PUT", body: "one", credentials: "include", headers: {"Seawall-Token": "a"}})
			.then(async (r) => [r.status, r.headers.get("Seawall-Reason"), r.headers.get("Retry-After"), (await r.json()).reason])`
		wantText(t, scripted.Visit(app).Eval(fmt.Sprintf(order, shop+"/order")), "503,sidecar_unavailable,2,sidecar_unavailable")

		pages := map[*browser.Tab]string{scripted: shop + "/a?b=1#map", strict: shop + "/strict?b=1#map", plain: shop + "/c?b=1#map"}
		scripted.Visit(pages[scripted]).Shows(textOf(t, "ar", "unavailable_title"), textOf(t, "ar", "retrying_notice")).
			Until(`document.readyState == "complete" && !document.querySelector("meta[http-equiv]")`)
		strict.Visit(pages[strict]).Shows("The site is unavailable", "will try again")
		plain.Visit(pages[plain]).Shows("The site is unavailable", "will try again")
		s.StartSidecar()
		for tab, url := range pages {
			if tab != scripted { // only a script can make Chromium reload a URL with a fragment
				url = strings.TrimSuffix(url, "#map")
			}
			if got := tab.Shows("The shop got a GET").URL(); got != url {
				t.Errorf("%s came back as %s", url, got)
			}
		}

		// The form has waited as long as those, and was not sent again.
		if got := form.Click("a").Shows("The shop got a GET").URL(); got != shop+"/cart?a=1" {
			t.Errorf("the link led to %s", got)
		}
		for _, r := range s.Origin.Requests() {
			if r.Method != http.MethodGet {
				t.Errorf("the shop got a %s", r.Method)
			}
		}

		s.Origin.Handle(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		form.Click("button").Shows(textOf(t, "ar", "in_doubt_title"), textOf(t, "ar", "back")).Screenshot("envoy-in-doubt")
	})
}
