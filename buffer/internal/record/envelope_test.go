package record

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/buffer/internal/seal"
	"seawall/internal/keyring"
	"seawall/internal/web"
)

func newKeys(names ...string) *seal.Keys {
	var set keyring.Set
	for _, name := range names {
		set = append(set, keyring.Key{Signer: []byte(strings.Repeat(name, 32))})
	}
	return seal.New(set)
}

func TestEnvelopeOpensOnlyWithItsKeyAndItsRequest(t *testing.T) {
	w := &Write{Method: "POST", Host: "shop", Target: "/orders", Receipt: "R", Body: []byte("seat")}
	w.Envelope.Header = web.Header{{Name: "cookie", Value: "session=ada"}}
	open := func(keys *seal.Keys, change func(*kgo.Record)) error {
		r := Encode(w, "orders", "key", newKeys("a"), new(Scratch))
		change(r)
		got, err := Decode(r)
		if err = errors.Join(err, got.Open(keys)); err == nil && !slices.Equal(got.Envelope.Header, w.Envelope.Header) {
			t.Errorf("got %q", got.Envelope.Header)
		}
		return err
	}
	unchanged := func(*kgo.Record) {}
	if err := open(newKeys("b", "a"), unchanged); err != nil {
		t.Errorf("after a rotation: %v", err)
	}
	if err := open(newKeys("b"), unchanged); !errors.Is(err, seal.ErrNoKey) {
		t.Errorf("without the key: %v", err)
	}
	for name, change := range map[string]func(*kgo.Record){
		"body": func(r *kgo.Record) { r.Value = []byte("all seats") },
		"path": func(r *kgo.Record) { r.Headers[3].Value = []byte("/admin") },
	} {
		if err := open(newKeys("a"), change); !errors.Is(err, seal.ErrDamaged) {
			t.Errorf("with another %s: %v", name, err)
		}
	}
}

func TestLettersOfTheFirstRelease(t *testing.T) {
	for failure, want := range map[string]string{"status 302": "in_doubt", "status 403": "failed", "status 307": "failed", "status 500": "in_doubt", "EOF": "in_doubt"} {
		l, ok := ReadLetter(&kgo.Record{Headers: []kgo.RecordHeader{{Key: "seawall-failure", Value: []byte(failure)}, {Key: "seawall-source", Value: []byte("orders/0/7")}}})
		if !ok || l.State != want {
			t.Errorf("%s is %+v", failure, l)
		}
	}
}
