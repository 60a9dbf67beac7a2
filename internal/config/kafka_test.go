package config

import (
	"strings"
	"testing"
	"time"
)

func TestMistakesAboutKafka(t *testing.T) {
	const good = `kafka: {brokers: [a:9092], tls: {}, timeout: 9s}
routes: [{match: {methods: [POST]}, buffer: {topic: orders.v2, max_body: 1KiB, headers: [X-Tenant]}}]
drains: {orders.v2: {url: "http://shop:8080/", rate: 5/s}}
`
	f, err := load(good)
	if err != nil || f.LongestHold() != 20*time.Second || !f.FailsClosed() || f.Kafka.Secure == nil || f.Drains["orders.v2"].DeadLetter != "orders.v2-dead" {
		t.Fatalf("got %+v, %v", f, err)
	}
	for _, c := range [][3]string{
		{"[a:9092]", "[]", "brokers: missing"},
		{"[a:9092]", `"a:9092,b:9092"`, "brokers[0]: expected one host and its port"},
		{"a:9092", "a", `brokers[0]: expected one host and its port, such as 127.0.0.1:9092, but found "a"`},
		{"a:9092", "unix:/run/kafka.sock", "brokers[0]: expected one host and its port"},
		{"tls: {}", "tls: true", "kafka.tls: expected"},
		{"tls: {}", "tls: ", "kafka.tls: "},
		{"tls: {}", "sasl: {mechanism: GSSAPI}", "expected PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512"},
		{"9s", "200ms", "timeout: expected 2s to 1m"},
		{"kafka: {brokers: [a:9092], tls: {}, timeout: 9s}", "", "buffer: expected kafka at the top"},
		{"topic: orders.v2, ", "", "topic: expected a topic's name"},
		{"1KiB", "1MiB", "max_body: expected at most 900KiB"},
		{"X-Tenant", "Seawall-Token", "headers[0]: expected a header other than seawall-token"},
		{"X-Tenant", `"*"`, "headers[0]: expected a header's full name, such as x-api-key, without a wildcard"},
		{"[POST]", "[GET]", "expected a route that matches a method that writes"},
		{"[POST]", "[HEAD, OPTIONS, QUERY, TRACE]", "expected a route that matches a method that writes"},
		{"8080/", "8080/orders", "each write brings its own path"},
		{"rate: 5/s", "dead_letter: orders.v2", "expected a topic other than the one that is drained"},
		{"5/s}", `5/s}, orders.v2-dead: {url: "http://shop", dead_letter: orders.v2}`, "do not lead back to it"},
		{"rate: 5/s", "tls: {}", "expected a url that begins with https://"},
	} {
		if _, err := load(strings.Replace(good, c[0], c[1], 1)); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q for %q: got %v, want %q", c[1], c[0], err, c[2])
		}
	}
}
