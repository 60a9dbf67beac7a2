package record

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/segmentio/asm/base64" // It is ten times as fast as the standard library's, on what is most of a record.
	"golang.org/x/net/http/httpguts"

	"seawall/buffer/internal/seal"
	"seawall/internal/web"
)

// An Envelope is the part of a write that is sealed.
//
// Its text has a line "NAME VALUE" for each field, since neither can hold a line feed.
// The names of the fields that are not headers begin with a colon.
type Envelope struct {
	// Client is the sender's address, Account its verified login, and Browser the value
	// of our cookie in its browser. Each may be empty.
	Client, Account, Browser string
	// Header holds the rest of the request's fields.
	Header web.Header
}

// A Scratch is memory that one Encode after another can use. The zero value is ready.
type Scratch struct{ text, message, header []byte }

func (w *Write) seal(keys *seal.Keys, s *Scratch) []byte {
	e := &w.Envelope
	own := web.Header{{Name: ":client", Value: e.Client}, {Name: ":account", Value: e.Account}, {Name: ":browser", Value: e.Browser}}
	s.text = s.text[:0]
	for _, fields := range []web.Header{own, e.Header} {
		for _, f := range fields {
			s.text = append(append(append(append(s.text, f.Name...), ' '), f.Value...), '\n')
		}
	}
	s.message = keys.Seal(s.message[:0], s.text, w.context())
	size := base64.RawURLEncoding.EncodedLen(len(s.message))
	s.header = slices.Grow(s.header[:0], size)[:size]
	base64.RawURLEncoding.Encode(s.header, s.message)
	return s.header
}

// context ties an envelope to its request, so that someone who can write to the topic
// cannot lend its credentials to another.
func (w *Write) context() []byte {
	body := sha256.Sum256(w.Body)
	return append(body[:], strings.Join([]string{w.Receipt, w.Method, w.Host, w.Target}, " ")...)
}

// Open fills in the Envelope of a decoded write. A record that was stored without one
// has an empty Envelope. If a key is missing, the error is seal.ErrNoKey.
func (w *Write) Open(keys *seal.Keys) error {
	if w.sealed == nil {
		return nil
	}
	text, err := open(keys, w.sealed, w.context())
	if err != nil {
		return fmt.Errorf("the write cannot be opened: %w", err)
	}
	var e Envelope
	for line := range strings.Lines(string(text)) {
		switch name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); {
		case name == ":client":
			e.Client = value
		case name == ":account":
			e.Account = value
		case name == ":browser":
			e.Browser = value
		case strings.HasPrefix(name, ":"): // a later release has added it
		case !httpguts.ValidHeaderFieldName(name), !httpguts.ValidHeaderFieldValue(value):
			return errors.New("a header cannot be sent in HTTP")
		default:
			e.Header.Add(name, value)
		}
	}
	w.Envelope = e
	return nil
}

// open returns the text of a sealed header.
func open(keys *seal.Keys, header, context []byte) ([]byte, error) {
	message, err := base64.RawURLEncoding.DecodeString(string(header))
	if err != nil {
		return nil, seal.ErrDamaged
	}
	return keys.Open(message, context)
}
