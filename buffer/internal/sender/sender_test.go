package sender

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"seawall/internal/web"
)

func header(lines ...string) (h web.Header) {
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		h.Add(strings.ToLower(name), value)
	}
	return h
}

func bearer(claims string) string {
	encode := base64.RawURLEncoding.EncodeToString
	return "Authorization: Bearer " + encode([]byte(`{"alg":"RS256"}`)) + "." + encode([]byte(claims)) + ".c2ln"
}

func TestExpiringSignatures(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	for want, requests := range map[bool][][]string{
		true: {
			{"Stripe-Signature: t=1799999990,v1=5257a869"}, {"Paddle-Signature: ts=1800000000;h1=eb4d"}, {"WorkOS-Signature: t=1800000000123, v1=ab"},
			{"Webhook-Signature: v1,K5oZ", "Webhook-Timestamp: 1800000000"}, {"X-Slack-Signature: v0=a2", "X-Slack-Request-Timestamp: 1"},
			{"Paypal-Transmission-Sig: abc", "Paypal-Transmission-Time: 2027-01-15T08:00:00Z"}, {"Signature: keyId=a", "Date: Fri, 15 Jan 2027 08:00:00 GMT"},
			{`Signature-Input: sig1=();created=1`}, {"Authorization: AWS4-HMAC-SHA256 Credential=a"}, {"DPoP: eyJ0"}, {"Plaid-Verification: eyJh.b.c"},
			{`Authorization: OAuth oauth_timestamp="1"`}, {"X_Signature: a", "X_Timestamp: 1"},
		},
		false: {
			{}, {"X-Hub-Signature-256: sha256=757107ea0eb2"}, {"X-Shopify-Hmac-Sha256: XWmr", "X-Shopify-Triggered-At: 2027-01-15T08:00:00Z"},
			{"Authorization: Token 9944b09199c6"}, {bearer(`{"exp":1800003600}`)}, {bearer(`{}`)}, {"Authorization: Bearer eyJ-no-token"},
			{"Date: Fri, 15 Jan 2027 08:00:00 GMT"}, {"RequestVerificationToken: a", "X-Request-Time: 1"},
		},
	} {
		for _, lines := range requests {
			if got := HasExpiringSignature(&web.Request{Target: "/hook?a=1", Header: header(lines...)}, now); got != want {
				t.Errorf("%q: got %t", lines, got)
			}
		}
	}
	if !HasExpiringSignature(&web.Request{Target: "/upload?Expires=1800000100&Signature=ab"}, now) {
		t.Error("a signed URL does not expire")
	}
}

func TestSenderKeepsItsIdentityAmongOtherCookies(t *testing.T) {
	identity := func(lines ...string) []string { return CredentialOf(header(lines...)).Identity() }
	long := strings.Repeat("x", 32)
	for _, session := range []string{"Cookie: sessionid=%s", "Cookie: PHPSESSID=%s", "Cookie: connect.sid=%s", "Cookie: shop=" + long + "%s", "Authorization: Token %s", "X-Api-Key: %s"} {
		ada, bo := fmt.Sprintf(session, "ada"), fmt.Sprintf(session, "bo")
		noise := func(n string) string {
			return "Cookie: lang=" + n + "; _ga=" + long + n + "; sbjs_session=" + n + "; is_authenticated=1; tz=America%2FLos_Angeles" + n
		}
		if !slices.Equal(identity(ada, noise("1"), "X-CSRFToken: 1"), identity(noise("2"), ada, "X-CSRFToken: 2")) || slices.Equal(identity(ada, noise("1")), identity(bo, noise("1"))) {
			t.Errorf("%s: ada is %q, and bo %q", session, identity(ada, noise("1")), identity(bo, noise("1")))
		}
	}
	if got := identity("Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("ada:hunter2"))); !slices.Equal(got, []string{"authorization", "user ada"}) {
		t.Errorf("a short password is in %q", got)
	}
}

func TestClaims(t *testing.T) {
	c, now := ClaimsOf(header(bearer(`{"iss":"shop","sub":"ada","exp":1800000030}`))), time.Unix(1_800_000_000, 0)
	if c.Subject != "ada" || c.ExpireBefore(now) || !c.ExpireBefore(now.Add(time.Minute)) || ClaimsOf(header(bearer(`{}`))).ExpireBefore(now) {
		t.Errorf("got %+v", c)
	}
}

func TestStanding(t *testing.T) {
	for i, c := range []struct {
		owner       Owner
		write, read []string
		reader      Reader
		want        Standing
	}{
		{want: Bearer},
		{write: []string{"X-Hub-Signature: a"}, want: Bearer},
		{write: []string{"Authorization: a"}, read: []string{"Authorization: a"}, want: Sender},
		{write: []string{"Authorization: a"}, read: []string{"Authorization: b"}, want: Stranger},
		{write: []string{"Authorization: a"}, want: Stranger},
		{write: []string{"X-Api-Key: shared", "Cookie: session=a"}, read: []string{"X-Api-Key: shared", "Cookie: session=b"}, want: Stranger},
		{write: []string{"Cookie: session=a; lang=en"}, read: []string{"Cookie: lang=de; session=a"}, want: Sender},
		{write: []string{"Cookie: session=a; lang=en"}, read: []string{"Cookie: lang=en"}, want: Stranger},
		{write: []string{"Cookie: cart=7"}, read: []string{"Cookie: cart=7"}, want: Bearer},
		{write: []string{"Cookie: cart=7"}, read: []string{"Cookie: cart=8"}, want: Stranger},
		{owner: Owner{Browser: "A"}, write: []string{"Cookie: lang=en", "Sec-Fetch-Mode: navigate"}, read: []string{"Cookie: lang=en"}, want: Stranger},
		{owner: Owner{Browser: "A"}, write: []string{"Cookie: session=old"}, reader: Reader{Browser: "A"}, want: Sender},
		{owner: Owner{Browser: "A"}, reader: Reader{Browser: "B"}, want: Stranger},
		{owner: Owner{Visitor: "ada"}, want: Stranger},
		{owner: Owner{Account: "ada"}, write: []string{"Authorization: old"}, reader: Reader{Account: "ada"}, want: Sender},
	} {
		c.reader.Header = header(c.read...)
		if got := c.owner.WithCredential(header(c.write...)).Standing(c.reader); got != c.want {
			t.Errorf("case %d: got %d, want %d", i, got, c.want)
		}
	}
}
