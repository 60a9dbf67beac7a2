package config

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"seawall/internal/page"
)

// maxTextRunes bounds a shop's own text, which every waiting page may carry.
const maxTextRunes = 1000

// Page is what a browser gets while it waits.
type Page struct {
	TemplateFile string                       `yaml:"template"`
	Status       Count                        `yaml:"status"`
	LogoFile     string                       `yaml:"logo"`
	Color        *Color                       `yaml:"color"`
	Language     Language                     `yaml:"language"`
	Texts        map[string]map[string]string `yaml:"texts"`

	Theme *page.Theme // from all of the above
}

// A Color is written as in CSS, in hexadecimal.
type Color page.Color

func (c *Color) parse(text string) error {
	parsed, err := page.ParseColor(text)
	*c = Color(parsed)
	return err
}

// A Language is one that the pages come in.
type Language string

func (l *Language) parse(text string) error {
	lang, ok := page.Language(text)
	if !ok {
		return fmt.Errorf("one of the languages %s", strings.Join(page.Languages(), ", "))
	}
	*l = Language(lang)
	return nil
}

// RoomFolder returns the path under which the edge serves a room's own URLs.
func RoomFolder(room string) string { return OwnPrefix + "/rooms/" + room + "/" }

func (l *loader) checkPage(key, folder string, p *Page) {
	p.Status = cmp.Or(p.Status, http.StatusTooManyRequests)
	l.require(p.Status == 200 || p.Status == 202 || p.Status == 403 || p.Status == 429 || p.Status == 503, key+".status",
		"expected 200, 202, 403, 429 or 503")
	if !l.given(key) {
		p.Theme = page.Default()
		return
	}

	opts := page.Options{
		Folder: folder, Color: (*page.Color)(p.Color), Language: string(p.Language), Texts: l.checkTexts(key+".texts", p.Texts),
	}
	var err error
	if text, ok := l.readNamed(key+".template", p.TemplateFile); ok {
		l.require(len(bytes.TrimSpace(text)) > 0, key+".template", "expected a page, but the file is empty")
		opts.Template, err = page.ParseTemplate(p.TemplateFile, text)
		l.require(err == nil, key+".template", "%v", err)
	}
	l.require(!strings.Contains(p.LogoFile, "://"), key+".logo", "expected a file, which Seawall serves itself, and not a URL")
	if image, ok := l.readNamed(key+".logo", p.LogoFile); ok {
		opts.Logo, err = page.ParseLogo(image)
		l.require(err == nil, key+".logo", "%s: %v", p.LogoFile, err)
	}
	p.Theme = page.NewTheme(opts)
}

// checkTexts returns a shop's texts under the pages' own tag for each language.
func (l *loader) checkTexts(key string, written map[string]map[string]string) map[string]map[string]string {
	texts := map[string]map[string]string{}
	for _, tag := range slices.Sorted(maps.Keys(written)) {
		var lang Language
		if err := lang.parse(tag); err != nil {
			l.require(false, join(key, tag), "expected %v", err)
			continue
		}
		l.require(texts[string(lang)] == nil, join(key, tag), "expected each language once, but another key also stands for %s", lang)
		texts[string(lang)] = written[tag]
		names := page.TextNames()
		for _, name := range slices.Sorted(maps.Keys(written[tag])) {
			at := join(join(key, tag), name)
			l.require(slices.Contains(names, name), at, "unknown text; expected one of %s", strings.Join(names, ", "))
			l.require(utf8.RuneCountInString(written[tag][name]) <= maxTextRunes, at, "expected at most %d characters", maxTextRunes)
		}
	}
	return texts
}
