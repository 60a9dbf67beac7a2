package admin

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func parseBody(body string) (map[string]string, error) {
	var change Change
	if err := decode(httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), &change, maxChangeBytes); err != nil {
		return nil, err
	}
	_, translations, err := change.parseMessage()
	return translations.Map(), err
}

func TestTagsAreMadeCanonical(t *testing.T) {
	got, err := parseBody(`{"message": "m", "message_in": {"DE": "a", "pt_br": "b", "zh-hant": "c", "in": "d", "kor": "e"}}`)
	if want := map[string]string{"de": "a", "pt-BR": "b", "zh-Hant": "c", "id": "d", "ko": "e"}; err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestMistakesInAMessageAreRefused(t *testing.T) {
	for body, want := range map[string]string{
		`{"message_in": {"de": "a"}}`:                                                "a message too",
		`{"message": "", "message_in": {"de": "a"}}`:                                 "a message too",
		`{"message": "m", "message_in": {"german": "a"}}`:                            `found "german"`,
		`{"message": "m", "message_in": {"jp": "a"}}`:                                `found "jp"`,
		`{"message": "m", "message_in": {"": "a"}}`:                                  `found ""`,
		`{"message": "m", "message_in": {"und": "a"}}`:                               `found "und"`,
		`{"message": "m", "message_in": {"de-x-shop": "a"}}`:                         `found "de-x-shop"`,
		`{"message": "m", "message_in": {"de": "a", "DE": "b"}}`:                     "de is given twice",
		`{"message": "m", "message_in": {"de": " "}}`:                                "from 1 to 500 characters for de",
		`{"message": "m", "message_in": {"de": "` + strings.Repeat("ü", 501) + `"}}`: "from 1 to 500 characters for de",
	} {
		if _, err := parseBody(body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.70s gives %v, want %q", body, err, want)
		}
	}
}

func TestTheLongestMessagesFit(t *testing.T) {
	longest := json.RawMessage(`"` + strings.Repeat(`\ud83c\udfab`, maxMessageRunes) + `"`)
	texts := map[string]json.RawMessage{}
	for tag := range strings.FieldsSeq("en ko ja zh-CN zh-TW de es fr it nl pl pt-BR tr ru id ar") {
		texts[tag] = longest
	}
	parse := func() (map[string]string, error) {
		body, _ := json.Marshal(map[string]any{"message": longest, "message_in": texts})
		return parseBody(string(body))
	}
	if got, err := parse(); err != nil || len(got) != 16 || got["zh-TW"] != strings.Repeat("🎫", maxMessageRunes) {
		t.Errorf("got %d languages, and %v", len(got), err)
	}
	texts["sv"] = longest
	if _, err := parse(); !strings.Contains(fmt.Sprint(err), "at most 16 languages") {
		t.Errorf("a seventeenth language gives %v", err)
	}
}
