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

func isCredentialHeader(name string) bool {
	if isPerRequestToken(name) || strings.Contains(name, "idempotency") || strings.HasPrefix(name, "seawall-") || isSignatureHeader(name) {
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
	// Likely means that it has a cookie that is long enough to be a session.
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

// sessionBytes is the length of the shortest session IDs that frameworks make.
const sessionBytes = 20

// CredentialOf returns a request's credential headers, and those of its cookies that are
// most likely to be its session. The others are left out, since a retry may have new ones.
func CredentialOf(header web.Header) Credential {
	var c Credential
	for cookie := range header.Cookies() {
		switch certainty := cookieCertainty(cookie); {
		case certainty > c.Certainty:
			c = Credential{certainty, web.Header{cookieField(cookie)}}
		case certainty == c.Certainty && certainty != None:
			c.Fields = append(c.Fields, cookieField(cookie))
		}
	}
	for _, f := range header {
		if !isCredentialHeader(f.OriginName()) {
			continue
		}
		if c.Certainty == Weak {
			c.Fields = nil
		}
		c.Certainty, c.Fields = Named, append(c.Fields, f)
	}
	slices.SortStableFunc(c.Fields, func(a, b web.Field) int { return strings.Compare(a.Name, b.Name) })
	return c
}

func cookieField(cookie web.Cookie) web.Field {
	return web.Field{Name: "cookie " + cookie.Name(), Value: cookie.Value()}
}

func cookieCertainty(cookie web.Cookie) Certainty {
	name, value := strings.ToLower(cookie.Name()), cookie.Value()
	switch {
	case value == "", isTracking(name):
		return None
	case value == "true", value == "false", value == "yes", value == "no":
		return Weak
	case !isPerRequestToken(name) && (containsAny(name, "sess", "auth", "token", "jwt", "logged_in_") || strings.HasSuffix(name, "sid")):
		return Named
	case len(value) >= sessionBytes:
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
	return slices.ContainsFunc(trackingPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// Identity returns the parts that name the credential's holder. Their digest is stored unsealed,
// so a password that is short enough to be guessed from it is left out.
func (c Credential) Identity() (parts []string) {
	for _, f := range c.Fields {
		if scheme, text, _ := strings.Cut(f.Value, " "); strings.EqualFold(scheme, "basic") {
			login, _ := base64.StdEncoding.DecodeString(text) // what is no login has no password
			if user, password, ok := strings.Cut(string(login), ":"); ok && user != "" && len(password) < sessionBytes {
				f.Value = "user " + user
			}
		}
		parts = append(parts, f.Name, f.Value)
	}
	return parts
}
