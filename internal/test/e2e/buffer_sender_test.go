package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

// A bufferedShop is a stack with Redis and keys, whose /orders are buffered.
type bufferedShop struct {
	*rig.Stack
	top    topic
	redis  *rig.Deployment
	shared string
}

func startBufferedShop(t *testing.T, top topic, routes string, handler http.HandlerFunc) *bufferedShop {
	s := &bufferedShop{top: top, redis: rig.StartRedis(t)}
	s.shared = top.Config + s.redis.Config + withKeys
	s.Stack = stack(t, s.shared+routes, handler)
	return s
}

func (s *bufferedShop) drain(settings string) *rig.Drain {
	return s.StartDrain(s.shared + s.top.drain(s.Origin, settings))
}

func (s *bufferedShop) keys(t *testing.T) string {
	text, err := os.ReadFile(filepath.Join(s.Dir, "keys.json"))
	rig.Must(t, err)
	return string(text)
}

func (s *bufferedShop) wantHidden(t *testing.T, secrets ...string) {
	t.Helper()
	var stored strings.Builder
	for _, top := range []topic{s.top, {s.top.Kafka, s.top.name + "-dead"}} {
		for _, r := range top.records(t) {
			fmt.Fprintf(&stored, "%s %s %s\n", r.Key, r.Value, headersOf(r))
		}
	}
	server := s.redis.Servers[0]
	for _, key := range server.Keys(t.Context(), "*").Val() {
		fmt.Fprintln(&stored, key, server.Get(t.Context(), key).Val(), server.HGetAll(t.Context(), key).Val())
	}
	for _, secret := range secrets {
		if strings.Contains(stored.String(), secret) {
			t.Errorf("%s is readable in\n%s", secret, &stored)
		}
	}
}

// The same request goes to the origin twice, once through the buffer.
func testWholeRequest(t *testing.T, top topic) {
	s := startBufferedShop(t, top, top.route("headers: [cookie, x-api-key]"), func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "session=renewed-secret")
		http.Error(w, "no seat for "+r.Header.Get("Cookie"), http.StatusConflict)
	})
	header := []string{
		"Cookie: session=cookie-secret; lang=de", "Authorization: Token token-secret", "X-Api-Key: key-secret", "X-CSRFToken: csrf-secret",
		"X-Hub-Signature-256: sha256=ab", "Origin: http://shop.example", "Referer: http://shop.example/event", "User-Agent: app/1",
		"X-Tenant: a", "X-Tenant: caf\xe9", "Content-Type: text/plain", "Accept-Encoding: br", "Seawall-Visitor: forged",
	}
	s.From("127.0.0.7").Do("POST", "/direct", "seat", header...).Want(409)
	s.drain("")
	r := s.From("127.0.0.7").Do("POST", "/orders", "seat", append(header, "Prefer: wait=20")...).Want(409)
	wantText(t, r.Header.Get("Set-Cookie"), "session=renewed-secret")

	direct, buffered := s.Origin.Requests()[0].Header.Clone(), s.Origin.Last().Header.Clone()
	for _, name := range []string{"X-Request-Id", "X-Envoy-Expected-Rq-Timeout-Ms", "Prefer", "Via", "Idempotency-Key", "Seawall-Receipt", "Seawall-Time"} {
		direct.Del(name)
		buffered.Del(name)
	}
	if !maps.EqualFunc(direct, buffered, slices.Equal) || buffered.Get("X-Forwarded-For") != "127.0.0.7" || buffered.Get("X-Forwarded-Proto") != "http" {
		t.Errorf("directly, the origin got\n%q\nand through the buffer\n%q", direct, buffered)
	}
	s.wantHidden(t, "cookie-secret", "token-secret", "key-secret", "csrf-secret", "renewed-secret", "127.0.0.7")
}

func testWritesThatCannotWait(t *testing.T, top topic) {
	s := startBufferedShop(t, top, top.route(""), nil)
	s.Do("POST", "/orders", "{}", fmt.Sprintf("Stripe-Signature: t=%d,v1=ab", time.Now().Unix())).WantBody("origin")
	s.AwaitMetric(`seawall_buffer_writes_total{result="expiring",route="orders"}`, 1)

	keyless := stack(t, top.Config+top.route("headers: [cookie]"), nil)
	for _, header := range [][]string{{"Cookie: session=a"}, {login("ada")}, {"X-Api-Key: a"}, byForm} {
		keyless.Do("POST", "/orders", "a=b", header...).WantBody("origin")
	}
	keyless.Do("POST", "/orders", "{}", "X-App-Version: 3").Want(202)
	if got := len(top.records(t)); got != 1 {
		t.Errorf("got %d records", got)
	}
}

