// Package page holds what Seawall sends to browsers: the waiting page, and the
// client for single-page apps.
package page

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.js
	pageJS string
	//go:embed text.json
	textJSON []byte

	// Client is the JavaScript module that is served at /.seawall/client.js.
	//
	//go:embed client.js
	Client []byte
)

const (
	maxTemplateBytes = 256 << 10
	// leastRefresh spares a reader without scripts a page that never holds still.
	leastRefresh = 5
)

// A Visit is what a page has to say.
type Visit struct {
	Room, URL, PollURL string
	// State is a state of the line, or else busy, cookies, login or expired.
	State string
	// Sleep is the time until the next poll.
	Sleep             time.Duration
	Ahead             *int64
	WaitLow, WaitHigh time.Duration
	OpensIn           time.Duration
	Paused            bool
	Message           string
	Reference         string
	AcceptLanguage    string
}

// data is what a template may use. The manual lists it, so fields may only be added.
type data struct {
	Lang, Room, State  string
	Title, Hint        string
	Ahead, Wait, Opens string
	Message, Reference string
	Retry              bool
	Refresh            string
	Text               map[string]string
	Script             template.HTML
}

// A Template is a waiting page.
type Template struct {
	html *template.Template
	// Policy is the Content-Security-Policy that fits it, if one is known.
	Policy string
}

// Default returns the built-in page.
var Default = sync.OnceValue(func() *Template {
	sum := sha256.Sum256([]byte(pageJS))
	return &Template{
		html: template.Must(template.New("page").Parse(pageHTML)),
		Policy: "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; script-src 'sha256-" +
			base64.StdEncoding.EncodeToString(sum[:]) + "'",
	}
})

// Parse reads an operator's page, and tries it in every state.
func Parse(name string, text []byte) (*Template, error) {
	if len(text) > maxTemplateBytes || !utf8.Valid(text) {
		return nil, errors.New("expected a template in UTF-8, of at most 256KiB")
	}
	html, err := template.New(name).Option("missingkey=error").Parse(string(text))
	t := &Template{html: html}
	for _, state := range []string{"waiting", "early", "closed", "busy", "cookies", "login", "expired"} {
		if err == nil {
			_, _, err = t.Render(Visit{State: state})
		}
	}
	return t, err
}

var texts = sync.OnceValue(func() (all map[string]map[string]string) {
	if err := json.Unmarshal(textJSON, &all); err != nil {
		panic(err) // the file is part of the program
	}
	return all
})

var languages = language.NewMatcher([]language.Tag{language.English, language.Korean})

// Render returns the page, and the language that it is in.
func (t *Template) Render(v Visit) (page []byte, lang string, err error) {
	// No browser needs more to state its languages, and parsing costs by the byte.
	_, i := language.MatchStrings(languages, v.AcceptLanguage[:min(len(v.AcceptLanguage), 256)])
	lang = []string{"en", "ko"}[i]
	text := texts()[lang]
	d := data{
		Lang: lang, Room: v.Room, State: v.State, Title: text[v.State], Hint: text[v.State+"_hint"],
		Message: v.Message, Reference: v.Reference, Text: text, Retry: v.State == "cookies" || v.State == "login",
	}
	if v.Ahead != nil {
		d.Ahead = message.NewPrinter(language.English).Sprint(*v.Ahead)
	}
	switch {
	case v.State == "early":
		d.Opens = span(text, v.OpensIn, v.OpensIn)
	case v.Paused:
		d.Wait = text["paused"]
	case v.WaitHigh > 0:
		d.Wait = span(text, v.WaitLow, v.WaitHigh)
	}
	if v.Sleep > 0 {
		d.Refresh = Refresh(v.Sleep, v.URL)
	}
	// A page that answers a form must not reload, which would send it again.
	if v.State != "expired" && v.State != "login" {
		setup, _ := json.Marshal(map[string]any{"url": v.PollURL, "seconds": v.Sleep.Seconds(), "text": text}) // text and numbers cannot fail
		d.Script = template.HTML(`<script data-setup='` + attribute.Replace(string(setup)) + `'>` + pageJS + `</script>`)
	}

	var out bytes.Buffer
	if err := t.html.Execute(&out, d); err != nil {
		return nil, "", fmt.Errorf("render the waiting page: %w", err)
	}
	return out.Bytes(), lang, nil
}

// Refresh returns the directive that loads url again. It must name the URL: a
// browser whose own has a fragment would otherwise only scroll to that.
func Refresh(after time.Duration, url string) string {
	return fmt.Sprintf("%d; url=%s", max(after/time.Second, leastRefresh), url)
}

// attribute quotes JSON for single quotes. Its encoder has escaped & and <.
var attribute = strings.NewReplacer("'", "&#39;")

// span words a range of time as span in page.js does.
func span(text map[string]string, low, high time.Duration) string {
	if high <= time.Minute {
		return text["soon"]
	}
	unit, size := text["minutes"], time.Minute
	if low >= 2*time.Hour {
		unit, size = text["hours"], time.Hour
	}
	to, from := int((high+size-1)/size), max(int(low/size), 1)
	n := strconv.Itoa(to)
	if from != to && low != high {
		n = strconv.Itoa(from) + "–" + n
	}
	return strings.Replace(unit, "{n}", n, 1)
}
