package e2e

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"reflect"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/internal/app/proc"
	"seawall/internal/test/rig"
)

// A broker takes seconds to start, so these share one.
func TestBuffer(t *testing.T) {
	onOneBroker(t, map[string]func(*testing.T, topic){
		"sizes": testWritesAtTheirLimit, "protocols": testWritesByEachProtocol,
		"record": testRecord, "framing": testFraming, "guards": testWriteGuards, "keys": testIdempotencyKeys, "logins": testKafkaLogins,
		"refusing broker": testRefusingBroker, "unsent body": testUnsentBody,
		"delivery": testDelivery, "verdicts": testVerdicts, "bounds": testDrainBounds, "stop": testDrainStop, "members": testDrainMembers,
		"upgrade": testUpgradeFromVersion1, "forms": testBufferedForms, "backlog": testBacklog, "receipts": testReceiptsOutlastRedis, "manual": testBufferManual,
		"whole request": testWholeRequest, "forwarded": testWritesThatCannotWait, "response": testResponseIsTheSenders, "wait": testWaitForResponse,
		"scopes": testKeyScopes, "retry": testRetryAfterFailure, "rotation": testSealedThroughRotation, "idempotent": testIdempotentOrigin,
		"killed": testKilledDrain, "deploy": testDeployOfTheShop, "stuck": testStuckSenders, "retention": testRetention,
		"recreated": testTopicMadeAgain, "restart without redis": testRestartWithoutRedis,
	})
}

// onOneBroker gives each test a topic of its name.
func onOneBroker(t *testing.T, tests map[string]func(*testing.T, topic)) {
	t.Parallel()
	k := rig.StartKafka(t)
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			top := topic{k, strings.ReplaceAll(name, " ", "-")}
			k.Create(t, top.name, top.name+"-dead")
			test(t, top)
		})
	}
}

// stack is start for a test that is parallel already, or must not be.
func stack(t *testing.T, config string, handler http.HandlerFunc) *rig.Stack {
	return rig.Start(t, rig.Options{Config: config, Handler: handler})
}

const withKeys = "keys_file: keys.json\n"

type topic struct {
	*rig.Kafka
	name string
}

func (top topic) route(settings string) string {
	return fmt.Sprintf("routes: [{name: orders, match: {prefix: /orders}, buffer: {topic: %s, %s}}]\n", top.name, settings)
}

func (top topic) records(t *testing.T) []*kgo.Record {
	return rig.Records(t, top.Address.Address, top.name)
}

func headersOf(r *kgo.Record) map[string]string {
	all := map[string]string{}
	for _, h := range r.Headers {
		all[h.Key] += string(h.Value)
	}
	return all
}

func receiptOf(r *rig.Response) string { return r.Want(202).Header.Get("Location") }

func testRecord(t *testing.T, top topic) {
	s := stack(t, top.Config+`keys_file: keys.json
rooms: {sale: {capacity: 5}}
routes:
  - {match: {prefix: /orders}, room: sale, buffer: {topic: record, headers: [X-Tenant]}}
  - {match: {prefix: /listed}, room: sale, buffer: {topic: record, headers: [cookie, authorization]}}`, nil)
	body := make([]byte, 100_000)
	rand.NewChaCha8([32]byte{1}).Read(body)
	pass := s.Pass("sale", "ada")
	header := []string{
		"Seawall-Token: " + pass, "Content-Type: application/octet-stream", "Authorization: Bearer secret", "Cookie: cart=7; seawall_sale=" + pass,
		"X-Tenant: caf\xe9", "X-Other: 1", "Seawall-Visitor: forged", "Seawall-Receipt: forged",
		"Traceparent: 00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
	}
	r := s.Do("PUT", "/orders/7?a=%20b", string(body), append(header, `Idempotency-Key: "first"`)...).Want(202, "Cache-Control: no-store")
	receipt := strings.TrimPrefix(receiptOf(r), "/.seawall/receipts/")
	if want := fmt.Sprintf(`{"receipt":%q,"state":"queued"}`, receipt); r.Body != want || len(receipt) < 26 {
		t.Errorf("got %s", r)
	}
	s.Do("POST", "/listed", "", header...).Want(202)

	records := top.records(t)
	got := headersOf(records[0])
	if at, err := time.Parse(time.RFC3339, got["seawall-time"]); err != nil || !at.Equal(records[0].Timestamp) {
		t.Errorf("the time is %q, and the record's %v", got["seawall-time"], records[0].Timestamp)
	}
	delete(got, "seawall-time")
	delete(got, "seawall-sealed")
	// The key and the idempotency key are stored, so they must never change.
	want := map[string]string{
		"seawall-format": "1", "seawall-method": "PUT", "seawall-host": "shop.example", "seawall-path": "/orders/7?a=%20b",
		"seawall-receipt": receipt, "seawall-visitor": "ada", "seawall-room": "sale", "seawall-client-key": "first",
		"idempotency-key": "1f66a4af-1db7-857f-8b20-91043e51fe64", "content-type": "application/octet-stream", "x-tenant": "caf\xe9",
		"traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", "seawall-fingerprint": "bdc39cf57dc0a00f8e4b18bf87f60ed6",
	}
	if !reflect.DeepEqual(got, want) || !bytes.Equal(records[0].Value, body) || string(records[0].Key) != "030f43fd25af6f659941a53e456795a2" {
		t.Errorf("got the key %s, %d bytes and\n%q\nwant\n%q", records[0].Key, len(records[0].Value), got, want)
	}
	if got = headersOf(records[1]); got["cookie"] != "" || got["authorization"] != "" || records[1].Value == nil {
		t.Errorf("got %q, and the value %#v", got, records[1].Value)
	}
	// Without Redis nobody learns what became of it.
	s.Get(receiptOf(r)).WantBody(fmt.Sprintf(`{"receipt":%q,"state":"unknown"}`, receipt))
	wantFetches(t, s, 0)
}

