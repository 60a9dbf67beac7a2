package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"seawall/internal/test/rig"
)

const guarded = `
keys_file: keys.json
rooms: {sale: {}, other: {}}
routes:
  - {name: callback, match: {prefix: /checkout/callback}, bypass: true}
  - {name: catalog, match: {prefix: /catalog}, cache: {ttl: 1m}}
  - {name: checkout, match: {host: shop.example, prefix: /checkout}, room: sale}
`

// An outsider is a waiting room that is not ours.
type outsider struct {
	private jose.JSONWebKey
	jwks    string
}

func newOutsider(t *testing.T, algorithm string) outsider {
	var set jose.JSONWebKeySet
	rig.Must(t, json.Unmarshal([]byte(rig.Extproc(t, "keygen", "--alg", algorithm)), &set))
	o := outsider{private: set.Keys[0]}
	if algorithm != "HS256" {
		set.Keys[0] = set.Keys[0].Public()
	}
	jwks, err := json.Marshal(set)
	rig.Must(t, err)
	o.jwks = string(jwks)
	return o
}

func (o outsider) token(t *testing.T, issuer, audience, subject string, ttl time.Duration) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(o.private.Algorithm), Key: o.private}, nil)
	rig.Must(t, err)
	token, err := jwt.Signed(signer).Claims(jwt.Claims{
		Issuer: issuer, Subject: subject, Audience: jwt.Audience{audience}, Expiry: jwt.NewNumericDate(time.Now().Add(ttl)),
	}).Serialize()
	rig.Must(t, err)
	return token
}

func TestTokenAdmits(t *testing.T) {
	s := start(t, guarded, nil)
	token := s.Pass("sale", "방문자 7")

	body := s.Get("/checkout").WantRefusal(403, "token_missing").JSON()
	if body["room"] != "sale" || body["poll_url"] != "/.seawall/rooms/sale/poll" {
		t.Errorf("the refusal does not say where to queue: %v", body)
	}
	s.Get("/checkout", "Seawall-Token: "+s.Pass("other", "v")).WantRefusal(403, "token_invalid")
	s.Get("/checkout", "Seawall-Token: "+token[:len(token)-4]+"AAAA").WantRefusal(403, "token_invalid")
	s.Get("/checkout", "Cookie: seawall_other="+token).WantRefusal(403, "token_missing")
	wantFetches(t, s, 0)

	for _, header := range [][]string{
		{"Seawall-Token: " + token},
		{"Cookie: a=b; seawall_sale=" + token},
		{"Cookie: a=b", "Cookie: seawall_sale=old; seawall_sale=" + token},
	} {
		s.Get("/checkout/pay", header...).WantBody("origin")
		wantForwarded(t, s, "Seawall-Visitor: 방문자 7", "Seawall-Room: sale")
	}
}

func TestOutsideTokens(t *testing.T) {
	t.Parallel()
	for _, algorithm := range []string{"HS256", "RS256", "ES256", "EdDSA"} {
		t.Run(algorithm, func(t *testing.T) {
			partner := newOutsider(t, algorithm)
			s := rig.Start(t, rig.Options{Files: map[string]string{"partner.json": partner.jwks}, Config: `
keys_file: keys.json
rooms:
  sale: {}
  hosted: {cookie: queue_pass, verify: {jwks_file: partner.json, issuer: queue.example, audience: tickets}}
routes: [{room: [sale, hosted]}]`})

			s.Get("/", "Cookie: queue_pass="+partner.token(t, "queue.example", "tickets", "v1", time.Minute)).Want(200)
			wantForwarded(t, s, "Seawall-Visitor: v1", "Seawall-Room: hosted")
			s.Get("/", "Seawall-Token: "+partner.token(t, "queue.example", "tickets", "v1", -time.Minute)).WantRefusal(403, "token_expired")
			for _, token := range []string{
				partner.token(t, "elsewhere", "tickets", "v1", time.Minute),
				partner.token(t, "queue.example", "sale", "v1", time.Minute),
				partner.token(t, "queue.example", "tickets", "v1\r\nSeawall-Room: sale", time.Minute),
			} {
				s.Get("/", "Seawall-Token: "+token).WantRefusal(403, "token_invalid")
			}
		})
	}
}

