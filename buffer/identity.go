package buffer

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strings"

	"github.com/dunglas/httpsfv"

	"seawall/internal/web"
)

const maxKeyBytes = 255

// ParseKey returns a request's Idempotency-Key, or "" if it has none. The key may
// be a Structured Field string or bare, and either spelling is the same key.
func ParseKey(header web.Header) (key string, ok bool) {
	key, lines := header.Lookup("idempotency-key")
	if lines == 0 {
		return "", true
	}
	if len(key) >= 2 && key[0] == '"' && key[len(key)-1] == '"' {
		key = unquote(key)
	}
	unprintable := func(r rune) bool { return r < ' ' || r > '~' }
	return key, lines == 1 && key != "" && len(key) <= maxKeyBytes && !strings.ContainsFunc(key, unprintable)
}

// unquote returns the key in a field that begins and ends with a quote. A field that is
// no Structured Field string, such as "a"b", has no escapes to undo.
func unquote(field string) string {
	item, err := httpsfv.UnmarshalItem([]string{field})
	if key, isString := item.Value.(string); err == nil && isString && len(item.Params.Names()) == 0 {
		return key
	}
	return field[1 : len(field)-1]
}

// digest returns 32 hexadecimal digits. Stored keys depend on it.
func digest(parts ...string) string {
	text := make([]byte, 0, 256)
	for _, part := range parts {
		text = append(binary.BigEndian.AppendUint32(text, uint32(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// uuid writes a digest as a UUID of version 8 (RFC 9562), since that is what
// origins expect of an idempotency key.
func uuid(d string) string {
	return d[:8] + "-" + d[8:12] + "-8" + d[13:16] + "-8" + d[17:20] + "-" + d[20:]
}
