package page

import (
	"embed"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/go-playground/locales"
	"github.com/go-playground/locales/ar"
	"github.com/go-playground/locales/de"
	"github.com/go-playground/locales/en"
	"github.com/go-playground/locales/es"
	"github.com/go-playground/locales/fr"
	"github.com/go-playground/locales/id"
	"github.com/go-playground/locales/it"
	"github.com/go-playground/locales/ja"
	"github.com/go-playground/locales/ko"
	"github.com/go-playground/locales/nl"
	"github.com/go-playground/locales/pl"
	"github.com/go-playground/locales/pt_BR"
	"github.com/go-playground/locales/ru"
	"github.com/go-playground/locales/tr"
	"github.com/go-playground/locales/zh_Hans"
	"github.com/go-playground/locales/zh_Hant"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// textFiles has one file for each language, named by its BCP 47 tag.
//
//go:embed text/*.json
var textFiles embed.FS

// english is the language of a visitor who asks for none that we have, unless the room names another.
const english = "en"

// calendars has CLDR's way to write a date, for each language that has a file.
var calendars = map[string]func() locales.Translator{
	"ar": ar.New, "de": de.New, "en": en.New, "es": es.New, "fr": fr.New, "id": id.New, "it": it.New, "ja": ja.New,
	"ko": ko.New, "nl": nl.New, "pl": pl.New, "pt-BR": pt_BR.New, "ru": ru.New, "tr": tr.New, "zh-CN": zh_Hans.New, "zh-TW": zh_Hant.New,
}

// A translation is all that the pages need of one language.
type translation struct {
	Texts map[string]string
	// Units has the words for a number of days, hours or minutes, by CLDR's plural category.
	Units map[string]map[string]string

	lang     string
	tag      language.Tag
	numbers  *message.Printer
	calendar locales.Translator
}

func (t *translation) direction() string {
	if t.lang == "ar" {
		return "rtl"
	}
	return "ltr"
}

var translations = sync.OnceValue(func() map[string]*translation {
	all := map[string]*translation{}
	for lang, calendar := range calendars {
		// Arabic has two sets of digits, and browsers differ in which they choose. These are read everywhere.
		numbers := message.NewPrinter(language.Make(lang + "-u-nu-latn"))
		t := &translation{lang: lang, tag: language.Make(lang), numbers: numbers, calendar: calendar()}
		file, _ := textFiles.ReadFile("text/" + lang + ".json") // without the file, the next line fails
		if err := json.Unmarshal(file, t); err != nil {
			panic(lang + ": " + err.Error()) // the file is part of the program
		}
		all[lang] = t
	}
	return all
})

// Languages returns the tags of the languages that the pages come in, in alphabetical order.
func Languages() []string { return slices.Sorted(maps.Keys(calendars)) }

// TextNames returns the names of the texts that an operator may replace, in alphabetical order.
func TextNames() []string { return slices.Sorted(maps.Keys(translations()[english].Texts)) }
