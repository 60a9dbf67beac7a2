// Package seal encrypts what Kafka and Redis must hold and their readers must not see.
//
// A sealed message is a version byte, four bytes that name the key, and the output of
// AES-256-GCM with a random nonce. The key is derived from one in keys_file.
package seal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"slices"

	"seawall/internal/keyring"
)

// The first byte of a message.
const (
	unsealed = 0 // there were no keys, and the text follows as it is
	sealed   = 1
)

const idBytes = 4

// The ways in which Open fails.
var (
	ErrNoKey   = errors.New("it was sealed with a key that keys_file does not have")
	ErrDamaged = errors.New("it has been changed since it was sealed")
)

// Keys seal with their first key, and open with any. The zero value has none.
type Keys struct{ all []key }

type key struct {
	prefix []byte // how a message of this key begins
	aead   cipher.AEAD
	macKey []byte
}

// New derives Keys from the private keys of a set.
func New(set keyring.Set) *Keys {
	k := new(Keys)
	for _, from := range set {
		secret := from.Derive("seawall buffer encryption")
		if secret == nil {
			continue
		}
		block, _ := aes.NewCipher(secret)              // it has 32 bytes
		aead, _ := cipher.NewGCMWithRandomNonce(block) // the block is AES
		prefix := append([]byte{sealed}, from.Derive("seawall buffer key id")[:idBytes]...)
		k.all = append(k.all, key{prefix, aead, from.Derive("seawall buffer mac")})
	}
	return k
}

// Empty reports whether there is no key, so that Seal hides nothing.
func (k *Keys) Empty() bool { return len(k.all) == 0 }

// Seal appends a message that opens only with the same context.
func (k *Keys) Seal(to, text, context []byte) []byte {
	if k.Empty() {
		return append(append(to, unsealed), text...)
	}
	return k.all[0].aead.Seal(append(to, k.all[0].prefix...), nil, text, context)
}

// Open returns the text of a message.
func (k *Keys) Open(message, context []byte) ([]byte, error) {
	if len(message) > 0 && message[0] == unsealed {
		return message[1:], nil
	}
	i := slices.IndexFunc(k.all, func(k key) bool { return bytes.HasPrefix(message, k.prefix) })
	if i < 0 {
		return nil, ErrNoKey
	}
	text, err := k.all[i].aead.Open(nil, nil, message[1+idBytes:], context)
	if err != nil {
		return nil, ErrDamaged
	}
	return text, nil
}

// MAC returns a value that follows from text, and that only a holder of the keys can
// work out. The keys must not be empty.
func (k *Keys) MAC(text string) []byte {
	mac := hmac.New(sha256.New, k.all[0].macKey)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}