func TestKeysFromURLRotate(t *testing.T) {
	t.Parallel()
	first, second := newOutsider(t, "ES256"), newOutsider(t, "EdDSA")
	var published atomic.Pointer[string]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if jwks := published.Load(); jwks != nil {
			io.WriteString(w, *jwks)
			return
		}
		w.WriteHeader(http.StatusInternalServerError)
	}))
	defer server.Close()
	s := rig.Start(t, rig.Options{Config: `
rooms: {hosted: {verify: {jwks_url: "` + server.URL + `/jwks?secret=hunter2", issuer: ours}}}
routes: [{room: hosted}]`})
	old, next := "Seawall-Token: "+first.token(t, "ours", "hosted", "v", time.Hour), "Seawall-Token: "+second.token(t, "ours", "hosted", "v", time.Hour)

	s.Get("/", old).WantRefusal(503, "keys_unavailable")
	published.Store(&first.jwks)
	rig.Eventually(t, "the first key is fetched", func() bool { return s.Get("/", old).Status == 200 })
	s.Get("/", "Seawall-Token: "+first.token(t, "another customer", "hosted", "v", time.Hour)).WantRefusal(403, "token_invalid")
	published.Store(&second.jwks)
	rig.Eventually(t, "the second key is fetched", func() bool { return s.Get("/", next).Status == 200 })
	s.Get("/", old).WantRefusal(403, "token_invalid")
	if strings.Contains(s.Sidecar.Output(), "hunter2") {
		t.Error("the URL's query reached the log")
	}
}

func TestRemovedKeyIsForgotten(t *testing.T) {
	s := start(t, guarded, nil)
	token := "Seawall-Token: " + s.Pass("sale", "v")
	s.Get("/checkout", token).Want(200)
	s.Reloading("ok", func() { s.Write("keys.json", rig.Extproc(t, "keygen")) })
	s.Get("/checkout", token).WantRefusal(403, "token_invalid")
	s.Get("/checkout", "Seawall-Token: "+s.Pass("sale", "v")).Want(200)
}

func TestNoSpellingEscapesAGuard(t *testing.T) {
	s := start(t, guarded, nil)
	for _, target := range []string{
		"/checkout/", "/checkout?x=1", "/CHECKOUT", "//checkout", "/./checkout", "/x/../checkout", "/%63heckout", "/%2563heckout",
		"/x/%2e%2e/checkout", "/x%2f..%2fcheckout", `/x\..\checkout`, "/x%5C..%5Ccheckout", "/checkout;a=b", "/x/..;/checkout",
		"/checkout/../x", "/a//../checkout", "/checkout%3Fx", "/checkout%00", "/checkout/\xff\xfe", "/chec%E2%84%AAout",
		"/catalog/../checkout", "/checkout/callback/../pay", "/checkout/callback/%2e%2e/pay", "/checkout/callback/..;/pay",
		"/checkout/callback/..%2fpay", `/checkout/callback/..\pay`, "/checkout/callbacks", "/checkout/CALLBACK",
		"http://shop.example/checkout", "//x/checkout", `/\x/checkout`,
	} {
		// Envoy refuses a few of these itself.
		if r := s.Get(target); r.Status != 403 && r.Status != 400 {
			t.Errorf("%q: got %s", target, r)
		}
	}
	for _, host := range []string{"SHOP.example", "shop.example:8443", "shop.example.", "Shop.Example.:80"} {
		s.Get("/checkout", "Host: "+host).WantRefusal(403, "token_missing")
	}
	for _, host := range []string{"127.0.0.1", "shop.example.evil", "[::1]:80"} {
		s.Get("/checkout", "Host: "+host).WantRefusal(421, "unknown_host")
	}
	wantFetches(t, s, 0)

	for _, target := range []string{"/checkouts", "/x/checkout", "/?next=/checkout", "/a%20b;c//d"} {
		s.Get(target).WantBody("origin")
		if got := s.Origin.Last().RequestURI; got != target {
			t.Errorf("the origin got %q for %q", got, target)
		}
	}
}

func TestClientsCannotNameThemselves(t *testing.T) {
	t.Parallel()
	forged := []string{"Seawall-Visitor: admin", "seawall-visitor: root", "Seawall_Visitor: admin", "Seawall.Visitor: admin", "Seawall-Room: vip"}
	for name, edit := range map[string]func(string) string{
		"as generated": nil,
		"left to the sidecar": func(bootstrap string) string {
			return strings.ReplaceAll(bootstrap, "seawall[-_.]", "unused")
		},
	} {
		t.Run(name, func(t *testing.T) {
			if edit != nil {
				rig.SidecarOnly(t, "the module's bootstrap leaves that to it anyway")
			}
			s := rig.Start(t, rig.Options{Config: guarded, EditEnvoy: edit})
			targets := []string{"/", "/catalog"}
			if edit == nil {
				targets = append(targets, "/checkout/callback")
			}
			for _, target := range targets {
				s.Get(target, forged...).Want(200)
				wantForwarded(t, s, "Seawall-Visitor:", "Seawall_Visitor:", "Seawall.Visitor:", "Seawall-Room:")
			}
			s.Get("/checkout", append(forged, "Seawall-Token: "+s.Pass("sale", "v"), "Connection: Seawall-Visitor")...).Want(200)
			wantForwarded(t, s, "Seawall-Visitor: v", "Seawall_Visitor:", "Seawall-Room: sale")
		})
	}
}

