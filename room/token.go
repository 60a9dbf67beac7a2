// Package room decides who may enter. It verifies waiting-room tokens, and runs
// the line that issues them.
package room

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"seawall/internal/keyring"
)

const (
	// tokenFormat is the version of the tokens that we sign. A token without
	// one is read as version 1.
	tokenFormat = 1

	maxTokenBytes   = 8 << 10
	maxVisitorBytes = 256

	// leeway allows for a signer whose clock differs from ours.
	leeway = 30 * time.Second
)

// claims is the payload of a token.
type claims struct {
	jwt.Claims
	Format int `json:"swv,omitempty"`
	// Began is when the session began or the pass was made, in milliseconds.
	// A renewal keeps it.
	Began int64 `json:"swt,omitempty"`
	// Leased says that the token holds a seat in the line of this Epoch.
	Leased bool  `json:"swl,omitempty"`
	Epoch  int64 `json:"swe,omitempty"`
	// Emergency says that the session began while the store was down.
	Emergency bool `json:"swx,omitempty"`
	// Address is what the seat counts for, in a room that bounds the places of an address.
	Address string `json:"swa,omitempty"`
	// Guest says that the pass was given because nobody had to queue.
	Guest bool `json:"swg,omitempty"`
}

// Pass returns a token that admits visitor to the named room for ttl. It
// skips the line, and takes no seat.
func Pass(keys keyring.Set, room, visitor string, ttl time.Duration) (string, error) {
	if !validVisitor(visitor) {
		return "", errVisitor
	}
	return sign(keys, passClaims(room, visitor, time.Now(), ttl))
}

func passClaims(room, visitor string, now time.Time, ttl time.Duration) claims {
	return claims{
		Claims: jwt.Claims{Subject: visitor, Audience: jwt.Audience{room}, Expiry: jwt.NewNumericDate(now.Add(ttl))},
		Format: tokenFormat, Began: now.UnixMilli(),
	}
}

func sign(keys keyring.Set, c claims) (string, error) {
	if len(keys) == 0 {
		return "", errors.New("there is no key to sign with: set keys_file")
	}
	key := keys[0]
	signer, err := jose.NewSigner(
		jose.SigningKey{Algorithm: key.Algorithm, Key: jose.JSONWebKey{Key: key.Signer, KeyID: key.ID}},
		new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return "", fmt.Errorf("sign a token: %w", err)
	}
	return jwt.Signed(signer).Claims(c).Serialize()
}

var errVisitor = fmt.Errorf("a visitor's name is 1 to %d bytes of printable text, with no space at either end", maxVisitorBytes)

// validVisitor reports whether a name reaches the origin unchanged as the
// value of a header.
func validVisitor(name string) bool {
	return name != "" && len(name) <= maxVisitorBytes && utf8.ValidString(name) &&
		name == strings.TrimSpace(name) && !strings.ContainsFunc(name, unicode.IsControl)
}