func chunked(body, trailers string) string {
	if body != "" {
		body = fmt.Sprintf("%x\r\n%s\r\n", len(body), body)
	}
	return body + "0\r\n" + trailers + "\r\n"
}

// doHTTP2 sends a body, with or without its length, and perhaps a trailer.
func doHTTP2(t *testing.T, s *rig.Stack, body string, length, trailer bool) int {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	req, err := http.NewRequest("POST", "http://"+s.Address+"/orders", io.NopCloser(strings.NewReader(body)))
	rig.Must(t, err)
	if req.ContentLength = -1; length {
		req.ContentLength = int64(len(body))
	}
	if trailer {
		req.Trailer = http.Header{"Checksum": {"1"}}
	}
	resp, err := transport.RoundTrip(req)
	rig.Must(t, err)
	defer resp.Body.Close()
	return resp.StatusCode
}

func testFraming(t *testing.T, top topic) {
	const limit = 900 << 10
	var stored []string
	for _, envoy := range []rig.Options{{}, {Envoy: "envoy-oldest", EnvoyFlags: []string{"--envoy-version", "1.36"}}} {
		envoy.Config = top.Config + top.route("max_body: 900KiB")
		s := rig.Start(t, envoy)
		for _, size := range []int{0, 1, 70_000, limit, limit + 1, 3 << 20} {
			body, want := strings.Repeat("x", size), 202
			if size > limit {
				want = 413
			}
			note := func(how string, got int, also int) {
				if got != want && got != also {
					t.Errorf("%s, %d bytes, %s: got %d", envoy.Envoy, size, how, got)
				}
				if got == 202 {
					stored = append(stored, body)
				}
			}
			note("length", s.Do("POST", "/orders", body, fmt.Sprint("Content-Length: ", size)).Status, want)
			note("expect", s.Do("POST", "/orders", body, "Expect: 100-continue").Status, want)
			note("chunks", s.Do("POST", "/orders", chunked(body, ""), "Transfer-Encoding: chunked").Status, want)
			note("trailers", s.Do("POST", "/orders", chunked(body, "Checksum: 1\r\n"), "Transfer-Encoding: chunked").Status, want)
			note("HTTP/2", doHTTP2(t, s, body, true, false), want)
			note("HTTP/2 stream", doHTTP2(t, s, body, false, false), want)
			note("HTTP/2 trailers", doHTTP2(t, s, body, true, true), map[bool]int{true: 413, false: want}[size == 0])
			note("HTTP/2 stream with trailers", doHTTP2(t, s, body, false, true), 413)
		}
		// The head is enough to refuse this one.
		r := s.Do("POST", "/orders", "", "Content-Length: 99999999").WantRefusal(413, "body_too_large")
		if r.JSON()["max_bytes"] != float64(limit) {
			t.Errorf("got %s", r)
		}
		wantFetches(t, s, 0)
	}

	top.wantStored(t, stored)
}

