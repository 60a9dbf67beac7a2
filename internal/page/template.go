package page

import (
	"bytes"
	"errors"
	"fmt"
	"html/template"
	"slices"
	"strings"
	"unicode/utf8"
)

const maxTemplateBytes = 256 << 10

// A Template is a shop's own waiting page.
type Template struct {
	html *template.Template
	// showsHint says that the template uses .Hint, and so can word a state that it does not know.
	showsHint bool
	// runsScript says that it uses .Script, without which no challenge is solved.
	runsScript bool
}

// requiredParts are appended to a template whose source does not contain their field. A visitor must be
// told that a form was not sent or that the line is out of reach, and must have a way to go on.
var requiredParts = []struct{ field, html string }{
	{".Hint", `{{if eq .State "expired"}}<p>{{.Hint}}</p>{{end}}`},
	{".Notice", `{{with .Notice}}<p role="alert" data-seawall-if="notice">{{.}}</p>{{end}}`},
	{`data-seawall="status"`, `<div role="status"><p data-seawall="status" data-seawall-if="status"{{if not .Status}} hidden{{end}}>{{.Status}}</p></div>`},
	{".Challenge", `{{.Challenge}}`},
	{".CodeForm", `{{.CodeForm}}`},
	{".Link", `{{with .Link}}<p><a href="{{.}}"{{if eq $.State "cookies"}} target="_blank"{{end}}>{{$.LinkText}}</a></p>{{end}}`},
	{".Retry", `{{if .Retry}}<a href="{{.RetryURL}}">{{.Text.retry}}</a>{{end}}`},
	{`data-seawall-if="retry"`, `{{if not .Retry}}<a href="" data-seawall="retry" data-seawall-if="retry" hidden></a>{{end}}`},
}

// ParseTemplate reads a shop's page, and tries it in every state.
func ParseTemplate(name string, text []byte) (*Template, error) {
	if len(text) > maxTemplateBytes || !utf8.Valid(text) {
		return nil, errors.New("expected a template in UTF-8, of at most 256KiB")
	}
	source := string(text)
	// An attribute's value may stand in either kind of quotes, or in none.
	unquoted := strings.NewReplacer(`"`, "", `'`, "").Replace
	written := unquoted(source)
	for _, part := range requiredParts {
		if !strings.Contains(written, unquoted(part.field)) {
			source += part.html
		}
	}
	html, err := template.New(name).Option("missingkey=error").Parse(source)
	if err != nil {
		return nil, err
	}
	t := &Template{html: html, showsHint: strings.Contains(written, ".Hint"), runsScript: strings.Contains(written, ".Script")}
	theme := NewTheme(Options{Template: t})
	for _, sample := range sampleVisits() {
		if _, err := theme.Visit(sample); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// shows reports whether the template can be trusted to tell the truth in a state.
func (t *Template) shows(s State) bool {
	if t == nil || s == Challenge && !t.runsScript {
		return false
	}
	return (t.showsHint || !slices.Contains([]State{Admitted, Ended, Lapsed, SoldOut, Challenge, Crowded, Code}, s))
}

func (t *Template) execute(d data) (Page, error) {
	if d.State == string(Outside) {
		d.State = string(Expired) // to a template, both are a form that was not processed
	}
	var out bytes.Buffer
	if err := t.html.Execute(&out, d); err != nil {
		return Page{}, fmt.Errorf("render a page: %w", err)
	}
	return Page{Body: out.Bytes(), Lang: d.Lang}, nil
}
