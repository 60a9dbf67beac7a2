package sender

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"seawall/internal/web"
)

func isSignatureHeader(name string) bool {
	return containsAny(name, "signature", "hmac", "verification") && !isPerRequestToken(name) || strings.HasSuffix(name, "sig") || strings.HasSuffix(name, "-sign")
}

// HasExpiringSignature reports whether a request has a signature that the origin may no longer
// accept after a backlog. A signature of the body alone, such as GitHub's, does not expire.
func HasExpiringSignature(req *web.Request, now time.Time) bool {
	var signed, dated bool
	for _, f := range req.Header {
		switch name := f.Name; {
		case name == "authorization" && isSigningScheme(f.Value), name == "dpop", name == "signature-input":
			return true
		case isOrdinary(name):
		case isSignatureHeader(name):
			signed, dated = true, dated || namesTime(f.Value, now) || strings.HasPrefix(f.Value, jwtPrefix)
		case name == "date", containsAny(name, "timestamp", "nonce"), strings.HasSuffix(name, "-time"), strings.HasSuffix(name, "-date"):
			dated = true
		}
	}
	_, query, _ := strings.Cut(strings.ToLower(req.Target), "?")
	return (signed || containsAny(query, "signature=", "sig=", "hmac=")) && (dated || containsAny(query, "expires=", "timestamp="))
}

func isSigningScheme(authorization string) bool {
	scheme, rest, _ := strings.Cut(authorization, " ")
	scheme = strings.ToLower(scheme)
	return containsAny(scheme, "hmac", "signature", "digest", "hawk", "dpop", "sharedkey") || scheme == "oauth" && strings.Contains(rest, "oauth_timestamp")
}

// namesTime reports whether a value has a Unix time of today among its parts, as in "t=1767088800,v1=5257a8".
func namesTime(value string, now time.Time) bool {
	parts := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(`=,;:. "`, r) })
	return slices.ContainsFunc(parts, func(part string) bool {
		n, err := strconv.ParseInt(part, 10, 64)
		return err == nil && (now.Sub(time.Unix(n, 0)).Abs() < 24*time.Hour || now.Sub(time.UnixMilli(n)).Abs() < 24*time.Hour)
	})
}
