package page

import (
	"html"
	"html/template"
	"time"
)

// timeToType is the least time between two refreshes of a page that has a form and runs no script. A refresh empties the form.
const timeToType = 45 * time.Second

// A CodeError says why a presale code was refused. It is the name of a text.
type CodeError string

// The errors.
const (
	CodeInvalid  CodeError = "code_invalid"
	TooManyCodes CodeError = "too_many_codes"
)

// A CodeForm lets a visitor type a presale code.
type CodeForm struct {
	// Action is the room's join URL, and Next is the page that the visitor wants.
	Action, Next string
	Error        CodeError
	// Hidden is for a closed room. The script shows the form if the room opens again.
	Hidden bool
}

// addFairParts gives the page what a room with a challenge, a cap or lanes needs. Such a page links to its
// scripts and its style, so that it stays small, and the pages of other rooms carry none of this.
func (t *Theme) addFairParts(c *content, v *Visit) {
	c.fair, c.widgetOrigin = true, v.WidgetOrigin
	if form := v.CodeForm; form != nil {
		c.formAction, c.formNext, c.codeError, c.formHidden = form.Action, form.Next, form.Error, form.Hidden
	}
	if v.Folder != "" {
		c.fairScriptURL = t.assetURL(v.Folder, fairScriptName)
	}
}

// fairPolicy is the Content-Security-Policy of such a page.
func fairPolicy(widgetOrigin string) string {
	policy := basePolicy + "form-action 'self'; style-src 'self'; script-src 'self'"
	if widgetOrigin != "" {
		policy += " " + widgetOrigin + "; frame-src " + widgetOrigin
	}
	return policy
}

// challengeElement returns the place where a challenge shows itself.
func (c *content) challengeElement() template.HTML {
	if !c.fair {
		return ""
	}
	element := `<div id="seawall-challenge"></div>`
	if c.State == string(Challenge) {
		element += `<noscript><p role="alert">` + html.EscapeString(c.wording.text["needs_scripts"]) + `</p></noscript>`
	}
	return template.HTML(element)
}

// codeFormElement returns the form for a code. It works without fair.js, which only keeps the code out of the URL.
func (c *content) codeFormElement() template.HTML {
	if c.formAction == "" {
		return ""
	}
	text := func(name string) string { return html.EscapeString(c.wording.text[name]) }
	element := `<form`
	if c.formHidden {
		element += ` hidden`
	}
	element += ` id="seawall-code-form" action="` + html.EscapeString(c.formAction) + `">` +
		`<label for="seawall-code">` + text("code_label") + `</label>` +
		`<input id="seawall-code" name="code" required maxlength="200" dir="ltr" autocomplete="off" autocapitalize="characters" spellcheck="false">` +
		`<input type="hidden" name="next" value="` + html.EscapeString(c.formNext) + `">` +
		`<button>` + text("use_code") + `</button>` +
		`<p role="alert" data-code_invalid="` + text(string(CodeInvalid)) + `" data-too_many_codes="` + text(string(TooManyCodes)) +
		`" data-failed="` + text("code_failed") + `">` + text(string(c.codeError)) + `</p></form>`
	return template.HTML(element)
}
