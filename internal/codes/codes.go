// Package codes reads, makes and recognises presale codes. It keeps only their digests.
package codes

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// A Digest stands for a code, however it is typed. It is stored in tickets and in Redis.
// Zero stands for no code.
type Digest uint64

// DigestOf returns the digest of a code.
func DigestOf(code string) Digest { return digestOfPlain(plain(code)) }

func digestOfPlain(code string) Digest {
	sum := sha256.Sum256([]byte("seawall code 1\x00" + code))
	return max(Digest(binary.BigEndian.Uint64(sum[:])), 1)
}

// plain returns a code in upper case, without spaces, dashes and invisible characters. A Japanese
// or Chinese keyboard types wide letters and digits, which count as the usual ones.
func plain(code string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || unicode.IsSpace(r) || r > unicode.MaxASCII && unicode.In(r, unicode.Dash, unicode.Cf) {
			return -1
		}
		return unicode.ToUpper(r)
	}, width.Fold.String(code))
}

// A Set holds the codes of one file, as sorted digests.
type Set []Digest

// Has reports whether a code is in the set.
func (s Set) Has(d Digest) bool {
	_, found := slices.BinarySearch(s, d)
	return found
}

// Shared returns the number of codes that are in both sets.
func (s Set) Shared(other Set) (n int) {
	if len(s) > len(other) {
		s, other = other, s
	}
	for _, d := range s {
		if other.Has(d) {
			n++
		}
	}
	return n
}

// alphabet leaves out the characters that are mistaken for each other, and the vowels, so that no code spells a word.
const alphabet = "23456789BCDFGHJKMNPQRSTVWXZ"

// Random returns a new code such as 7G2K-BQXM-94ZD, which holds 57 random bits.
func Random() string {
	code := make([]byte, 0, len("XXXX-XXXX-XXXX"))
	for len(code) < cap(code) {
		var b [1]byte
		_, _ = rand.Read(b[:]) // it never fails
		if i := int(b[0] % 32); len(code)%5 == 4 {
			code = append(code, '-')
		} else if i < len(alphabet) {
			code = append(code, alphabet[i])
		}
	}
	return string(code)
}
