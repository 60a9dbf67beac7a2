package cache

import (
	"log/slog"
	"strings"
	"testing"
	"time"
)

// BenchmarkHit measures a lookup for a response that is in memory.
func BenchmarkHit(b *testing.B) {
	browser := []string{
		"User-Agent: Mozilla/5.0 (X11; Linux x86_64)", "Accept: text/html,*/*;q=0.8", "Accept-Language: en-US,en;q=0.9",
		"Accept-Encoding: gzip, deflate, br, zstd", "Referer: https://shop.example/", `Sec-CH-UA: "Chromium";v="140"`, "Sec-CH-UA-Mobile: ?0",
		"Sec-Fetch-Dest: document", "Sec-Fetch-Mode: navigate", "Sec-Fetch-Site: same-origin", "Upgrade-Insecure-Requests: 1", "Priority: u=0, i",
		"X-Forwarded-For: 192.0.2.1", "X-Forwarded-Proto: https", "X-Request-Id: 1", "X-Envoy-External-Address: 192.0.2.1",
	}
	cookie := "Cookie: sid=" + strings.Repeat("a", 64) + "; _ga=" + strings.Repeat("b", 200)
	for _, c := range []struct {
		name     string
		ttl      time.Duration
		request  []string
		response string
	}{
		{"program", time.Hour, browser[12:], "ETag: a"},
		{"browser", time.Hour, browser, "ETag: a"},
		{"cookie under ttl", time.Hour, append(browser[:16:16], cookie), "ETag: a"},
		{"cookie and public", 0, append(browser[:16:16], cookie), "Cache-Control: public, max-age=3600"},
		{"vary", time.Hour, browser, "Vary: Accept-Encoding, Accept-Language"},
		{"unknown header", time.Hour, append(browser[:16:16], "X-Api-Key: one"), "ETag: a"},
	} {
		b.Run(c.name, func(b *testing.B) {
			cache, policy, req := New(roomy, nil, slog.New(slog.DiscardHandler)), patient, get(c.request...)
			defer cache.Close()
			policy.TTL = c.ttl
			result, _ := cache.Lookup(b.Context(), req, &policy)
			(&visit{Result: result}).answer(200, "body", c.response)
			b.ReportAllocs()
			for b.Loop() {
				if result, _ := cache.Lookup(b.Context(), req, &policy); result.Outcome != Hit {
					b.Fatalf("the outcome is %q", result.Outcome)
				}
			}
		})
	}
}
