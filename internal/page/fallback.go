package page

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"io/fs"
	"path"
	"regexp"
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
	// back. Unless its topic is InDoubt, it also says that the form did not reach the shop.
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
	texts, err := fallbackTexts(keys)
	if err != nil {
		return "", err
	}

	english, seconds := texts["en"], int(f.RetryAfter.Seconds())
	fields := map[string]any{
		"English": english, "Paragraphs": english[1:], "Refresh": 2 * seconds,
		"Setup":  map[string]any{"texts": texts, "seconds": seconds},
		"Script": template.JS(compactFallbackScript()), //nolint:gosec // it is our own file
	}
	if last := len(english) - 1; f.RetryAfter == 0 {
		fields["Paragraphs"], fields["Link"] = english[1:last], english[last]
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

// compactFallbackScript leaves out the script's comments and indentation, since Envoy sends
// the page uncompressed, and most often when it has the least to spare.
func compactFallbackScript() string {
	return regexp.MustCompile(`(?s:/\*\*.*?\*/)|(?m:^\s*//.*\n|^\s+)`).ReplaceAllString(fallbackJS, "")
}

// fallbackTexts returns the texts with these keys in each language, by the language's tag.
func fallbackTexts(keys []string) (map[string][]string, error) {
	names, err := fs.Glob(textFiles, "text/*.json")
	if err != nil {
		return nil, err
	}
	texts := map[string][]string{}
	for _, name := range names {
		var file struct{ Texts map[string]string }
		content, err := textFiles.ReadFile(name)
		if err == nil {
			err = json.Unmarshal(content, &file)
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", name, err)
		}
		tag := strings.TrimSuffix(path.Base(name), ".json")
		for _, key := range keys {
			if file.Texts[key] == "" {
				return nil, fmt.Errorf("%s has no text %s", name, key)
			}
			texts[tag] = append(texts[tag], file.Texts[key])
		}
	}
	return texts, nil
}
