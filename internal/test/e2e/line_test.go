package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

func TestAppsQueueAndEnterInTurn(t *testing.T) {
	s := startSale(t, "capacity: 1")
	if body := s.Get("/buy").WantRefusal(403, "token_missing").JSON(); body["poll_url"] != pollURL {
		t.Fatalf("the refusal is %v", body)
	}
	first := arrive(t, s.Client).is("admitted")
	second, third := arrive(t, s.Client).waitsBehind(0), arrive(t, s.Client).waitsBehind(1)
	if a := third.answer; a["poll_seconds"] != 1.0 || a["eta_seconds"] == nil || a["token"] != nil {
		t.Errorf("a waiter is told %v", a)
	}
	s.Get("/buy", "Seawall-Token: "+third.ticket).WantRefusal(403, "token_invalid")
	wantFetches(t, s, 0)

	first.buy().WantBody("origin")
	wantForwarded(t, s, "Seawall-Room: sale", "Seawall-Visitor: "+strings.ReplaceAll(first.answer["reference"].(string), "-", ""))
	first.leave()
	first.leave()
	first.buy().WantRefusal(403, "token_ended")
	first.is("lapsed")
	second.becomes("admitted")
	third.waitsBehind(0)

	s.Get(pollURL).WantRefusal(405, "wrong_method").Want(405, "Allow: POST")
	s.Do("POST", leaveURL, "").WantRefusal(403, "token_missing")
	s.Do("POST", "/.seawall/rooms/other/poll", "").WantRefusal(404, "not_found")
}

func TestQuietRoomCostsOneRedirect(t *testing.T) {
	s := startSale(t, "capacity: 5", "cookie: {domain: shop.example}")
	s.Origin.Handle(numbered("Set-Cookie: cart=7", "Cache-Control: max-age=60"))
	j := jar{}
	first := j.load(s, "/buy/1?a=%2F&b", "Host: www.shop.example").Want(302, "Location: /buy/1?a=%2F&b", "Cache-Control: no-store")
	wantText(t, first.Header.Get("Set-Cookie"), "Domain=shop.example", "HttpOnly", "SameSite=Lax")
	private := "max-age=60,private"
	if rig.UsesExtAuthz(t) {
		private = "private, no-store" // that protocol can only overwrite the origin's header
	}
	j.load(s, "/buy/1?a=%2F&b").WantBody("1").Want(200, "Cache-Control: "+private)
	if j["cart"] != "7" || j["seawall_sale"] == "" {
		t.Fatalf("the cookies are %v", j)
	}
	j.load(s, "/buy/2").WantBody("2").Want(200, "Set-Cookie: cart=7", "Cache-Control: max-age=60")

	// The redirect stays on this site.
	jar{}.load(s, "//other.example/buy").Want(302, "Location: /.//other.example/buy")
}

func TestClientsWithoutCookiesTakeNoPlace(t *testing.T) {
	s := startSale(t, "capacity: 1")
	// The redirects end before a browser gives up, even if their count starts again with a new window.
	r := s.Get("/buy", pageLoad).Want(302)
	for redirects := 1; r.Status == 302 && redirects < 16; redirects++ {
		r = s.Get(r.Header.Get("Location"), pageLoad)
	}
	wantText(t, r.Want(403, "Seawall-Reason: cookies_required").Body, `<a href="/buy"`)
	for range 20 {
		arrive(t, s.Client)
		s.Get("/buy/logo.png", "Accept: image/*,text/html").WantRefusal(403, "token_missing")
		s.Do("HEAD", "/buy", "", pageLoad).Want(403, "Set-Cookie:")
	}
	if status := steer(t, s, "status"); status.Joined != 0 {
		t.Errorf("the line is %+v", status)
	}
}