// answerAsAsked takes a body such as "302 10" for the status and the size of its answer.
func answerAsAsked(w http.ResponseWriter, r *http.Request) {
	var status, size int
	if _, err := fmt.Fscan(r.Body, &status, &size); err != nil {
		panic(err)
	}
	w.Header().Set("Location", "thanks")
	w.Header().Set("Cache-Control", "public, max-age=60")
	w.Header().Add("Set-Cookie", "a=1; Path=/")
	w.Header().Add("Set-Cookie", "b=2; Path=/")
	w.Header().Set("Seawall-Session", "end")
	w.WriteHeader(status)
	io.WriteString(w, strings.Repeat("x", size))
}

func testResponseIsTheSenders(t *testing.T, top topic) {
	s := startBufferedShop(t, top, `rooms: {sale: {capacity: 5}}
routes:
  - {match: {prefix: /orders/seated}, room: sale, ends_session: true, buffer: {topic: response}}
  - {match: {prefix: /orders}, buffer: {topic: response}}`, answerAsAsked)
	responseOf := func(target, body string, header ...string) string {
		return receiptOf(s.Do("POST", target, body, header...)) + "/response"
	}
	visitor := arrive(t, s.Client).becomes("admitted")
	token := "Seawall-Token: " + visitor.token
	byToken, byCookie := responseOf("/orders/new", "302 0", login("ada")), responseOf("/orders", "200 8", "Cookie: sessionid=ada; _ga=1")
	byVisitor, byNobody := responseOf("/orders/seated", "201 1", token), responseOf("/orders", "422 3")
	large, tooLarge := responseOf("/orders", "200 1048576"), responseOf("/orders", "200 1048577")
	s.Get(byToken).Want(202, "Seawall-State: queued", "Retry-After: 1")

	s.drain("").AwaitMetric(top.series("writes_total", `result="done",`), 5)
	rig.Eventually(t, "all have ended", func() bool {
		return !slices.ContainsFunc([]string{byToken, byCookie, byVisitor, byNobody, large, tooLarge}, func(url string) bool { return s.Get(url).Status == 202 })
	})
	r := s.From("127.0.0.9").Get(byToken, login("ada")).Want(302, "Location: /orders/thanks", "Cache-Control: no-store", "Seawall-State: done")
	if got := r.Header.Values("Set-Cookie"); len(got) != 2 || r.Header.Get("Seawall-Session") != "" {
		t.Errorf("got %s", r)
	}
	s.Get(byCookie, "Cookie: _ga=2; sessionid=ada").WantBody("xxxxxxxx")
	for _, stranger := range [][]string{{}, {login("bo")}, {"Cookie: sessionid=bo; _ga=1"}, {"Seawall-Token: " + s.Pass("sale", "bo")}} {
		for _, url := range []string{byToken, byCookie, byVisitor} {
			s.Get(url, stranger...).WantRefusal(403, "not_the_sender")
		}
	}
	// The response ends the session, and its sender can still read it.
	s.Get(byVisitor, token).Want(201)
	s.Do("POST", "/orders/seated", "201 1", token).WantRefusal(403, "token_ended")
	s.Get(byVisitor, token).Want(201)

	s.Get(byNobody).Want(422, "Seawall-State: failed")
	if r := s.Get(byNobody, pageLoad).Want(422, "Content-Security-Policy: sandbox"); r.Header.Get("Set-Cookie") != "" {
		t.Errorf("a link has logged a browser in: %s", r)
	}
	if got := len(s.Get(large).Want(200).Body); got != 1<<20 {
		t.Errorf("got %d bytes", got)
	}
	wantLargeOverHTTP2(t, s.Stack, "GET", large, "")
	if r := s.Get(tooLarge).WantRefusal(410, "response_not_kept"); r.JSON()["outcome"] != "done" {
		t.Errorf("got %s", r)
	}
}

// Over HTTP/2, a large answer of ours takes another way through Envoy.
func wantLargeOverHTTP2(t *testing.T, s *rig.Stack, method, target, body string) {
	t.Helper()
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	req, err := http.NewRequest(method, "http://"+s.Address+target, strings.NewReader(body))
	rig.Must(t, err)
	resp, err := transport.RoundTrip(req)
	rig.Must(t, err)
	defer resp.Body.Close()
	if size, err := io.Copy(io.Discard, resp.Body); size != 1<<20 || len(resp.Header.Values("Set-Cookie")) != 2 {
		t.Errorf("got %d bytes (%v) with %q", size, err, resp.Header)
	}
}

