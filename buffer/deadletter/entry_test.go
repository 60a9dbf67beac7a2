package deadletter

import (
	"strings"
	"testing"

	"seawall/buffer/internal/record"
)

func TestCredentialsAreHiddenInAnAnswer(t *testing.T) {
	padding := strings.Repeat(".", record.MaxExcerpt)
	for _, c := range []struct{ header, answer, want string }{
		{"cart=7; session=abcdef123456", "7 seats for 'abcdef123456'", "7 seats for '[hidden]'"},
		{"session=abc%2Fdef%3D", "no session abc/def=", "no session [hidden]"},
		{"Basic YWRhOmh1bnRlcjIyMg==", "wrong password hunter222 in YWRhOmh1bnRlcjIyMg==", "wrong password [hidden] in [hidden]"},
		{"Bearer 0123456789abcdef", padding + "0123456789", padding + "[hidden]"},
	} {
		var known secrets
		known.add(c.header)
		if got := known.hideIn(c.answer); got != c.want {
			t.Errorf("with %q: got %q, want %q", c.header, got, c.want)
		}
	}
}
