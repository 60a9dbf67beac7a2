package sender

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"seawall/internal/web"
)

// leastTokenLife is what a bearer token must have left for its write to wait at all.
const leastTokenLife = time.Minute

func isSignatureHeader(name string) bool {
	return containsAny(name, "signature", "hmac", "verification") && !isPerRequestToken(name) || strings.HasSuffix(name, "-sig") || strings.HasSuffix(name, "-sign")
}

// ExpiresSoon reports whether a request has a signature or a token that the origin may no longer
// accept after a backlog. A signature of the body alone, such as GitHub's, does not expire.
func ExpiresSoon(req *web.Request, now time.Time) bool {
	var signed, dated bool
	for _, f := range req.Header {
		switch name := f.OriginName(); {
		case name == "authorization" && authorizationExpires(f.Value, now), name == "dpop", name == "signature-input":
			return true
		case isSignatureHeader(name):
			signed, dated = true, dated || namesTime(f.Value, now) || strings.HasPrefix(f.Value, jwtPrefix)
		case name == "date", containsAny(name, "timestamp", "nonce"), strings.HasSuffix(name, "-time"), strings.HasSuffix(name, "-date"):
			dated = true
		}
	}
	_, query, _ := strings.Cut(strings.ToLower(req.Target), "?")
	return (signed || containsAny(query, "signature=", "sig=", "hmac=")) && (dated || containsAny(query, "expires=", "timestamp="))
}

func authorizationExpires(value string, now time.Time) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(value), " ")
	if containsAny(scheme, "hmac", "signature", "digest", "hawk", "dpop", "sharedkey") || scheme == "oauth" && strings.Contains(value, "oauth_timestamp") {
		return true
	}
	expiry := unverifiedClaims(value).Expiry
	return expiry != nil && expiry.Time().Sub(now) < leastTokenLife
}

// HasExpired reports whether a request's bearer token says that it is no longer valid.
func HasExpired(header web.Header, now time.Time) bool {
	expiry := unverifiedClaims(header.Get("authorization")).Expiry
	return expiry != nil && expiry.Time().Before(now)
}

// namesTime reports whether a value has a Unix time of today among its parts, as in "t=1767088800,v1=5257a8".
func namesTime(value string, now time.Time) bool {
	parts := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(`=,;:. "`, r) })
	return slices.ContainsFunc(parts, func(part string) bool {
		n, err := strconv.ParseInt(part, 10, 64)
		return err == nil && (now.Sub(time.Unix(n, 0)).Abs() < 24*time.Hour || now.Sub(time.UnixMilli(n)).Abs() < 24*time.Hour)
	})
}

// jwtPrefix is how JSON begins in base64.
const jwtPrefix = "eyJ"

var anyAlgorithm = []jose.SignatureAlgorithm{
	jose.HS256, jose.HS384, jose.HS512, jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// unverifiedClaims returns what the JWT in an Authorization header says, or no claims.
func unverifiedClaims(authorization string) (claims jwt.Claims) {
	_, token, _ := strings.Cut(authorization, " ")
	if !strings.HasPrefix(token, jwtPrefix) {
		return claims
	}
	if parsed, err := jwt.ParseSigned(token, anyAlgorithm); err != nil || parsed.UnsafeClaimsWithoutVerification(&claims) != nil {
		return jwt.Claims{}
	}
	return claims
}

// ClaimedSubject returns whom a request's bearer token says it is for, or "". Anyone can claim to be anyone.
func ClaimedSubject(header web.Header) string {
	claims := unverifiedClaims(header.Get("authorization"))
	if claims.Subject == "" {
		return ""
	}
	return claims.Issuer + "\n" + claims.Subject
}
