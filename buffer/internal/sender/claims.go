package sender

import (
	"encoding/base64"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"seawall/internal/web"
)

// jwtPrefix is how JSON begins in base64.
const jwtPrefix = "eyJ"

// Claims are what a bearer JWT says of itself. They are not verified, and nothing is granted on them.
type Claims struct {
	Issuer  string  `json:"iss"`
	Subject string  `json:"sub"`
	Expiry  float64 `json:"exp"`
}

// ClaimsOf returns no claims unless a request has a JWT in Authorization. It decodes only the
// payload, since a JWT library would cost a fifth of the whole write.
func ClaimsOf(header web.Header) (c Claims) {
	_, token, _ := strings.Cut(header.Get("authorization"), " ")
	if !strings.HasPrefix(token, jwtPrefix) {
		return c
	}
	_, rest, _ := strings.Cut(token, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	if payload, err := base64.RawURLEncoding.DecodeString(encoded); err != nil || json.Unmarshal(payload, &c) != nil {
		return Claims{}
	}
	return c
}

// ExpireBefore reports whether the token is no longer valid at a time.
func (c Claims) ExpireBefore(t time.Time) bool { return c.Expiry > 0 && c.Expiry < float64(t.Unix()) }