func TestCORS(t *testing.T) {
	s := start(t, guarded+`cors: {origins: ["https://WWW.shop.example/"]}`, nil)
	const origin, preflight = "Origin: https://www.shop.example", "Access-Control-Request-Method: POST"

	r := s.Get("/checkout", origin).Want(403, "Vary: Origin",
		"Access-Control-Allow-Origin: https://www.shop.example", "Access-Control-Allow-Credentials: true")
	if !strings.Contains(r.Header.Get("Access-Control-Expose-Headers"), "Seawall-Reason") {
		t.Errorf("a script cannot read the reason: %s", r)
	}
	s.Get("/checkout", "Origin: https://evil.example").Want(403, "Access-Control-Allow-Origin:")

	s.Do("OPTIONS", "/checkout", "", origin, preflight).WantBody("origin")
	wantForwarded(t, s, "Seawall-Visitor:")
	s.Do("OPTIONS", "/checkout", "", origin).Want(403)
	s.Do("OPTIONS", "/checkout", "a body", origin, preflight).Want(403)
	s.Do("POST", "/checkout", "", origin, preflight).Want(403)

	s.Do("OPTIONS", "/.seawall/rooms/sale/poll", "", origin, preflight).Want(204, "Access-Control-Allow-Origin: https://www.shop.example")
	s.Get("/.seawall/nothing").WantRefusal(404, "not_found")
	wantFetches(t, s, 1)
}

func TestALoginThatCannotBeCheckedIsNotSentRoundAgain(t *testing.T) {
	t.Parallel()
	login := newOutsider(t, "ES256")
	keys := rig.StartOrigin(t, status(http.StatusInternalServerError))
	s := rig.Start(t, sale("capacity: 1, require_login: true", "identity: {jwks_url: 'http://"+keys.Address().Address+
		"', issuer: ours, audience: shop, cookie: id, login_url: 'https://login.example/'}"))
	token := login.token(t, "ours", "shop", "ann", time.Hour)

	s.Do("POST", pollURL, "", "Authorization: Bearer "+token).WantRefusal(503, "keys_unavailable")
	for _, target := range []string{"/buy", "/.seawall/rooms/sale/join?next=/buy"} {
		s.Get(target, pageLoad, "Cookie: id="+token).Want(503, "Seawall-Reason: keys_unavailable")
		s.Get(target, pageLoad).Want(302, "Location: https://login.example/")
	}
	s.AwaitMetric(degraded("keys_stale"), 1)

	keys.Handle(func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, login.jwks) })
	s.AwaitMetric(degraded("keys_stale"), 0)
	arrive(t, s.Client, "Authorization: Bearer "+token).is("admitted")
}

// A refusal names the limit by token only if it has found out whose the token is.
func TestAnAddressOverItsLimitHasNoNewTokenChecked(t *testing.T) {
	t.Parallel()
	issuer := newOutsider(t, "ES256")
	keys := rig.StartOrigin(t, func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, issuer.jwks) })
	s := rig.Start(t, rig.Options{Config: `
rooms: {hosted: {verify: {jwks_url: "http://` + keys.Address().Address + `", issuer: ours}}}
limits: {per-ip: {key: ip, rate: 1/d}, per-token: {key: token, rate: 1/d}}
routes: [{room: hosted, limits: [per-ip, per-token]}]`})
	token := func(visitor string, life time.Duration) string {
		return "Seawall-Token: " + issuer.token(t, "ours", "hosted", visitor, life)
	}
	violated := func(header string) string {
		return fmt.Sprint(s.Get("/", header).WantRefusal(429, "rate_limited").JSON()["violated-policies"])
	}

	known := token("ann", time.Hour)
	s.Get("/", known).Want(200)
	if got := violated(known); got != "[per-ip per-token]" {
		t.Errorf("a token that is known is over %s", got)
	}
	if got := violated(token("ann", 2*time.Hour)); got != "[per-ip]" {
		t.Errorf("a token that was never checked is over %s", got)
	}
	s.From("127.0.0.2").Get("/", token("bob", time.Hour)).Want(200)
}
