package wire

import "testing"

func TestAFieldNumberBeyondProtobufsRangeIsMalformed(t *testing.T) {
	for message, want := range map[string]bool{"\xf8\xff\xff\xff\x0f0": false, "\x80\x80\x80\x80\x100": true, "\x98\x93\x93\x9300": true} {
		var r Reader
		if r.Field([]byte(message), 1); r.Malformed != want {
			t.Errorf("%q: malformed is %v, want %v", message, r.Malformed, want)
		}
	}
}
