package e2e

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/room"
)

func TestFormsAndScriptsTakeAFreeSeat(t *testing.T) {
	s := startSale(t, "capacity: 20")
	s.Origin.Handle(echo)
	sent := 0
	for _, header := range [][]string{byForm, byScript, byTurbo, {"Sec-Fetch-Mode: cors", "Sec-Fetch-Site: same-origin"}} {
		for _, method := range []string{"GET", "POST", "PUT", "DELETE"} {
			j, body := jar{}, map[bool]string{true: "seat=7"}[method != "GET"]
			j.send(s, method, "/buy/a%2Cb?x=%26&y;z", body, header...).WantBody(method + " /buy/a%2Cb?x=%26&y;z " + body)
			sent++
			wantFetches(t, s, sent)
			if j["seawall_sale"] == "" {
				t.Fatalf("a %s with %q has no token: %v", method, header, j)
			}
		}
	}
	wantJoined(t, s, int64(sent))
}

func TestOnlyABrowserWithCookiesTakesASeat(t *testing.T) {
	s := startSale(t, "capacity: 1")
	for _, header := range [][]string{
		nil, {"Sec-Fetch-Mode: cors"}, {"Seawall-Token: ", ownHost}, {"Seawall-Token: old", ownHost}, {ownPage, "Sec-Purpose: prefetch"},
	} {
		s.Do("POST", "/buy", "{}", header...).Want(403, "Content-Type: application/problem+json", "Set-Cookie:", "Seawall-Join:")
	}
	// Java asks for HTML by default, and names no page that it came from.
	s.Do("POST", "/buy", "{}", "Accept: text/html, image/gif, */*; q=.2").WantRefusal(403, "token_missing").Want(403, "Set-Cookie:")

	for range 10 {
		hop := s.Do("POST", "/buy", "{}", byScript...).Want(307).Header.Get("Location")
		s.Do("POST", hop, "{}", byScript...).WantRefusal(403, "token_missing")
		s.Do("POST", hop, "a=b", byForm...).Want(303)
	}
	wantJoined(t, s, 0)
	wantFetches(t, s, 0)
}

func TestAnOldTokenDoesNotKeepAFormFromAFreeSeat(t *testing.T) {
	s := startSale(t, "capacity: 1, session: 1s")
	j := jar{}
	j.send(s, "POST", "/buy", "1", byForm...).Want(200)
	s.AwaitMetric(`seawall_room_inside{room="sale"}`, 1)
	s.AwaitMetric(`seawall_room_inside{room="sale"}`, 0)
	s.Reloading("ok", func() { s.Configure(sale("capacity: 1").Config) })
	j.send(s, "POST", "/buy", "2", byForm...).Want(200)
	steer(t, s, "reset", "--yes")
	j.send(s, "POST", "/buy", "3", byScript...).Want(200)

	// The second tap on Pay still carries the token that the first has ended.
	s.Origin.Handle(numbered("Seawall-Session: end"))
	s.Do("POST", "/buy/paid", "4", append(byForm, j.header())...).Want(200)
	page := j.send(s, "POST", "/buy/paid", "4", byForm...).Want(403, "Seawall-Reason: token_ended")
	if wantText(t, page.Body, "may well have gone through", joinURL); refreshOf(page) != "" || strings.Contains(page.Body, "<script") {
		t.Errorf("the page goes on by itself:\n%s", page.Body)
	}
	wantFetches(t, s, 4)
	awaitRoom(t, s, "the seat is free", func(r room.Status) bool { return r.Inside == 0 })
	j.send(s, "POST", "/buy", "5", byForm...).Want(200)
}

func TestAFormWithoutASeatLeadsToTheLineAndBack(t *testing.T) {
	s := startSale(t, "capacity: 1")
	s.Origin.Handle(echo)
	holder, j := arrive(t, s.Client).is("admitted"), jar{}
	page, at := j.follow(s, "POST", "/buy", "seat=7", byForm...)
	wantText(t, page.Want(429, "Seawall-Reason: queued").Body, "You are in line", "was not sent")
	if refreshOf(page) != at {
		t.Errorf("the page at %s refreshes to %s", at, refreshOf(page))
	}
	j.send(s, "POST", "/buy", "seat=7", byForm...).Want(429)
	j.send(s, "POST", "/buy", "{}", byScript...).WantRefusal(403, "token_missing").Want(403, "Seawall-Join: "+joinURL)
	jar{}.send(s, "POST", "/buy", "{}", byScript...).WantRefusal(403, "token_missing").Want(403, "Set-Cookie:")
	wantJoined(t, s, 2)

	holder.leave()
	rig.Eventually(t, "the visitor is back", func() bool { return j.send(s, "GET", at, "", pageLoad).Body == "GET /event?day=2 " })
	wantFetches(t, s, 1)

	// One who finds a seat after all is told before it is taken back.
	steer(t, s, "set", "--capacity", "2")
	page = jar{}.send(s, "GET", at, "", pageLoad).Want(200)
	if wantText(t, page.Body, "It is your turn", "was not sent"); refreshOf(page) != "/event?day=2" {
		t.Errorf("the page refreshes to %s", refreshOf(page))
	}
}