func TestWaitingPage(t *testing.T) {
	s := startSale(t, "capacity: 1, session: 20m")
	arrive(t, s.Client).is("admitted")
	arrive(t, s.Client).is("waiting")
	steer(t, s, "set", "--message", `<img src=x> & "more"`)

	j := jar{}
	page := j.join(s).Want(429, "Seawall-Reason: queued", "Retry-After: 1", "Cache-Control: no-store", "Content-Language: en")
	wantText(t, page.Body, `data-seawall="ahead">1<`, `data-seawall="wait">2`, "&lt;img src=x&gt; &amp; &#34;more&#34;", `<meta http-equiv="refresh" content="5; url=/buy">`)
	if len(page.Body) > 15_000 {
		t.Errorf("the page has %d bytes", len(page.Body))
	}
	for accept, lang := range map[string]string{"ko-KR,ko;q=0.9,en;q=0.8": "ko", "sv, ko;q=0.5": "ko", "en-GB, ko;q=0.9": "en", "de": "de", "sv": "en", ";;=": "en"} {
		wantText(t, j.load(s, "/buy", "Accept-Language: "+accept).Want(429, "Content-Language: "+lang).Body, `lang="`+lang, `data-seawall="ahead">1<`)
	}

	s.Write("page.html", "\ufeff<p>{{.Ahead}} before you in {{.Room}}\r\n")
	s.Reloading("ok", func() { s.Configure(sale("capacity: 1, page: {template: page.html, status: 200}").Config) })
	wantText(t, j.load(s, "/buy").Want(200).Body, "\ufeff<p>1 before you in sale\r\n")
	s.Reloading("error", func() { s.Write("page.html", "{{.Position}}") })
	wantFetches(t, s, 0)
}

func TestSessionsSlideWithUseAndThenExpire(t *testing.T) {
	s := startSale(t, "capacity: 2, session: 3s")
	a, j := arrive(t, s.Client).is("admitted"), jar{}
	j.join(s).Want(200)
	waiter := arrive(t, s.Client)
	for began := time.Now(); time.Since(began) < 6*time.Second; time.Sleep(100 * time.Millisecond) {
		a.buy().Want(200, "Set-Cookie:")
		j.load(s, "/buy").Want(200, "Seawall-Token:")
		waiter.is("waiting")
	}
	s.AwaitMetric(`seawall_room_inside{room="sale"}`, 0)

	before := s.Origin.Count()
	wantText(t, s.Do("POST", "/buy", "seat=1", pageLoad, j.header()).Want(403, "Seawall-Reason: token_expired").Body, "was not processed")
	wantText(t, s.Do("POST", "/buy", "{}", "Seawall-Token: "+a.token).WantRefusal(403, "token_expired").Body, "was not processed")
	wantFetches(t, s, before)
	waiter.is("admitted")
	j.join(s).Want(200)
}

func TestOriginEndsSessionsOnNamedPaths(t *testing.T) {
	s := startSale(t, "capacity: 1")
	s.Origin.Handle(numbered("Seawall-Session: end"))
	j := jar{}
	j.join(s).Want(200)
	waiter, token := arrive(t, s.Client).is("waiting"), j["seawall_sale"]
	j.load(s, "/buy").Want(200)
	waiter.is("waiting")

	j.load(s, "/buy/paid").Want(200, "Seawall-Session:")
	if j["seawall_sale"] != "" {
		t.Error("the token is still in the browser")
	}
	s.Get("/buy", "Seawall-Token: "+token).WantRefusal(403, "token_ended")
	waiter.becomes("admitted")
}

func TestPassesAndExemptAddressesSkipTheLine(t *testing.T) {
	s := startSale(t, "capacity: 1, exempt: 127.0.0.9")
	arrive(t, s.Client).is("admitted")
	waiter := arrive(t, s.Client).waitsBehind(0)
	s.Get("/buy", "Seawall-Token: "+s.Pass("sale", "press")).Want(200)
	s.From("127.0.0.9").Get("/buy").Want(200)
	waiter.waitsBehind(0)
	s.AwaitMetric(`seawall_room_entries_total{by="pass",room="sale"}`, 1)
	s.AwaitMetric(`seawall_room_entries_total{by="exempt",room="sale"}`, 1)
}

