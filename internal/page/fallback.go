package page

import (
	_ "embed"
	"fmt"
	"html/template"
	"strings"
	"time"
)

var (
	//go:embed fallback.html
	fallbackHTML string
	//go:embed fallback.js
	fallbackJS string
)

// A Fallback is a page that Envoy sends without the sidecar. Envoy has one text for all
// visitors, so the page carries every language, and its script chooses among them.
type Fallback struct {
	Topic Topic
	// RetryAfter is for the answer to a GET, which loads itself again after one to three times
	// this long. Without it the page answers a form: it never reloads, and has a link that leads
	// back. Unless its topic is InDoubt, it also says that the form was not processed.
	RetryAfter time.Duration
}

// HTML returns the page.
func (f Fallback) HTML() (string, error) {
	keys := []string{string(f.Topic) + "_title", string(f.Topic) + "_hint"}
	switch {
	case f.RetryAfter > 0:
		keys = append(keys, "retrying_notice")
	case f.Topic == InDoubt:
		keys = append(keys, "back")
	default:
		keys = append(keys, "refused_notice", "back")
	}
	texts := map[string][]string{}
	for lang, t := range translations() {
		for _, key := range keys {
			texts[lang] = append(texts[lang], t.Texts[key])
		}
	}

	first, seconds := texts[english], int(f.RetryAfter.Seconds())
	fields := map[string]any{
		"Title": first[0], "Hint": first[1], "Notices": first[2:], "Refresh": 2 * seconds, "Style": Default().style,
		"Setup": map[string]any{"texts": texts, "seconds": seconds}, "Script": template.JS(compact(fallbackJS)),
	}
	if last := len(first) - 1; f.RetryAfter == 0 {
		fields["Notices"], fields["Link"] = first[2:last], first[last]
	}
	layout, err := template.New("fallback").Parse(fallbackHTML)
	if err != nil {
		return "", fmt.Errorf("parse Envoy's page: %w", err)
	}
	var html strings.Builder
	if err := layout.Execute(&html, fields); err != nil {
		return "", fmt.Errorf("render Envoy's page: %w", err)
	}
	return html.String(), nil
}