func TestAnOperatorsPageAlsoSaysThatAFormWasNotSent(t *testing.T) {
	t.Parallel()
	opts := sale("capacity: 1, page: {template: page.html}")
	opts.Files["page.html"] = "<h1>Our {{.State}} page</h1>"
	s := rig.Start(t, opts)
	arrive(t, s.Client).is("admitted")
	wantText(t, jar{}.send(s, "POST", "/buy", "a", byForm...).Body, "Our waiting page", "was not sent")
	wantText(t, s.Do("POST", "/buy", "a", pageLoad).Body, "Our expired page", `<a href="`+joinURL)
}

func TestLibrariesAreSentToTheLine(t *testing.T) {
	s := startSale(t, "capacity: 1", "  - {match: {prefix: /event}, entrance: sale}")
	arrive(t, s.Client).is("admitted")
	toBuy, unsent := joinURL+"?next=%2Fbuy", joinURL+"?next=%2Fevent%3Fday%3D2&unsent=1"
	for want, page := range map[string]*rig.Response{
		toBuy:  jar{}.send(s, "GET", "/buy", "", byTurbo...).Want(429, "Seawall-Reason: queued"),
		unsent: jar{}.send(s, "POST", "/buy", "a", byTurbo...).Want(403, "Seawall-Reason: token_missing"),
	} {
		if got := refreshOf(page); got != want {
			t.Errorf("Turbo is sent to %q, want %q", got, want)
		}
	}
	jar{}.send(s, "GET", "/buy", "", "X-Inertia: true").Want(409, "X-Inertia-Location: "+toBuy)
	jar{}.send(s, "POST", "/buy", "a", "HX-Request: true", ownPage).Want(403, "HX-Redirect: "+unsent)

	// jQuery sends the form of an entrance, as in pretix.
	form := []string{"X-Requested-With: XMLHttpRequest", "Content-Type: multipart/form-data; boundary=a", ownHost}
	if got := refreshOf(s.Do("POST", "/buy", "a", append(form, ownPage)...).Want(403)); got != unsent {
		t.Errorf("the form is sent to %q", got)
	}
	s.Do("POST", "/buy", "a", append(form, "Referer: http://shop.example/app")...).WantRefusal(403, "token_missing")
	wantFetches(t, s, 0)
}

func TestAWidgetCanReadItsRefusal(t *testing.T) {
	const blog, app = "Origin: https://blog.example", "Origin: https://app.example"
	s := startSale(t, "capacity: 1", "cors: {origins: ['https://app.example']}")
	s.Do("POST", "/buy", "a=b", blog, formData).WantRefusal(429, "token_missing").
		Want(429, "Access-Control-Allow-Origin: *", "Access-Control-Allow-Credentials:", "Set-Cookie:", "Seawall-Join: "+joinURL)
	s.Do("POST", "/buy", "a=b", app, formData).WantRefusal(403, "token_missing")

	s.Reloading("ok", func() { s.Configure(sale("capacity: 1", "cors: {origins: '*'}").Config) })
	s.Do("POST", "/buy", "a=b", blog, formData).Want(429, "Access-Control-Allow-Origin: *")
	s.Do("POST", "/buy", "{}", app, "Content-Type: application/json").WantRefusal(403, "token_missing")
	wantJoined(t, s, 0)
}

func TestAFormOfAnUnknownPageLeadsBackToAnEntrance(t *testing.T) {
	s := startSale(t, "capacity: 1", "  - {match: {prefix: /fair/day/cart}, room: sale}", "  - {match: {prefix: /fair}, entrance: sale}")
	arrive(t, s.Client).is("admitted")
	from := []string{pageLoad, "Origin: https://blog.example", "Referer: https://blog.example/"}
	s.Do("POST", "/fair/day/cart/add", "a", from...).Want(303, "Location: "+joinURL+"?next=%2Ffair%2Fday%2F&unsent=1")
	s.Do("POST", "/buy", "a", from...).Want(303, "Location: "+joinURL+"?unsent=1")

	// pretix's pages cut their Referer to the origin.
	page := s.Do("POST", "/fair/day/cart/add", "a", "X-Requested-With: XMLHttpRequest", "Content-Type: multipart/form-data; boundary=a", "Referer: http://shop.example/")
	wantText(t, refreshOf(page.Want(403)), "?next=%2Ffair%2Fday%2F&unsent=1")
}