func TestJoinsAreLimitedAndPollsAreNot(t *testing.T) {
	s := startSale(t, "capacity: 1, max_waiting: 3, joins_per_ip: {rate: 3/h}")
	arrive(t, s.Client).is("admitted")
	waiter := arrive(t, s.Client).is("waiting")
	arrive(t, s.Client).is("waiting")
	late := arrive(t, s.Client)
	late.send().WantRefusal(429, "too_many_joins")
	for range 300 {
		waiter.waitsBehind(0)
	}
	late.via = s.From("127.0.0.2")
	late.waitsBehind(2)
	arrive(t, late.via).send().WantRefusal(503, "line_full").Want(503, "Retry-After: 30")
}

func TestNoRankShowsBeforeTheOpening(t *testing.T) {
	s := startSale(t, "capacity: 1, opens_at: "+time.Now().Add(time.Hour).Format(time.RFC3339))
	var early []*app
	for range 20 {
		a := arrive(t, s.Client).is("early")
		if early = append(early, a); a.answer["ahead"] != nil || a.answer["eta_seconds"] != nil || a.answer["opens_in_seconds"] == nil {
			t.Fatalf("an early arrival is told %v", a.answer)
		}
	}
	wantText(t, rig.Extproc(t, "room", "lookup", "sale", early[0].answer["reference"].(string), "-c", s.File), ": early")
	steer(t, s, "pause")
	steer(t, s, "set", "--opens-at", "now")
	moved := 0
	for i, a := range early {
		if a.becomes("waiting").answer["ahead"] != float64(i) {
			moved++
		}
	}
	if moved < 10 {
		t.Errorf("the shuffle moved %d of 20", moved)
	}
	arrive(t, s.Client).waitsBehind(20)
}

func TestAccounts(t *testing.T) {
	t.Parallel()
	login := newOutsider(t, "ES256")
	opts := sale("capacity: 1, require_login: true",
		"  - {match: {prefix: /me}, limits: per-account}",
		"limits: {per-account: {key: account, rate: 2/h}}",
		"identity: {jwks_file: login.json, audience: shop, cookie: id, login_url: 'https://login.example/?to=shop'}")
	opts.Files["login.json"] = login.jwks
	s := rig.Start(t, opts)
	token := func(name string) string { return login.token(t, "login.example", "shop", name, time.Hour) }
	as := func(name string) string { return "Authorization: Bearer " + token(name) }

	s.Do("POST", pollURL, "").WantRefusal(401, "login_required")
	s.Do("POST", pollURL, "", "Authorization: Bearer "+s.Pass("sale", "a")).WantRefusal(401, "login_required")
	s.Get("/buy", pageLoad).Want(302, "Location: https://login.example/?to=shop")

	phone := arrive(t, s.Client, as("a")).is("admitted")
	jar{"id": token("a")}.join(s).Want(200)
	arrive(t, s.Client, as("b")).waitsBehind(0)
	second := arrive(t, s.Client, as("b")).waitsBehind(0)
	arrive(t, s.Client, as("c")).waitsBehind(1)
	phone.leave()
	second.becomes("admitted")

	for i, want := range []int{http.StatusOK, http.StatusOK, http.StatusTooManyRequests} {
		s.From(fmt.Sprint("127.0.0.", i+2)).Get("/me", as("a")).Want(want)
	}
	s.Get("/me", as("b")).Want(200)
}

func TestKeysRotateWithNoPlaceLost(t *testing.T) {
	t.Parallel()
	old, next := rig.Extproc(t, "keygen"), rig.Extproc(t, "keygen", "--alg", "EdDSA")
	opts := sale("capacity: 1")
	opts.Files["keys.json"] = old
	s := rig.Start(t, opts)
	arrive(t, s.Client).is("admitted")
	a, j := arrive(t, s.Client).waitsBehind(0), jar{}
	j.join(s).Want(429)
	both := next[:strings.LastIndex(next, "]")] + "," + old[strings.Index(old, "[")+1:]
	for _, keys := range []string{both, next} {
		s.Reloading("ok", func() { s.Write("keys.json", keys) })
		a.waitsBehind(0)
		wantText(t, j.load(s, "/buy").Want(429).Body, `data-seawall="ahead">1<`)
	}
}
