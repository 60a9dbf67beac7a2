package buffer

import (
	"testing"

	"github.com/dunglas/httpsfv"

	"seawall/internal/web"
)

// A key that is taken fits a Structured Field string, and is the same key when written as one.
func FuzzKey(f *testing.F) {
	for _, field := range []string{"order-1", `"order-1"`, `"a\"b\\"`, `"`, `""`, "a\tb", "é"} {
		f.Add(field)
	}
	f.Fuzz(func(t *testing.T, field string) {
		key, ok := ParseKey(web.Header{{Name: "idempotency-key", Value: field}})
		if !ok {
			return
		}
		quoted, err := httpsfv.Marshal(httpsfv.NewItem(key))
		if again, ok := ParseKey(web.Header{{Name: "idempotency-key", Value: quoted}}); err != nil || !ok || again != key {
			t.Errorf("%q is the key %q, but %s is %q (%v)", field, key, quoted, again, err)
		}
	})
}
