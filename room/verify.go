package room

import (
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
	lru "github.com/hashicorp/golang-lru/v2"

	"seawall/internal/keyring"
)

// The reasons for which Verify refuses a token.
var (
	ErrInvalid = errors.New("the token is not valid for this room")
	ErrExpired = errors.New("the token has expired")
	ErrNoKeys  = errors.New("the signer's keys have not been fetched yet")
)

const (
	memoShards   = 16
	memoPerShard = 4096
)

// A Signer is a party whose tokens a room accepts.
type Signer struct {
	Keys     keyring.Source
	Audience string
	Issuer   string // empty accepts any
}

// A Verifier checks tokens, and remembers the signatures of the 65,536 most
// recently used. It remembers only which key signed which claims. Whether that
// key is still trusted, and the claims still hold, is decided at every use, so
// one Verifier serves all rooms and outlives a reload.
type Verifier struct {
	memo [memoShards]*lru.Cache[[sha256.Size]byte, *signed]
}

// signed is a payload whose signature has been checked.
type signed struct {
	key keyring.Fingerprint
	claims
}

// NewVerifier returns a Verifier that remembers nothing yet.
func NewVerifier() *Verifier {
	v := new(Verifier)
	for i := range v.memo {
		v.memo[i], _ = lru.New[[sha256.Size]byte, *signed](memoPerShard) // fails only for a size below 1
	}
	return v
}

// Verify returns the visitor whom the token admits on the word of any signer.
func (v *Verifier) Verify(now time.Time, token string, signers []Signer) (visitor string, err error) {
	if len(token) > maxTokenBytes {
		return "", ErrInvalid
	}
	sum := sha256.Sum256([]byte(token))
	memo := v.memo[sum[0]%memoShards]
	s, ok := memo.Get(sum)
	if !ok || !slices.ContainsFunc(signers, s.signedBy) {
		if s, err = checkSignature(token, signers); err != nil {
			return "", err
		}
		memo.Add(sum, s)
	}
	if err := s.check(now, signers); err != nil {
		return "", err
	}
	return s.Subject, nil
}

// checkSignature finds the key that signed a token. The token's own header
// only narrows the search: a key is never tried with another's algorithm.
func checkSignature(token string, signers []Signer) (*signed, error) {
	parsed, err := jwt.ParseSigned(token, keyring.Algorithms())
	if err != nil {
		return nil, ErrInvalid
	}
	header := parsed.Headers[0]
	named := false
	for _, signer := range signers {
		keys, _ := signer.Keys.Current()
		for _, key := range keys {
			if header.KeyID != "" && key.ID != "" && header.KeyID != key.ID {
				continue
			}
			named = named || header.KeyID != "" && header.KeyID == key.ID
			s := &signed{key: key.Fingerprint}
			if header.Algorithm == string(key.Algorithm) && parsed.Claims(key.Verifier, &s.claims) == nil {
				return s, nil
			}
		}
	}
	if named {
		return nil, ErrInvalid
	}
	err = ErrInvalid
	for _, signer := range signers {
		signer.Keys.Missed()
		if _, ok := signer.Keys.Current(); !ok {
			err = ErrNoKeys
		}
	}
	return nil, err
}

func (s *signed) signedBy(signer Signer) bool {
	keys, _ := signer.Keys.Current()
	return keys.Has(s.key)
}

func (s *signed) check(now time.Time, signers []Signer) error {
	meant := false
	for _, signer := range signers {
		meant = meant || s.signedBy(signer) && s.Audience.Contains(signer.Audience) &&
			(signer.Issuer == "" || signer.Issuer == s.Issuer)
	}
	switch {
	case !meant, s.Format > tokenFormat, s.Expiry == nil, !validVisitor(s.Subject):
		return ErrInvalid
	case s.NotBefore != nil && now.Add(leeway).Unix() < int64(*s.NotBefore):
		return ErrInvalid
	case now.Add(-leeway).Unix() >= int64(*s.Expiry):
		return ErrExpired
	}
	return nil
}