func testWriteGuards(t *testing.T, top topic) {
	config := top.Config + `keys_file: keys.json
cors: {origins: ["https://www.shop.example"]}
rooms: {sale: {capacity: 5}}
limits: {once: {key: token, rate: 1/h}}
workloads: {shop: {ready: {urls: ["http://` + rig.FreeAddress(t).Address + `"]}, per_pod: {rps: 10}, hold: 30s}}
routes:
  - {match: {prefix: /orders}, room: sale, limits: [once], buffer: {topic: guards}}
  - {match: {prefix: /cold}, workload: shop, buffer: {topic: guards}}
  - {match: {prefix: /open}, buffer: {topic: guards}}`
	s := stack(t, config, nil)
	pass := "Seawall-Token: " + s.Pass("sale", "ada")
	s.Do("POST", "/orders", "1").WantRefusal(403, "token_missing")
	r := s.Do("POST", "/orders", "2", pass, "Origin: https://www.shop.example").Want(202, "RateLimit-Policy: \"once\";q=1;w=3600")
	wantText(t, r.Header.Get("Access-Control-Expose-Headers"), "Location")
	s.Do("POST", "/orders", "3", pass).WantRefusal(429, "rate_limited")
	s.Do("DELETE", "/cold", "4").Want(202) // it waits for no pod

	for _, target := range []string{"/OPEN", "/x/../open", "/open/../admin", "/%6fpen"} {
		s.Do("POST", target, "5").WantRefusal(400, "ambiguous_path")
	}
	s.Do("POST", "/open", "6", "Content-Type: application/grpc").Want(200, "Grpc-Message: not_bufferable")
	s.Do("POST", "/open", "", "Connection: upgrade", "Upgrade: websocket").WantRefusal(400, "not_bufferable")
	s.Do("POST", "/open", "7", "Via: 1.1 cdn, 1.1 seawall-drain").WantRefusal(508, "write_loop")
	for _, key := range []string{`""`, strings.Repeat("k", 256), "caf\xe9", "a\r\nIdempotency-Key: b"} {
		s.Do("POST", "/open", "8", "Idempotency-Key: "+key).WantRefusal(400, "key_invalid")
	}
	s.Get("/.seawall/receipts/nonsense").WantRefusal(404, "not_found")
	s.Do("POST", receiptOf(r), "").WantRefusal(405, "wrong_method")
	wantFetches(t, s, 0)
	s.Get("/open").WantBody("origin")

	wantRecords := func() {
		if got := len(top.records(t)); got != 2 {
			t.Errorf("got %d records", got)
		}
	}
	wantRecords()

	rig.SidecarOnly(t, deadSidecar)
	s.Sidecar.Kill()
	s.Do("POST", "/open", "9").Want(503)
	wantFetches(t, s, 1)

	blind := rig.Start(t, rig.Options{EnvoyFlags: []string{"--filter", "extauthz"}})
	blind.Reloading("error", func() { blind.Configure(config) })
	wantText(t, blind.Sidecar.Output(), "kafka has changed, which takes a restart")
	if _, page := blind.AdminGet("/metrics"); strings.Contains(page, "seawall_buffer_bytes") {
		t.Error("a file without kafka has a buffer")
	}
	blind.Sidecar.Kill()
	blind.StartSidecar()
	blind.Do("POST", "/open", "10").WantRefusal(501, "needs_ext_proc")
	wantFetches(t, blind, 0)
	wantRecords()
}

func testIdempotencyKeys(t *testing.T, top topic) {
	redis := rig.StartRedis(t)
	config := top.Config + redis.Config + top.route("")
	a, b := stack(t, config, nil), stack(t, config, nil)
	const key = "Idempotency-Key: k1"
	first := receiptOf(a.Do("POST", "/orders", "one", key))
	for _, s := range []*rig.Stack{a, b, b} {
		s.Do("POST", "/orders", "two", key).WantRefusal(422, "key_reused")
		s.Do("POST", "/orders/other", "one", key).WantRefusal(422, "key_reused")
		s.Do("POST", "/orders", "one", `Idempotency-Key: "k1"`).Want(202, "Location: "+first)
	}
	if other := receiptOf(b.From("127.0.0.2").Do("POST", "/orders", "two", key)); other == first {
		t.Error("another address got the same receipt")
	}
	if got := len(top.records(t)); got != 2 {
		t.Errorf("got %d records", got)
	}

	twins := rig.Crowd(20, func(i int) *rig.Response {
		return []*rig.Stack{a, b}[i%2].Do("POST", "/orders", "one", "Idempotency-Key: k2")
	})()
	for _, r := range twins {
		r.Want(202, "Location: "+receiptOf(twins[0]))
	}
	for _, name := range redis.Servers[0].Keys(t.Context(), "*:v1:[kr]*").Val() {
		if ttl := redis.Servers[0].TTL(t.Context(), name).Val(); ttl < 23*time.Hour || !regexp.MustCompile(`^seawall:v1:(key|receipt):\w+$`).MatchString(name) {
			t.Errorf("%s lasts for %v", name, ttl)
		}
	}

	redis.Servers[0].Process.Signal(syscall.SIGSTOP)
	alone := receiptOf(a.Do("POST", "/orders", "one", "Idempotency-Key: k3"))
	a.Do("POST", "/orders", "one", "Idempotency-Key: k3").Want(202, "Location: "+alone)
	a.Do("POST", "/orders", "two", "Idempotency-Key: k3").WantRefusal(422, "key_reused")
	wantText(t, a.Get(alone).Body, `"unknown"`)
	a.AwaitMetric("seawall_buffer_shared", 0)
}