func testWaitForResponse(t *testing.T, top topic) {
	s := startBufferedShop(t, top, `routes:
  - {match: {prefix: /orders/patient}, buffer: {topic: wait, wait: 20s}}
  - {match: {prefix: /orders}, buffer: {topic: wait}}`, answerAsAsked)
	s.Do("POST", "/orders", "201 1", "Prefer: wait=1").Want(202, "Seawall-State: queued")
	s.Do("POST", "/orders/patient", "201 1", "Prefer: respond-async").Want(202)

	waiting := s.Begin("POST", "/orders/patient", "200 4", login("ada"), "Idempotency-Key: 1")
	s.drain("")
	waiting.Await().WantBody("xxxx")
	s.Do("POST", "/orders/patient", "200 4", login("ada"), "Idempotency-Key: 1").WantBody("xxxx")
	s.Do("POST", "/orders", "409 2", `Prefer: handling=lenient, WAIT="20"`).Want(409, "Content-Length: 2")
	s.Do("POST", "/orders/patient", "204 0").Want(204)
	if got := len(s.Do("POST", "/orders/patient", "200 900000").Want(200).Body); got != 900_000 {
		t.Errorf("got %d bytes", got)
	}
	wantLargeOverHTTP2(t, s.Stack, "POST", "/orders/patient", "200 1048576")
	s.Origin.Handle(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	s.Do("POST", "/orders/patient", "cut").WantRefusal(502, "write_in_doubt")
	wantFetches(t, s.Stack, 8)
}

func testKeyScopes(t *testing.T, top topic) {
	s := startBufferedShop(t, top, top.route(""), nil)
	send := func(address, key string, header ...string) string {
		return receiptOf(s.From(address).Do("POST", "/orders", "seat", append(header, "Idempotency-Key: "+key)...))
	}
	const home, train, uuid = "127.0.0.2", "127.0.0.3", "8e03978e-40d5-43e8-bc93-6894a57f9324"
	for name, c := range map[string]struct {
		first, second string
		same          bool
	}{
		"two tokens at one address":   {send(home, "1", login("ada")), send(home, "1", login("bo")), false},
		"two sessions at one address": {send(home, "1", "Cookie: sessionid=a"), send(home, "1", "Cookie: sessionid=b"), false},
		"two accounts with one UUID":  {send(home, uuid, login("ada")), send(home, uuid, login("bo")), false},
		"an account on the move":      {send(home, "2", login("ada")), send(train, "2", login("ada")), true},
		"a phone on the move":         {send(home, uuid), send(train, uuid), true},
		"a session that Rails renews": {send(home, uuid, "Cookie: _shop_session="+strings.Repeat("a", 200)), send(home, uuid, "Cookie: _shop_session="+strings.Repeat("b", 200)), true},
		"two accounts with one flag": {
			send(home, "4", "Cookie: is_authenticated=1; app="+strings.Repeat("a", 32)), send(home, "4", "Cookie: is_authenticated=1; app="+strings.Repeat("b", 32)), false,
		},
		"a short key at two places": {send(home, "3"), send(train, "3"), false},
	} {
		if (c.first == c.second) != c.same {
			t.Errorf("%s: got %s and %s", name, c.first, c.second)
		}
	}
	// A wrong password shares the key's scope, and earns no cookie that would open the response.
	basic := func(login string) *rig.Response {
		return s.Do("POST", "/orders", "seat", "Idempotency-Key: 5", "Cookie: lang=de", "Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte(login)))
	}
	location := receiptOf(basic("ada:right"))
	basic("ada:wrong").Want(202, "Location: "+location, "Set-Cookie: ")

	multipart := func(boundary string) *rig.Response {
		body := fmt.Sprintf("--%s\r\nContent-Disposition: form-data; name=\"seat\"\r\n\r\nA7\r\n--%[1]s--\r\n", boundary)
		return s.Do("POST", "/orders", body, "Content-Type: multipart/form-data; boundary="+boundary, "Idempotency-Key: m")
	}
	multipart("two").Want(202, "Location: "+receiptOf(multipart("one")))
}

func testRetryAfterFailure(t *testing.T, top topic) {
	var o till
	accept := o.handler(nil)
	s := startBufferedShop(t, top, "rooms: {sale: {capacity: 5}}\nroutes: [{room: sale, buffer: {topic: retry}}]", func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("Authorization") {
		case "Bearer stale":
			w.WriteHeader(401)
		case "Bearer late":
			w.WriteHeader(409)
		default:
			accept(w, r)
		}
	})
	s.drain("")
	send := func(key, token string, header ...string) *rig.Response {
		return s.Do("POST", "/orders", "seat", append(header, "Seawall-Token: "+s.Pass("sale", "ada"), "Idempotency-Key: "+key, "Authorization: Bearer "+token)...)
	}
	location := receiptOf(send("1", "stale"))
	awaitReceipt(t, s.Stack, location, `"failed","status":401`)
	send("1", "fresh", "Prefer: wait=20").Want(201)
	wantText(t, send("1", "fresher").Want(202, "Location: "+location).Body, `"done"`)
	rig.Eventually(t, "the dead letter is closed", func() bool { return len(topic{top.Kafka, "retry-dead"}.records(t)) == 2 })

	// A sold seat stays sold.
	send("2", "late", "Prefer: wait=20").Want(409)
	wantText(t, send("2", "fresh").Want(202).Body, `"failed","status":409`)
	wantFetches(t, s.Stack, 3)
}

func testBufferedForms(t *testing.T, top topic) {
	s := startBufferedShop(t, top, top.route(""), answerAsAsked)
	tap := func(cookies ...string) (location, cookie string) {
		r := s.Do("POST", "/orders/new?day=2", "200 5", append(cookies, byForm...)...).Want(303)
		cookie, _, _ = strings.Cut(r.Header.Get("Set-Cookie"), ";")
		return r.Header.Get("Location"), "Cookie: " + cookie
	}
	first, cookie := tap()
	if second, same := tap(); second != first || same != cookie {
		t.Errorf("a double tap led to %s with %s, and to %s with %s", first, cookie, second, same)
	}
	s.Get(first, pageLoad, cookie).Want(200, "Content-Type: text/html; charset=utf-8", "Seawall-State: queued")
	neighbours, theirCookie := tap()
	if back, _ := tap(cookie); back != first || neighbours == first {
		t.Errorf("after %s, the same browser was led to %s, and another to %s", first, back, neighbours)
	}

	s.drain("")
	awaitReceipt(t, s.Stack, first, `"done","status":200`)
	awaitReceipt(t, s.Stack, neighbours, `"done","status":200`)
	answer := "/orders/new?day=2&seawall-receipt=" + strings.TrimPrefix(first, "/.seawall/receipts/")
	s.Get(first, pageLoad, cookie).Want(303, "Location: "+answer)
	s.Get(answer, pageLoad, cookie).Want(200, "Set-Cookie: a=1; Path=/\nb=2; Path=/").WantBody("xxxxx")
	for _, url := range []string{first, answer} {
		s.Get(url, pageLoad, theirCookie).Want(403, "Seawall-Reason: not_the_sender")
	}
	wantFetches(t, s.Stack, 2)

	// One who has seen the answer, and sends the form from that page, wants another order.
	s.Do("POST", answer, "200 5", append([]string{cookie}, byForm...)...).Want(303)
	awaitFetches(t, s.Stack, 3)
	if got := s.Origin.Last(); got.URL.RequestURI() != "/orders/new?day=2" || got.Header.Get("Cookie") != "" {
		t.Errorf("the origin got %s with %q", got.URL, got.Header)
	}

	// A form that has failed is the same write when it is sent again.
	s.Origin.Handle(status(404))
	again := func() string {
		return s.Do("POST", "/orders", "200 2", append([]string{cookie, "Prefer: wait=20"}, byForm...)...).Want(303).Header.Get("Location")
	}
	failed := again()
	awaitReceipt(t, s.Stack, failed, `"failed","status":404`)
	s.Origin.Handle(answerAsAsked)
	if retried := again(); retried != failed {
		t.Errorf("%s was sent again as %s", failed, retried)
	}
	awaitReceipt(t, s.Stack, failed, `"done","status":200`)

	// An answer without a page must not leave the browser on the one that waits.
	empty := s.Do("POST", "/orders", "204 0", append([]string{cookie, "Prefer: wait=20"}, byForm...)...).Want(303).Header.Get("Location")
	s.Get(empty+"/response", pageLoad, cookie).Want(200, "Seawall-State: done", "Set-Cookie: a=1; Path=/\nb=2; Path=/")

	// Without Redis, the two taps may reach different replicas.
	other := rig.Start(t, rig.Options{Config: s.shared + top.route(""), Files: map[string]string{"keys.json": s.keys(t)}})
	s.redis.Servers[0].Process.Kill()
	for _, replica := range []*rig.Stack{s.Stack, other} {
		replica.Get(first)
		replica.AwaitMetric("seawall_buffer_shared", 0)
	}
	rig.Eventually(t, "two taps in one minute have one receipt", func() bool {
		body, header := fmt.Sprint("200 1 ", time.Now().UnixNano()), append([]string{cookie}, byForm...)
		return s.Do("POST", "/orders", body, header...).Want(303).Header.Get("Location") == other.Do("POST", "/orders", body, header...).Header.Get("Location")
	})
	s.Do("POST", "/orders", "200 1", byScript...).Want(202, "Content-Type: application/json")
}
