package page

import (
	"html"
	"html/template"
)

// An outline is the part of a page that many visitors have in common. Each field takes only a few values.
type outline struct {
	Lang, Dir, State            string
	Title, Hint, Notice, Status string
	Retry                       bool
	LinkText                    string

	// LeaveFrame has Turbo show the built-in page in place of the whole document, and not in a frame.
	LeaveFrame bool
	// script is the one that the page runs.
	script pageScript

	// fair and widgetOrigin are as in a Visit.
	fair         bool
	widgetOrigin string
	codeError    CodeError
	formHidden   bool
}

// A pageScript names the script that a page runs.
type pageScript int

const (
	noScript pageScript = iota
	pollScript
	retryScript
	receiptScript
)

// details are the part of a page that is one visitor's own.
type details struct {
	Room                        string
	Ahead, Wait, Opens, OpensAt string
	Message, Reference          string
	Link, RetryURL, Refresh     string

	// Handoff is for the built-in page alone. It is a refresh directive that
	// works even when a script has put the page into another document.
	Handoff string
	// setup is the JSON that the page's script starts from.
	setup string
	// styleURL and scriptURL are set if the page links to these, and does not hold them.
	styleURL, scriptURL string
	fairScriptURL       string
	// These are set if the page has a form for a code.
	formAction, formNext string
}

// each returns all the fields.
func (d *details) each() [17]*string {
	return [...]*string{
		&d.Room, &d.Ahead, &d.Wait, &d.Opens, &d.OpensAt, &d.Message, &d.Reference, &d.Link, &d.Refresh,
		&d.RetryURL, &d.Handoff, &d.setup, &d.styleURL, &d.scriptURL, &d.formAction, &d.formNext, &d.fairScriptURL,
	}
}

// content is what a page says.
type content struct {
	outline
	details
	wording *wording
}

func newContent(w *wording, state string) *content {
	return &content{wording: w, outline: outline{
		Lang: w.lang, Dir: w.direction(), State: state, Title: w.text[state+"_title"], Hint: w.text[state+"_hint"],
	}}
}

// link gives the page a way out, with the text of this name.
func (c *content) link(text, url string) { c.LinkText, c.Link = c.wording.text[text], url }

// data is what a template may use. The manual lists it, so fields may only be added.
type data struct {
	*content
	Text                map[string]string
	Logo                template.URL
	Script, Style       template.HTML
	Challenge, CodeForm template.HTML
}

func (t *Theme) data(c *content) data {
	d := data{content: c, Text: c.wording.text, Logo: t.logoURL, Script: c.scriptElement(), Style: t.style}
	d.Challenge, d.CodeForm = c.challengeElement(), c.codeFormElement()
	if c.fair {
		d.Style = t.fairStyle
	}
	if c.fairScriptURL != "" {
		// A deferred script runs once the form has been parsed, and before page.js starts.
		d.Script = template.HTML(`<script defer src="`+html.EscapeString(c.fairScriptURL)+`"></script>`) + d.Script
	}
	if c.styleURL != "" {
		d.Style = template.HTML(`<link rel="stylesheet" href="` + html.EscapeString(c.styleURL) + `">`)
	}
	return d
}

// scriptElement returns the page's script, and after it the refresh that takes the script's place if that does not
// run, as under another party's Content-Security-Policy. A script that runs opens the noscript element that ends here.
func (c *content) scriptElement() template.HTML {
	element := `<script data-setup="` + html.EscapeString(c.setup) + `"`
	texts := c.wording.forScript
	if c.fair {
		texts = c.wording.forFairScript
	}
	switch {
	case c.script == noScript:
		return ""
	case c.script == retryScript:
		element += `>` + retryJS
	case c.script == receiptScript:
		element += `>` + receiptJS
	case c.scriptURL != "":
		element += ` data-text='` + texts + `' src="` + html.EscapeString(c.scriptURL) + `">`
	default:
		element += ` data-text='` + texts + `'>` + pageJS
	}
	element += `</script>`
	if c.Refresh != "" {
		element += `<meta http-equiv="refresh" content="` + html.EscapeString(c.Refresh) + `">`
	}
	return template.HTML(element + `</noscript>`)
}
