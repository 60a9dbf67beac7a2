package e2e

import (
	"net/http"
	"regexp"
	"strings"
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

func TestRedirectsAreNotShownToAnotherSite(t *testing.T) {
	t.Parallel()
	opts := sale("capacity: 1", `cors: {origins: ["https://www.shop.example", "*"]}`)
	opts.Handler = func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "https://login.example/?code=secret", http.StatusFound)
	}
	s := rig.Start(t, opts)
	from := func(origin string, more ...string) []string {
		return append(more, "Seawall-Token: "+s.Pass("sale", "ann"), showRedirects, "Sec-Fetch-Site: cross-site", "Origin: "+origin)
	}

	s.Get("/buy", from("https://www.shop.example", "Cookie: id=ann")...).Want(203)
	s.Get("/buy", from("https://other.example")...).Want(203)
	s.Get("/buy", from("https://other.example", "Cookie: id=ann")...).Want(302)
	wantForwarded(t, s, "Content-Language:")
}

func TestAResetIsToldFromAnEnd(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, sale("capacity: 1", ""))
	older := arrive(t, s.Client).is("admitted").token
	rig.Extproc(t, "room", "reset", "sale", "--yes", "--config", s.File)
	rig.Eventually(t, "the token is refused", func() bool { return s.Get("/buy", "Seawall-Token: "+older).Header.Get("Seawall-Reason") != "" })
	wantText(t, s.Get("/buy", "Seawall-Token: "+older).WantRefusal(403, "token_ended").Body, `"reset":true`)

	buyer := arrive(t, s.Client).becomes("admitted")
	buyer.leave()
	body := s.Get("/buy", "Seawall-Token: "+buyer.token, "Cookie: seawall_sale="+older).WantRefusal(403, "token_ended").Body
	if strings.Contains(body, "reset") {
		t.Errorf("a session that was left is refused with %s", body)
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

func TestClientIsServedAsOneModuleWithItsTypes(t *testing.T) {
	s := start(t, "", nil)
	links := regexp.MustCompile(`(?m)^(import|export) .*`).FindAllString(s.Get("/.seawall/client.js").Want(200).Body, -1)
	if got := strings.Join(links, " "); got != "export { RoomError }; export { Room, outcomeOf }; export {};" {
		t.Errorf("the module's imports and exports are %s", got)
	}
	wantText(t, s.Get("/.seawall/client.d.ts").Want(200).Body, "export declare class Room ")
}
