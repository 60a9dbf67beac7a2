// Package sender works out who has sent a write, from a request to a shop that has told us
// nothing of its logins.
package sender

import (
	"encoding/base64"
	"slices"
	"strings"

	"seawall/internal/web"
)

// IsSecret reports whether a header may hold a credential or a CSRF token.
func IsSecret(f web.Field) bool {
	name := f.OriginName()
	return name == "cookie" || isCredentialHeader(name) || isPerRequestToken(name)
}

// isOrdinary spares the headers that every browser sends a search of their names.
func isOrdinary(name string) bool {
	switch name {
	case "accept", "accept-encoding", "accept-language", "content-type", "cookie", "origin", "priority", "referer", "user-agent",
		"x-forwarded-for", "x-forwarded-proto", "x-request-id", "x-envoy-external-address", "idempotency-key":
		return true
	}
	return strings.HasPrefix(name, "sec-") || strings.HasPrefix(name, "seawall-")
}

func isCredentialHeader(name string) bool {
	if name == "authorization" {
		return true
	}
	if isOrdinary(name) || isPerRequestToken(name) || strings.Contains(name, "idempotency") || isSignatureHeader(name) {
		return false
	}
	return strings.HasSuffix(name, "key") || containsAny(name, "auth", "token", "secret", "session", "password", "jwt", "credential")
}

// isPerRequestToken reports whether a header or cookie holds a token that proves no identity.
func isPerRequestToken(name string) bool {
	return containsAny(name, "csrf", "xsrf", "captcha", "turnstile", "verificationtoken", "antiforgery")
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// A Certainty says how sure it is that a Credential belongs to one sender.
type Certainty int

// The certainties, from the lowest.
const (
	// None means that the request has no credential.
	None Certainty = iota
	// Weak means that it has only short cookies, such as a language, which many may share.
	Weak
	// Likely means that it has a cookie that looks like a random ID.
	Likely
	// Named means that it has a header or a cookie whose name says that it is a credential.
	Named
)

// A Credential is what a request has to tell its sender from others.
type Credential struct {
	Certainty Certainty
	// Fields are sorted. A cookie is a field whose name is "cookie NAME".
	Fields web.Header
}

// randomBytes is the length of the shortest session IDs that frameworks make.
const randomBytes = 16

// CredentialOf returns a request's credential headers, and those of its cookies that are
// most likely to be its session. The others are left out, since a retry may have new ones.
func CredentialOf(header web.Header) Credential {
	var cookies [Named + 1]web.Header
	for cookie := range header.Cookies() {
		if certainty := cookieCertainty(cookie); certainty != None {
			cookies[certainty] = append(cookies[certainty], cookieField(cookie))
		}
	}
	c := Credential{Fields: cookies[Named]}
	if !slices.ContainsFunc(c.Fields, func(f web.Field) bool { return looksRandom(f.Value) }) {
		c.Fields = append(c.Fields, cookies[Likely]...) // The session may be one of these after all.
	}
	sessions := len(c.Fields)
	for _, f := range header {
		if isCredentialHeader(f.OriginName()) {
			c.Fields = append(c.Fields, f)
		}
	}
	switch {
	case len(cookies[Named]) > 0, len(c.Fields) > sessions:
		c.Certainty = Named
	case sessions > 0:
		c.Certainty = Likely
	case len(cookies[Weak]) > 0:
		c.Certainty, c.Fields = Weak, cookies[Weak]
	}
	slices.SortStableFunc(c.Fields, func(a, b web.Field) int { return strings.Compare(a.Name, b.Name) })
	return c
}

// looksRandom reports whether a value has a long run of the characters of hexadecimal or URL-safe base64.
func looksRandom(value string) bool {
	run := 0
	for _, b := range []byte(value) {
		if run++; b != '-' && b != '_' && (b < '0' || b > '9') && (b|0x20 < 'a' || b|0x20 > 'z') {
			run = 0
		}
		if run >= randomBytes {
			return true
		}
	}
	return false
}

const cookiePrefix = "cookie "

func cookieField(cookie web.Cookie) web.Field {
	return web.Field{Name: cookiePrefix + cookie.Name(), Value: cookie.Value()}
}

func cookieCertainty(cookie web.Cookie) Certainty {
	name, value := strings.ToLower(cookie.Name()), cookie.Value()
	switch {
	case value == "", isTracking(name):
		return None
	case value == "true", value == "false", value == "yes", value == "no", len(value) <= 3 && strings.Trim(value, "0123456789") == "":
		return Weak // It is a flag or a count.
	case (containsAny(name, "sess", "auth", "token", "jwt", "logged_in_") || strings.HasSuffix(name, "sid")) && !isPerRequestToken(name):
		return Named
	case looksRandom(value):
		return Likely
	}
	return Weak
}

// trackingPrefixes begin the names of the cookies of analytics, consent banners, CDNs and load
// balancers. Many of them change with every page.
var trackingPrefixes = []string{
	"_ga", "_gid", "_gcl", "__utm", "_fb", "_hj", "_pk_", "_uet", "_clck", "_clsk", "_dd_", "_tt", "_pin", "ajs_", "amp_", "mp_", "ph_", "sbjs_",
	"ai_session", "intercom-", "__hs", "__stripe_", "optanon", "cookieconsent", "euconsent",
	"__cf", "_cfuvid", "cf_clearance", "awsalb", "arraffinity", "ak_bmsc", "bm_", "_abck", "incap_", "datadome",
}

func isTracking(name string) bool {
	return name != "" && slices.ContainsFunc(trackingPrefixes, func(prefix string) bool { return name[0] == prefix[0] && strings.HasPrefix(name, prefix) })
}

// IsOnlyKeys reports whether the credential has only headers such as X-Api-Key, which all the users of an app may share.
func (c Credential) IsOnlyKeys() bool {
	return !slices.ContainsFunc(c.Fields, func(f web.Field) bool { return f.Name == "authorization" || strings.HasPrefix(f.Name, cookiePrefix) })
}

// Lasting returns the credential without the cookies that are long enough to hold a whole session.
// Rails and Laravel encrypt those anew for each response.
func (c Credential) Lasting() Credential {
	const longestID = 100
	c.Fields = slices.DeleteFunc(slices.Clone(c.Fields), func(f web.Field) bool {
		return strings.HasPrefix(f.Name, cookiePrefix) && len(f.Value) > longestID
	})
	return c
}

// Identity returns the parts that name the credential's holder. Their digest is stored unsealed,
// so a password that is short enough to be guessed from it is left out.
func (c Credential) Identity() (parts []string) {
	for _, f := range c.Fields {
		if scheme, text, _ := strings.Cut(f.Value, " "); strings.EqualFold(scheme, "basic") {
			login, _ := base64.StdEncoding.DecodeString(text) // what is no login has no password
			if user, password, ok := strings.Cut(string(login), ":"); ok && user != "" && len(password) < 20 {
				f.Value = "user " + user
			}
		}
		parts = append(parts, f.Name, f.Value)
	}
	return parts
}
