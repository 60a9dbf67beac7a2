package room

import "encoding/json"

// Translations are an operator's message in other languages, by BCP 47 tag. They never
// change, and two that hold the same texts are equal. The zero value holds none.
type Translations struct {
	encoded string // a JSON object, whose keys are sorted
}

// NewTranslations returns a copy of texts. The caller has checked the tags.
func NewTranslations(texts map[string]string) Translations {
	if len(texts) == 0 {
		return Translations{}
	}
	encoded, _ := json.Marshal(texts) // strings cannot fail
	return Translations{string(encoded)}
}

// Map returns the texts in a new map, or nil if there are none.
func (t Translations) Map() (texts map[string]string) {
	_ = json.Unmarshal([]byte(t.encoded), &texts) // it fails only for the zero value
	return texts
}

// MarshalJSON writes an object with a member for each language.
func (t Translations) MarshalJSON() ([]byte, error) { return json.Marshal(t.Map()) }

// UnmarshalJSON reads what MarshalJSON wrote.
func (t *Translations) UnmarshalJSON(data []byte) error {
	var texts map[string]string
	if err := json.Unmarshal(data, &texts); err != nil {
		return err
	}
	*t = NewTranslations(texts)
	return nil
}

// Message returns the operator's message and its translations, as an Answer has them.
func (l *Line) Message() (string, map[string]string) {
	v := l.view.Load()
	return v.settings.Message, v.translations
}
