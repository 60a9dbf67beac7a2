package page

import (
	"cmp"
	"encoding/json"
	"html/template"
	"maps"
	"strings"
	"sync"
)

// Options are a shop's changes to a room's pages. Each may be left out.
type Options struct {
	Template *Template
	Logo     *Asset
	// Folder is where the edge serves the room's assets. Without it, each page holds the logo itself.
	Folder string
	Color  *Color
	// Language is one of Languages, for visitors who ask for none of them.
	Language string
	// Texts replace the built-in ones, by language and then by name.
	Texts map[string]map[string]string
}

// A Theme renders pages in one look.
type Theme struct {
	opts    Options
	logoURL template.URL
	// fairStyle is for the preview of a page that would link to its style.
	style, fairStyle template.HTML
	assets           map[string]*Asset
	// inlinePolicy allows the style sheet and the scripts in a page, and linkedPolicy those that it links to.
	inlinePolicy, linkedPolicy string
	// wordings gives each language's wording, which is made when a visitor first needs it.
	wordings map[string]func() *wording
	// stencils holds the *stencil for each outline that the built-in page has been rendered with.
	stencils sync.Map
}

// A wording is one language, with the shop's own texts in place of the built-in ones.
type wording struct {
	*translation
	text map[string]string
	// forScript has the texts that page.js may need, as JSON for an attribute in single quotes.
	forScript string
	// forFairScript also has those that only a room with a challenge, a cap or lanes needs.
	forFairScript string
}

const basePolicy = "default-src 'none'; base-uri 'none'; img-src 'self' data:; connect-src 'self'; "

// Default returns the theme of a shop that has changed nothing.
var Default = sync.OnceValue(func() *Theme { return NewTheme(Options{}) })

// NewTheme returns the theme that has these options.
func NewTheme(opts Options) *Theme {
	opts.Language = cmp.Or(opts.Language, english)
	css := cmp.Or(opts.Color, &seaColor).rules() + pageCSS
	t := &Theme{opts: opts, style: template.HTML("<style>" + css + "</style>"), wordings: map[string]func() *wording{}}
	allCSS := css + compact(fairStyleSource)
	t.fairStyle = template.HTML("<style>" + allCSS + "</style>")
	const rest = basePolicy + "form-action 'none'; "
	t.inlinePolicy = rest + "style-src " + hashSource(css) + " " + hashSource(allCSS) + "; script-src " + hashSource(pageJS) + " " + hashSource(retryJS) + " " + hashSource(receiptJS)
	t.linkedPolicy = rest + "style-src 'self'; script-src 'self'"
	t.assets = map[string]*Asset{
		logoName:       opts.Logo,
		styleName:      newAsset("text/css; charset=utf-8", []byte(allCSS)),
		scriptName:     newAsset("text/javascript; charset=utf-8", []byte(pageJS)),
		fairScriptName: newAsset("text/javascript; charset=utf-8", fairJS),
	}
	if opts.Logo != nil && opts.Folder != "" {
		t.logoURL = template.URL(t.assetURL(opts.Folder, logoName))
	} else if opts.Logo != nil {
		t.logoURL = template.URL(opts.Logo.dataURL())
	}
	for lang := range calendars {
		t.wordings[lang] = sync.OnceValue(func() *wording { return newWording(translations()[lang], opts.Texts[lang]) })
	}
	return t
}

func newWording(t *translation, own map[string]string) *wording {
	w := &wording{translation: t, text: maps.Clone(t.Texts)}
	maps.Copy(w.text, own)
	w.forScript, w.forFairScript = w.scriptTexts(false), w.scriptTexts(true)
	return w
}

func (w *wording) scriptTexts(fair bool) string {
	needed := maps.Clone(w.text)
	maps.DeleteFunc(needed, func(name, _ string) bool { return !scriptNeeds(name, fair) })
	needed["lang"] = w.lang         // a template may leave it out of its html element
	text, _ := json.Marshal(needed) // text cannot fail
	// The encoder has escaped & and <.
	return strings.ReplaceAll(string(text), "'", "&#39;")
}

func (t *Theme) wordingFor(b Browser) *wording {
	return t.wordings[cmp.Or(negotiate().preference(b.AcceptLanguage).lang, t.opts.Language)]()
}

// Message returns the translation of an operator's message that suits a visitor, or else the message itself.
func (t *Theme) Message(acceptLanguage, message string, translations map[string]string) string {
	if len(translations) == 0 {
		return message
	}
	p := negotiate().preference(acceptLanguage)
	for _, tag := range p.tags {
		if text, ok := translations[tag]; ok {
			return text
		}
	}
	return cmp.Or(translations[cmp.Or(p.lang, t.opts.Language)], message)
}
