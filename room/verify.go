package room

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4/json"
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
	// Own marks Seawall's keys. Session claims are trusted only in tokens that we signed.
	Own bool
}

// An Admission is what a verified token says.
type Admission struct {
	Visitor string
	// Leased says that the token came from the line, and is no pass.
	Leased bool

	expiry           int64 // in seconds
	began, epoch     int64
	emergency, guest bool   // as in claims
	address          string // as in claims
	// digest names a token that someone else issued. It is empty for our own.
	digest string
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
	// digest is that of the payload, which unlike a token has only one spelling. It begins
	// with a newline, which no visitor's name does.
	digest string
}

// NewVerifier returns a Verifier that remembers nothing yet.
func NewVerifier() *Verifier {
	v := new(Verifier)
	for i := range v.memo {
		v.memo[i], _ = lru.New[[sha256.Size]byte, *signed](memoPerShard) // fails only for a size below 1
	}
	return v
}

// Verify returns the visitor whom the token admits, if any of the signers signed it.
func (v *Verifier) Verify(now time.Time, token string, signers []Signer) (a Admission, err error) {
	if len(token) > maxTokenBytes {
		return a, ErrInvalid
	}
	sum := sha256.Sum256([]byte(token))
	memo := v.memo[sum[0]%memoShards]
	s, ok := memo.Get(sum)
	if !ok || !slices.ContainsFunc(signers, s.signedBy) {
		s, err = checkSignature(token, signers)
		if err != nil {
			return a, err
		}
		memo.Add(sum, s)
	}
	return s.admit(now, signers)
}

// ClaimedRoom returns the room that a token says it is for, or "". It checks no signature.
func ClaimedRoom(token string) string {
	if token == "" || len(token) > maxTokenBytes {
		return ""
	}
	var c jwt.Claims
	if parsed, err := jwt.ParseSigned(token, keyring.Algorithms()); err != nil || parsed.UnsafeClaimsWithoutVerification(&c) != nil || len(c.Audience) == 0 {
		return ""
	}
	return c.Audience[0]
}

// IsGuest reports whether the token is a pass that was given because nobody had to queue.
func (a *Admission) IsGuest() bool { return a.guest }

// Remembers reports whether Verify has checked a token's signature lately, and so is cheap for it.
func (v *Verifier) Remembers(token string) bool {
	sum := sha256.Sum256([]byte(token))
	return v.memo[sum[0]%memoShards].Contains(sum)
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
			var payload json.RawMessage
			if header.Algorithm == string(key.Algorithm) && parsed.Claims(key.Verifier, &s.claims, &payload) == nil {
				if !signer.Own || s.Began == 0 {
					sum := sha256.Sum256(payload)
					s.digest = "\n" + hex.EncodeToString(sum[:16])
				}
				return s, nil
			}
		}
	}
	if named {
		return nil, ErrInvalid
	}
	err = ErrInvalid
	for _, signer := range signers {
		signer.Keys.NoteUnknownKey()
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

func (s *signed) admit(now time.Time, signers []Signer) (Admission, error) {
	i := slices.IndexFunc(signers, func(signer Signer) bool {
		return s.signedBy(signer) && s.Audience.Contains(signer.Audience) && (signer.Issuer == "" || signer.Issuer == s.Issuer)
	})
	switch {
	case i < 0, s.Format > tokenFormat, s.Expiry == nil, !validVisitor(s.Subject):
		return Admission{}, ErrInvalid
	case s.NotBefore != nil && now.Add(leeway).Unix() < int64(*s.NotBefore):
		return Admission{}, ErrInvalid
	case now.Add(-leeway).Unix() >= int64(*s.Expiry):
		return Admission{}, ErrExpired
	}

	// The store counts milliseconds in fourteen digits.
	const latest = 1e10
	a := Admission{Visitor: s.Subject, expiry: min(int64(*s.Expiry), latest), digest: s.digest}
	if s.IssuedAt != nil {
		a.began = min(max(int64(*s.IssuedAt), 0), latest) * 1000
	}
	if signers[i].Own && s.Began != 0 {
		a.Leased, a.began, a.epoch, a.emergency, a.guest = s.Leased, s.Began, s.Epoch, s.Emergency, s.Guest
		a.address = s.Address
	}
	return a, nil
}
