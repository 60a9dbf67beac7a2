package page

import (
	"bytes"
	"compress/gzip"
	"html"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestEveryLanguageHasEveryText(t *testing.T) {
	if files := must(textFiles.ReadDir("text")); len(files) != len(Languages()) || len(files) != 16 {
		t.Errorf("there are %d files for %v", len(files), Languages())
	}
	en := translations()[english]
	for lang, tr := range translations() {
		if !slices.Equal(slices.Sorted(maps.Keys(tr.Texts)), TextNames()) {
			t.Errorf("%s has other texts than en", lang)
		}
		for name, text := range tr.Texts {
			if text == "" || lang != english && len(text) > 15 && text == en.Texts[name] {
				t.Errorf("%s of %s is %q", name, lang, text)
			}
		}
		for _, u := range []unit{day, hour, minute} {
			if !strings.Contains(tr.Units[u.name]["other"], "{n}") {
				t.Errorf("%s cannot count a %s", lang, u.name)
			}
		}
	}
}

func TestEveryPageIsSmallAndHasOneLanguageAndAWayOut(t *testing.T) {
	title := regexp.MustCompile(`<h1[^>]*>[^<]+</h1>\s*<p[^>]*>[^<]+</p>`)
	link := regexp.MustCompile(`<a href="/[^"]*"( data-seawall(-if)?="\w+")*>[^<]+</a>`)
	for _, lang := range Languages() {
		for _, name := range Previews() {
			p := must(Default().Preview(name, "sale", lang, ""))
			if v := sampleVisits()[name]; v.Fair {
				// Only the preview of such a page holds its script and its style.
				v.AcceptLanguage, v.Folder = lang, "/room/"
				p = must(Default().Visit(v))
			}
			var zipped bytes.Buffer
			w := gzip.NewWriter(&zipped)
			must(w.Write(p.Body))
			w.Close()
			// The page is sent as it is, but a CDN may compress it.
			if zipped.Len() > 6000 || len(p.Body) > 15_000 {
				t.Errorf("%s in %s has %d bytes, and %d compressed", name, lang, len(p.Body), zipped.Len())
			}
			waits := slices.Contains([]State{Early, Waiting, Busy, Challenge, Crowded}, sampleVisits()[name].State)
			if p.Lang != lang || !title.Match(p.Body) || !waits && !link.Match(p.Body) {
				t.Errorf("%s in %s lacks a title, a hint or a link:\n%s", name, lang, p.Body)
			}
			for other, tr := range translations() {
				if other != lang && bytes.Contains(p.Body, []byte(tr.Texts["waiting_hint"])) {
					t.Errorf("%s in %s carries %s", name, lang, other)
				}
			}
		}
	}
}

func TestAReceiptPromisesTheAnswerOnlyIfItGoesOn(t *testing.T) {
	promise := html.EscapeString(translations()[english].Texts["on_its_way_hint"])
	for _, lang := range Languages() {
		if n := len(Default().Receipt(Receipt{Browser: Browser{AcceptLanguage: lang}, State: Untracked, RetryAfter: time.Second}).Body); n > 10_000 {
			t.Errorf("the page in %s has %d bytes with its script", lang, n)
		}
	}
	for r, want := range map[Receipt]bool{{}: false, {Handoff: true}: false, {RetryAfter: time.Second}: true, {RetryAfter: time.Second, Handoff: true}: true} {
		r.State, r.ID, r.URL = OnItsWay, `<b a="`, `/a?"><b a="`
		body := string(Default().Receipt(r).Body)
		if strings.Contains(body, promise) != want || strings.Contains(body, `http-equiv="refresh"`) != want || strings.Contains(body, "<b a") {
			t.Errorf("%+v gives:\n%s", r, body)
		}
	}
}

func TestAcceptLanguage(t *testing.T) {
	german := NewTheme(Options{Language: "de"})
	for accept, want := range map[string]string{
		"": "de", "*": "de", "sv": "de", "not a header": "de", "uk": "de", "be,kk,af": "de",
		"en-GB,en;q=0.9": "en", "sv-SE,sv;q=0.9,fr;q=0.8,en;q=0.7": "fr", "en;q=0.2,ja": "ja", "ja;q=0,it": "it",
		"zh": "zh-CN", "zh-SG": "zh-CN", "zh-HK,zh": "zh-TW", "zh-Hant": "zh-TW", "zh-Hans-HK": "zh-CN", "ZH-tw": "zh-TW",
		"fr,xx;q=0.5,en-US@posix": "fr", "ja-JP-mac,ja": "ja",
		"pt": "pt-BR", "pt-PT,en": "pt-BR", "es-419": "es", "nl-BE": "nl", "ar-EG": "ar", "in": "id", "uk,ru": "ru", "ca,es": "es",
		"ko-KR," + strings.Repeat("en-US;q=0.5,", 100): "ko",
	} {
		if got := german.wordingFor(Browser{AcceptLanguage: accept}).lang; got != want {
			t.Errorf("%.40q gets %s, want %s", accept, got, want)
		}
	}
}

func TestAMessageFollowsTheVisitorsLanguage(t *testing.T) {
	in := map[string]string{"de": "de", "sv": "sv", "zh-Hant": "zh-Hant", "pt-BR": "pt-BR", "es-ES": "es-ES"}
	for accept, want := range map[string]string{
		"": "plain", "de-AT": "de", "en,de": "plain", "sv-FI,en": "sv", "da,de": "de", "zh-TW": "zh-Hant", "zh-CN": "plain", "pt": "pt-BR", "es": "es-ES",
	} {
		if got := Default().Message(accept, "plain", in); got != want {
			t.Errorf("%q gets %s, want %s", accept, got, want)
		}
	}
}

func TestNumbersAndTimes(t *testing.T) {
	in, m := translations(), time.Minute
	opening := time.Date(2027, 1, 10, 10, 0, 0, 0, time.FixedZone("", 9*3600))
	for _, c := range [][2]string{
		{in["en"].countdown(240 * time.Hour), "10 days"},
		{in["en"].countdown(122*m - time.Second), "2 hours 2 minutes"},
		{in["en"].countdown(time.Second), "1 minute"},
		{in["ru"].countdown(21*day.size + 3*time.Hour + 11*m), "21 день 3 часа 11 минут"},
		{in["pl"].countdown(22 * m), "22 minuty"},
		{in["ar"].countdown(2 * time.Hour), "ساعتان"},
		{in["ar"].wait(m, 2*m), "1–2 دقيقة"},
		{in["en"].wait(40*time.Second, 90*time.Second), "1–2 minutes"},
		{in["en"].wait(17*m, 36*m), "15–40 minutes"},
		{in["en"].wait(130*m, 270*m), "2–5 hours"},
		{in["de"].number(1234567), "1.234.567"},
		{in["ar"].number(1840), "1,840"},
		{in["de"].moment(opening), "10. Januar 2027 01:00 UTC"},
		{in["ja"].moment(opening), "2027年1月10日 01:00 UTC"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestTextIsReadableWithAnyColor(t *testing.T) {
	if !strings.Contains(pageCSS, "--card:"+darkCard.String()) || contrast(black, white) < 20.99 || int(contrast(Color{0x77, 0x77, 0x77}, white)*100) != 447 {
		t.Fatal("the contrast is measured wrongly, or against another card than the page's")
	}
	random, colors := rand.New(rand.NewPCG(1, 2)), []Color{black, white, must(ParseColor("#FF0"))}
	for range 2000 {
		colors = append(colors, Color{uint8(random.Uint()), uint8(random.Uint()), uint8(random.Uint())})
	}
	for _, c := range colors {
		if min(contrast(c, c.ink()), contrast(c.readableOn(white, readableContrast), white), contrast(c.readableOn(darkCard, strongContrast), darkCard)) < 4.5 {
			t.Errorf("%s gives %s", c, c.rules())
		}
		if must(ParseColor(c.String())) != c || contrast(c, white) >= 4.5 && c.readableOn(white, readableContrast) != c {
			t.Errorf("%s is changed without need", c)
		}
	}
}

// A stencil must give what the template itself would, whatever the details hold.
func TestAStencilAgreesWithItsTemplate(t *testing.T) {
	const hostile = `</script><b a='"&{{.}}`
	theme := NewTheme(Options{Texts: map[string]map[string]string{"en": {"waiting_title": hostile, "closed_hint": hostile}}})
	for _, text := range []string{"first", hostile} {
		for name, v := range sampleVisits() {
			v.Message, v.Reference, v.URL, v.JoinURL, v.PollURL = text, text, "/a?b&c", "/j?k&l", "/poll"
			c := newContent(theme.wordingFor(v.Browser), string(v.State))
			c.Message, c.Reference = v.Message, v.Reference
			c.showPlace(&v)
			c.addWayOut(&v)
			var want strings.Builder
			must(0, builtIn().Execute(&want, theme.data(c)))
			got := string(theme.renderBuiltIn(c).Body)
			if html.UnescapeString(got) != html.UnescapeString(want.String()) || strings.Contains(got, "<b a") {
				t.Errorf("%s is\n%s\nwant\n%s", name, got, &want)
			}
		}
	}
}

func TestLogos(t *testing.T) {
	const svg = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 9 9">`
	const illustrator = `<?xml version="1.0" encoding="iso-8859-1"?><!DOCTYPE svg [<!ENTITY ns "http://www.w3.org/2000/svg">]>` +
		"<svg xmlns=\"&ns;\"><title>Caf\xe9</title><path opacity='1'/></svg>"
	for file, want := range map[string]string{
		svg + "</svg>": "image/svg+xml", "\xef\xbb\xbf" + svg + "</svg>\r\n": "image/svg+xml", illustrator: "image/svg+xml",
		"\x89PNG\r\n\x1a\n": "image/png", "\xff\xd8\xff\xe0": "image/jpeg",
		svg + "\n<script>alert(1)</script></svg>":      "its line 2 has one",
		svg + `<image onLoad="alert(1)"/></svg>`:       "without a script",
		svg + `<a href=" javascript:alert(1)"/></svg>`: "without a script",
		svg + "<path":                          "well-formed",
		svg + "<text>&nbsp;</text></svg>":      "well-formed",
		svg + `<use xlink:href="#a"/></svg>`:   "xmlns:xlink",
		svg + `<image href="logo.png"/></svg>`: "not embedded",
		"\xff\xfe" + strings.Join(strings.Split(`<?xml version="1.0" encoding="UTF-16"?>`+svg+"</svg>", ""), "\x00") + "\x00": "image/svg+xml",
		"<svg></svg>":              "xmlns",
		"<html><svg></svg></html>": "expected an image",
		"":                         "expected an image",
		"\x89PNG\r\n\x1a\n" + strings.Repeat("a", 1<<19): "at most 512KiB",
	} {
		logo, err := ParseLogo([]byte(file))
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && logo.MediaType != want {
			t.Errorf("%.80q gives %v, want %s", file, err, want)
		}
	}
}

func TestATemplateShowsOnlyStatesThatItCanWord(t *testing.T) {
	for source, ownsEnded := range map[string]bool{"<h1>Ours: {{.Title}}</h1>{{.Hint}}": true, `<title>{{.Title}}</title><h1>Ours: {{if eq .State "expired"}}Not sent{{end}}</h1>`: false} {
		theme := NewTheme(Options{Template: must(ParseTemplate("page", []byte(source)))})
		for name, wantOwn := range map[string]bool{"waiting": true, "outside": true, "ended": ownsEnded} {
			body := string(must(theme.Preview(name, "sale", "en", "")).Body)
			if strings.Contains(body, "Ours") != wantOwn || name != "waiting" && !strings.Contains(body, `<a href="/">Join the line`) {
				t.Errorf("%s gives for %s:\n%s", source, name, body)
			}
		}
	}
}
