package admin

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/language"

	"seawall/room"
)

const (
	maxMessageRunes = 500
	maxTranslations = 16
)

// parseMessage checks a change's message, and returns it with its translations under canonical tags.
func (c Change) parseMessage() (message string, translations room.Translations, err error) {
	if c.Message != nil {
		message = *c.Message
	}
	switch {
	case utf8.RuneCountInString(message) > maxMessageRunes:
		return "", translations, fmt.Errorf("message: expected at most %d characters", maxMessageRunes)
	case len(c.MessageIn) > 0 && strings.TrimSpace(message) == "":
		return "", translations, errors.New("message_in: expected a message too, for visitors who read none of these languages")
	case len(c.MessageIn) > maxTranslations:
		return "", translations, fmt.Errorf("message_in: expected at most %d languages", maxTranslations)
	}
	texts := map[string]string{}
	for _, given := range slices.Sorted(maps.Keys(c.MessageIn)) {
		tag, ok := canonicalTag(given)
		switch text := c.MessageIn[given]; {
		case !ok:
			return "", translations, fmt.Errorf("message_in: expected a language such as de or pt-BR, but found %.40q", given)
		case texts[tag] != "":
			return "", translations, fmt.Errorf("message_in: %s is given twice", tag)
		case strings.TrimSpace(text) == "", utf8.RuneCountInString(text) > maxMessageRunes:
			return "", translations, fmt.Errorf("message_in: expected from 1 to %d characters for %s", maxMessageRunes, tag)
		default:
			texts[tag] = text
		}
	}
	return message, room.NewTranslations(texts), nil
}

// canonicalTag returns the usual spelling of a BCP 47 tag. The tag must name a language, and
// may add a script and a region, which are all that a visitor's languages are matched by.
func canonicalTag(given string) (_ string, ok bool) {
	tag, err := language.Parse(given)
	base, _, _ := tag.Raw()
	return tag.String(), err == nil && base != language.Base{} && len(tag.Variants()) == 0 && len(tag.Extensions()) == 0
}
