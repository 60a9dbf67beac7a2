// Package page holds what Seawall sends to browsers: the waiting page, the pages
// that explain a refusal, and the scripts that a shop may include.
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
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.js
	pageJS string
	//go:embed retry.js
	retryJS string

	//go:embed client.js
	clientJS []byte
	//go:embed client.d.ts
	clientTypes []byte
	//go:embed guard.js
	guardJS []byte
)

// Script returns the script that is served under this name in /.seawall/, or nil.
func Script(name string) []byte {
	switch name {
	case "client.js":
		return clientJS
	case "client.d.ts":
		return clientTypes
	case "guard.js":
		return guardJS
	}
	return nil
}

const (
	maxTemplateBytes = 256 << 10
	// minDisplayTime is the shortest time before a page reloads itself, so that it can be
	// read.
	minDisplayTime = 5 * time.Second
)

// A Page is an HTML document, with the values for its response headers.
type Page struct {
	Body []byte
	Lang string
	// Policy is the Content-Security-Policy that fits it, if one is known.
	Policy string
}

// TurboStream wraps the page in a Turbo Stream action that shows it, which Turbo obeys
// whatever the status. Given a plain page with a 4xx in answer to a form, Turbo would reload
// the form's page instead, unless both pages name the same tracked assets.
func (p Page) TurboStream() []byte {
	return slices.Concat([]byte(`<turbo-stream action="update" targets="body"><template>`), p.Body, []byte(`</template></turbo-stream>`))
}

// data is what a template may use. The manual lists it, so fields may only be added.
type data struct {
	Lang, Room, State   string
	Title, Hint, Notice string
	Ahead, Wait, Opens  string
	Message, Reference  string
	Retry               bool
	Link, LinkText      string
	Refresh             string
	Text                map[string]string
	Script              template.HTML

	// The rest are for the built-in page alone. Handoff is a refresh directive that
	// works even when a script has put the page into another document. LeaveFrame
	// has Turbo show the page in place of the whole document, and not in a frame.
	Handoff    string
	LeaveFrame bool
}

// A Template is a waiting page.
type Template struct {
	html   *template.Template
	policy string
}

// Default returns the built-in page.
var Default = sync.OnceValue(func() *Template {
	hash := func(script string) string {
		sum := sha256.Sum256([]byte(script))
		return " 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	policy := "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; script-src" + hash(pageJS) + hash(retryJS)
	return &Template{html: template.Must(template.New("page").Parse(pageHTML)), policy: policy}
})

// requiredParts are appended to an operator's template that does not use their field. A
// visitor must be told that a form was not sent, and must have a link to go on with.
var requiredParts = []struct{ field, html string }{
	{".Notice", `{{with .Notice}}<p role="alert">{{.}}</p>{{end}}`},
	{".Link", `{{with .Link}}<p><a href="{{.}}"{{if eq $.State "cookies"}} target="_blank"{{end}}>{{$.LinkText}}</a></p>{{end}}`},
}

// Parse reads an operator's page, and tries it in every state.
func Parse(name string, text []byte) (*Template, error) {
	if len(text) > maxTemplateBytes || !utf8.Valid(text) {
		return nil, errors.New("expected a template in UTF-8, of at most 256KiB")
	}
	source := bytes.NewBuffer(bytes.Clone(text))
	for _, part := range requiredParts {
		if !bytes.Contains(text, []byte(part.field)) {
			source.WriteString(part.html)
		}
	}
	html, err := template.New(name).Option("missingkey=error").Parse(source.String())
	t := &Template{html: html}
	for _, state := range []string{"waiting", "early", "closed", "busy", "cookies", "login", "expired"} {
		if err == nil {
			_, err = t.Render(Visit{State: state})
		}
	}
	return t, err
}

func (t *Template) execute(d *data) (Page, error) {
	var out bytes.Buffer
	if err := t.html.Execute(&out, d); err != nil {
		return Page{}, fmt.Errorf("render a page: %w", err)
	}
	return Page{Body: out.Bytes(), Lang: d.Lang, Policy: t.policy}, nil
}

// refresh returns the refresh directive that loads url after a delay. It names the URL even if
// that is the page's own, since a browser whose current URL has a fragment would otherwise
// only scroll to it.
func refresh(after time.Duration, url string) string {
	return fmt.Sprintf("%d; url=%s", after/time.Second, url)
}

// script returns an element that runs source, which finds setup in its data-setup.
func script(source string, setup map[string]any) template.HTML {
	text, _ := json.Marshal(setup) // text and numbers cannot fail
	// The encoder has escaped & and <.
	return template.HTML(`<script data-setup='` + strings.ReplaceAll(string(text), "'", "&#39;") + `'>` + source + `</script>`)
}