func TestAnAppAndItsPagesHoldOnePlace(t *testing.T) {
	s := startSale(t, "capacity: 1")
	holder, j := arrive(t, s.Client).is("admitted"), jar{}
	a := arrive(t, s.Client) // its first poll crosses with the page load's
	j.join(s).Want(429)
	a.header = []string{ownHost, j.header()}
	a.waitsBehind(0)
	holder.leave()
	rig.Eventually(t, "the app is admitted", func() bool { return j.keep(a.send()).JSON()["state"] == "admitted" })
	j.load(s, "/buy").Want(200)
	wantJoined(t, s, 2)
}

func TestAnAppKeepsItsPlaceBesideALaterOneInACookie(t *testing.T) {
	s := startSale(t, "capacity: 1")
	arrive(t, s.Client).is("admitted")
	a, j := arrive(t, s.Client).waitsBehind(0), jar{}
	j.join(s).Want(429)
	a.header = []string{ownHost, j.header()}
	a.waitsBehind(0)
}

func TestAWalkInIsChargedOnce(t *testing.T) {
	s := startSale(t, "capacity: 1", "  - {match: {prefix: /cart}, room: sale, limits: once}", "limits: {once: {key: ip, rate: 1/h}}")
	j := jar{}
	j.send(s, "POST", "/cart", "a", byScript...).Want(200)
	j.send(s, "POST", "/cart", "a", byScript...).WantRefusal(429, "rate_limited")
}

func TestJoinURL(t *testing.T) {
	s := startSale(t, "capacity: 1")
	s.Origin.Handle(echo)
	for _, next := range []string{"//other.example", `/\other.example`, "/\t/other.example", "https://other.example/", "javascript:alert(1)", "buy"} {
		page := s.Get(joinURL+"?next="+url.QueryEscape(next), pageLoad).Want(400, "Seawall-Reason: next_invalid", "Location:", "Set-Cookie:")
		wantText(t, page.Body, "cannot take this request")
	}
	s.Get(joinURL, "Accept: image/png").WantRefusal(403, "token_missing")
	s.Get("/.seawall/rooms/other/join", pageLoad).Want(404)
	wantJoined(t, s, 0)

	j := jar{}
	j.send(s, "GET", joinURL+"?next=/buy?a=1%262", "", pageLoad).WantBody("GET /buy?a=1&2 ")
	j.load(s, joinURL).Want(302, "Location: /")
	jar{}.send(s, "GET", joinURL+"?next=/", "", pageLoad).Want(429, "Seawall-Reason: queued")
	wantJoined(t, s, 2)
	steer(t, s, "off")
	s.Get(joinURL+"?next=/buy", pageLoad).Want(302, "Location: /buy")
}

func TestEntrance(t *testing.T) {
	s := startSale(t, "capacity: 1", "  - {match: {prefix: /event}, entrance: sale, cache: {ttl: 1h, strip_cookies: true}}")
	isOpen := func() { s.Get("/event", pageLoad).Want(200, "Set-Cookie:") }
	isOpen()
	steer(t, s, "set", "--opens-at", time.Now().Add(11*time.Minute).Format(time.RFC3339))
	isOpen()
	wantJoined(t, s, 0)

	steer(t, s, "set", "--opens-at", time.Now().Add(9*time.Minute).Format(time.RFC3339))
	first, second := jar{}, jar{}
	wantText(t, first.send(s, "GET", "/event", "", pageLoad).Want(429).Body, "has not opened yet")
	steer(t, s, "set", "--opens-at", "now", "--capacity", "2")
	// The room has a seat to spare, and yet the one who was called takes its own.
	rig.Eventually(t, "the first has its seat", func() bool { return first.load(s, "/event").Status == 200 && first["seawall_sale"] != "" })
	isOpen()

	steer(t, s, "set", "--capacity", "1")
	second.send(s, "GET", "/event", "", pageLoad).Want(429, "Seawall-Reason: queued")
	first.load(s, "/event").Want(200)
	s.Get("/event", byScript...).Want(200)
	s.Get("/event", pageLoad, "Sec-Purpose: prefetch").Want(403, "Set-Cookie:")
	s.Get("/x/../EVENT", pageLoad).Want(302)
	wantJoined(t, s, 2)

	steer(t, s, "reset", "--yes")
	first.load(s, "/event").Want(200)
	second.load(s, "/event").Want(200)
	wantJoined(t, s, 0)
	steer(t, s, "pause")
	s.Get("/event", pageLoad).Want(302)
}
