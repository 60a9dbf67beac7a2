package keyring

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

// Generate returns the JSON of a set that holds one new private key.
func Generate(algorithm string) ([]byte, error) {
	private, err := newKey(jose.SignatureAlgorithm(algorithm))
	if err != nil {
		return nil, err
	}
	id := strings.ToLower(rand.Text()[:8])
	jwk, err := jose.JSONWebKey{Key: private, KeyID: id, Algorithm: algorithm, Use: "sig"}.MarshalJSON()
	if err != nil {
		return nil, fmt.Errorf("encode the key: %w", err)
	}
	return json.MarshalIndent(document{Format: format, Keys: []json.RawMessage{jwk}}, "", "  ")
}

func newKey(algorithm jose.SignatureAlgorithm) (any, error) {
	switch algorithm {
	case jose.HS256:
		secret := make([]byte, minSecretBytes)
		_, err := rand.Read(secret)
		return secret, err
	case jose.RS256:
		return rsa.GenerateKey(rand.Reader, minRSABits)
	case jose.ES256:
		return ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	case jose.EdDSA:
		_, private, err := ed25519.GenerateKey(rand.Reader)
		return private, err
	default:
		return nil, fmt.Errorf("unknown algorithm %q: expected one of %v", algorithm, Algorithms())
	}
}
