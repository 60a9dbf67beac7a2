package e2e

import (
	"strings"
	"syscall"
	"testing"

	"seawall/internal/test/rig"
)

func TestAPageEndsTheSession(t *testing.T) {
	s := startSale(t, "capacity: 1",
		"  - {match: {prefix: /order}, ends_session: sale}", "  - {match: {prefix: /thanks}, ends_session: sale, cache: {ttl: 1h, strip_cookies: true}}")
	j := jar{}
	j.join(s).Want(200)
	s.Get("/order", pageLoad).Want(200) // the link in an e-mail, while the room is full
	for _, header := range [][]string{
		{"Accept: image/png"},
		{pageLoad, "Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: iframe", "Sec-Fetch-Site: cross-site"},
		{pageLoad, "Forwarded: proto=https", "Referer: https://other.example/"},
		{pageLoad, "Sec-Purpose: prefetch"},
		{"Accept: text/html", "Sec-Fetch-Mode: cors", "Sec-Fetch-Site: same-origin"},
		byScript,
	} {
		j.send(s, "GET", "/order", "", header...).Want(200, "Set-Cookie:")
	}
	s.Origin.Handle(status(404))
	j.load(s, "/order").Want(404, "Set-Cookie:")
	s.Origin.Handle(nil)
	pass := "Cookie: seawall_sale=" + s.Pass("sale", "press")
	s.Get("/order", pageLoad, pass).Want(200, "Set-Cookie:")
	s.Get("/buy", pass).Want(200)
	j.load(s, "/buy").Want(200)

	for _, load := range []func(){
		func() { j.load(s, "/order").Want(200) },
		func() { j.send(s, "GET", "/order", "", byTurbo...).Want(200) },
		func() { // back from a payment page, through a service worker
			j.load(s, "/order", "Forwarded: proto=https", "Referer: https://bank.example/", "Sec-Fetch-Mode: same-origin", "Sec-Fetch-Dest: empty").Want(200)
		},
		func() { j.load(s, "/thanks").Want(200) },
		func() { wantText(t, j.load(s, "/thanks").Header.Get("Cache-Status"), "hit") },
	} {
		token := j["seawall_sale"]
		load()
		s.Get("/buy", "Seawall-Token: "+token).WantRefusal(403, "token_ended")
		rig.Eventually(t, "the seat is free again", func() bool { return j.send(s, "GET", "/buy", "", pageLoad).Status == 200 })
	}
}

func TestAnotherSiteCannotEndASession(t *testing.T) {
	s := startSale(t, "capacity: 1")
	s.Origin.Handle(numbered("Seawall-Session: end"))
	j := jar{}
	j.join(s).Want(200)
	for _, from := range []string{"Sec-Fetch-Site: cross-site", "Origin: https://other.example", "Origin: null", "Referer: https://other.example/"} {
		s.Do("POST", leaveURL, "", from, j.header()).WantRefusal(403, "cross_site")
		s.Get("/buy/paid", from, j.header()).Want(200, "Set-Cookie:")
	}
	j.load(s, "/buy").Want(200)
	s.Do("POST", leaveURL, "", ownHost, j.header()).Want(204)
	s.Get("/buy", j.header()).WantRefusal(403, "token_ended")
}

func TestCookiesAreSecureOverHTTPS(t *testing.T) {
	s := startSale(t, "capacity: 1")
	attributes := func(header ...string) string {
		_, after, _ := strings.Cut(s.Get("/buy", append(header, pageLoad)...).Header.Get("Set-Cookie"), "HttpOnly; ")
		return after
	}
	const secure = "Secure; SameSite=None; Partitioned"
	for header, want := range map[string]string{"X-A: b": "SameSite=Lax", "X-Forwarded-Proto: https": secure, "Forwarded: proto=https": secure} {
		if got := attributes(header); got != want {
			t.Errorf("with %s, the cookie is %s", header, got)
		}
	}
	s.Reloading("ok", func() { s.Configure(sale("capacity: 1", "cookie: {secure: true}").Config) })
	wantText(t, attributes(), secure)
}

func TestAnOrderThatOutlastsTheSidecarStillEndsItsSession(t *testing.T) {
	t.Parallel()
	paid, release := held(numbered("Seawall-Session: end"))
	defer release()
	opts := sale("capacity: 1")
	opts.Handler, opts.ServeFlags = paid, []string{"--drain-timeout", "8s"}
	s := rig.Start(t, opts)
	buyer, next := arrive(t, s.Client).is("admitted"), arrive(t, s.Client).waitsBehind(0)
	order := s.Begin("POST", "/buy/paid", "", "Seawall-Token: "+buyer.token)
	awaitFetches(t, s, 1)

	s.Sidecar.Signal(syscall.SIGTERM)
	rig.Eventually(t, "the sidecar takes no more requests", func() bool { return s.Get("/buy").Status == 503 })
	release()
	order.Await().Want(200, "Seawall-Session: ")
	<-s.Sidecar.Exited()
	restartSidecar(t, s)
	buyer.buy().WantRefusal(403, "token_ended")
	next.becomes("admitted")
}
