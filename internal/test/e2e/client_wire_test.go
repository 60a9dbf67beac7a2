package e2e

import (
	"net/http"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

const showRedirects = "Content-Language: x-seawall-redirects"

func TestRedirectsAreShownOnlyToAnAppThatAsks(t *testing.T) {
	t.Parallel()
	opts := sale("capacity: 1", "  - {match: {prefix: /seats}, room: sale, cache: {ttl: 1m}}")
	opts.Handler = func(w http.ResponseWriter, r *http.Request) {
		setHeader(w, "Location: "+r.URL.Query().Get("to"), "Cache-Control: public, max-age=60")
		w.WriteHeader(http.StatusMovedPermanently)
	}
	s := rig.Start(t, opts)
	token := "Seawall-Token: " + s.Pass("sale", "ann")
	shown := []string{"Seawall-Redirect: 301", "Cache-Control: no-store"}

	s.Get("/buy?to=https://pay.example/", token, showRedirects).Want(203, append(shown, "Location: https://pay.example/")...)
	wantForwarded(t, s, "Content-Language:")
	s.Get("/buy?to=/next", token).Want(301)

	// The cache keeps the origin's own response, and shows it to each app anew.
	fetches := s.Origin.Count()
	for range 2 {
		s.Get("/seats?to=/next", token, showRedirects).Want(203, shown...)
		s.Get("/seats?to=/next", token).Want(301, "Seawall-Redirect: ")
	}
	wantFetches(t, s, fetches+1)

	// Outside the room's routes, a script learns of no URL on another site.
	for to, want := range map[string]int{"next": 203, "/next": 203, "https://login.example/": 301, "//login.example/": 301, `/\login.example/`: 301} {
		s.Do("POST", "/open?to="+to, "", token, showRedirects).Want(want)
	}
}

func TestASessionAdmitsNoOtherAccount(t *testing.T) {
	t.Parallel()
	login := newOutsider(t, "ES256")
	opts := sale("capacity: 1, require_login: true", "identity: {jwks_file: login.json, audience: shop}")
	opts.Files["login.json"] = login.jwks
	s := rig.Start(t, opts)
	as := func(name string) string {
		return "Authorization: Bearer " + login.token(t, "login.example", "shop", name, time.Hour)
	}
	token := arrive(t, s.Client, as("ann")).is("admitted").token

	for _, carrier := range []string{"Seawall-Token: " + token, "Cookie: seawall_sale=" + token} {
		s.Get("/buy", carrier).Want(200)
		s.Get("/buy", carrier, as("ann")).Want(200)
		s.Get("/buy", carrier, as("bob")).WantRefusal(403, "token_invalid")
	}
	s.Get("/buy", "Seawall-Token: "+s.Pass("sale", "staff"), as("bob")).Want(200)
}

func TestClientTypesAreServed(t *testing.T) {
	s := start(t, "", nil)
	wantText(t, s.Get("/.seawall/client.d.ts").Want(200).Body, "export declare class Room ")
}