func testKafkaLogins(t *testing.T, top topic) {
	config := func(mechanism, password string) string {
		return fmt.Sprintf("kafka: {brokers: ['%s'], tls: {ca_file: kafka.crt, cert_file: kafka.crt, key_file: kafka.key},\n"+
			"  sasl: {mechanism: %s, username: seawall, password_file: %s}}\n", top.Secure, mechanism, password)
	}
	s := rig.Start(t, rig.Options{Files: top.Files, Config: config("plain", "kafka.password") + top.route("")})
	restart := func(kafka string) {
		s.Sidecar.Kill()
		s.Configure(kafka + top.route(""))
		s.StartSidecar()
	}
	for _, mechanism := range []string{"plain", "SCRAM-SHA-256", "scram-sha-512"} {
		restart(config(mechanism, "kafka.password"))
		s.Do("POST", "/orders", mechanism).Want(202)
	}
	s.StartDrain(config("scram-sha-512", "kafka.password") + top.drain(s.Origin, ""))
	awaitFetches(t, s, 3)

	s.Write("wrong.password", "not-the-password")
	restart(config("plain", "wrong.password"))
	s.Do("POST", "/orders", "x").WantRefusal(503, "write_not_stored")
	if log := s.Sidecar.Output(); !strings.Contains(log, "SASL_AUTHENTICATION_FAILED") || strings.Contains(log, "not-the-password") {
		t.Errorf("the log is %s", log)
	}
}

func testRefusingBroker(t *testing.T, top topic) {
	rig.Must(t, proc.CreateTopics(t.Context(), top.Dial(t), 1, map[string]*string{"max.message.bytes": new("2000"), "cleanup.policy": new("compact")}, "narrow"))
	s := stack(t, top.Config+rig.StartRedis(t).Config+`routes:
  - {match: {prefix: /missing}, buffer: {topic: missing}}
  - {match: {prefix: /narrow}, buffer: {topic: narrow}}
  - {match: {prefix: /lone}, buffer: {topic: refusing-broker}}`, nil)
	s.Do("POST", "/narrow", strings.Repeat("x", 3000), "Idempotency-Key: k").WantRefusal(413, "body_too_large")
	for range 2 {
		if r := s.Do("POST", "/missing", "x", "Idempotency-Key: k").WantRefusal(503, "write_not_stored").Want(503, "Retry-After: 1"); r.JSON()["outcome"] != "not_stored" {
			t.Errorf("got %s", r)
		}
	}
	// A key under which nothing was stored is free again.
	s.Do("POST", "/narrow", "y", "Idempotency-Key: k").Want(202)
	rig.Eventually(t, "the topics are inspected", func() bool { return strings.Count(s.Sidecar.Output(), "not fit for writes") == 4 })
	wantText(t, s.Sidecar.Output(), "missing cannot be used", "narrow keeps only a visitor's last write", "narrow takes only 2000 bytes", "refusing-broker can lose writes")
}

func testUnsentBody(t *testing.T, top topic) {
	s := rig.Start(t, rig.Options{Config: top.Config + top.route(""), ServeFlags: []string{"--drain-timeout", "1s"}})
	half := func() *rig.Call {
		call := s.Begin("POST", "/orders", "half", "Content-Length: 8")
		s.Do("POST", "/orders", "whole").Want(202) // by now Envoy has asked about the other
		return call
	}
	half().HangUp()
	s.AwaitMetric(`seawall_requests_total{outcome="abandoned",route="orders"}`, 1)

	finishing, stalled := half(), half()
	s.Sidecar.Signal(syscall.SIGTERM)
	rig.Eventually(t, "it drains", func() bool { return strings.Contains(s.Sidecar.Output(), "draining") })
	io.WriteString(finishing.Conn, "more")
	finishing.Await().Want(202)
	stalled.Await().WantRefusal(503, "shutting_down")
	wantFetches(t, s, 0)
	if got := len(top.records(t)); got != 4 {
		t.Errorf("got %d records", got)
	}
}
