package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"seawall/envoy"
	"seawall/internal/app/proc"
	"seawall/internal/config"
)

// headerBytes is the size of a shopper's header lines.
const headerBytes = 4 << 10

// acceptingSuite compares what a write with large headers costs the sidecar with what it cost the first release's.
func acceptingSuite(ctx context.Context, l *lab) error {
	_, client, kafka, err := l.startKafka(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	redis, err := l.startRedis(ctx)
	if err != nil {
		return err
	}
	shoppers := make([]string, 1000)
	for i := range shoppers {
		shoppers[i] = shopperHeader(int64(i))
	}
	body := orderJSON(bodyBytes)
	var keys atomic.Int64
	var contenders []*contender
	for _, path := range []struct {
		name, config string
		request      func(n int64) string
	}{
		{"without Redis", "", func(n int64) string { return post(body, shoppers[n%1000]) }},
		{"with Redis and keys", redis.config(), func(n int64) string {
			return post(body, shoppers[n%1000], fmt.Sprintf("Idempotency-Key: 8e03978e-40d5-43e8-bc93-%012x", keys.Add(1)))
		}},
	} {
		if !strings.Contains(path.name, l.only) {
			continue
		}
		ours, err1 := l.seawall(ctx, kafka+path.config+bufferedRoute)
		theirs, err2 := l.firstRelease(ctx, kafka+path.config+bufferedRoute)
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		peer := &contender{name: "first release, " + path.name, edge: theirs, request: path.request, status: http.StatusAccepted}
		contenders = append(contenders, peer,
			&contender{name: "Seawall, " + path.name, edge: ours, request: path.request, status: http.StatusAccepted, peers: []*contender{peer}})
	}
	return l.race(ctx, contenders)
}

// firstRelease starts that release's sidecar behind the Envoy that this one would have.
func (l *lab) firstRelease(ctx context.Context, text string) (*edge, error) {
	e, err := l.Configure(keysLine + text)
	if err != nil {
		return nil, err
	}
	sidecar, err := l.Keep(proc.StartSidecar(ctx, l.released, e.Path, e.File.Listen.GRPC, "--pprof"))
	if err != nil {
		return nil, fmt.Errorf("--released: %w", err)
	}
	return l.startEnvoy(ctx, &edge{service: sidecar, file: e.File}, func(listen config.Address) ([]byte, error) {
		return envoy.Bootstrap(e.File, envoy.Options{Listen: listen, Upstream: l.Origin, TrustedHops: 1})
	})
}

// shopperHeader returns the header lines of a script's request on a shop's page, for a shopper who is
// logged in. Nobody checks the token's signature, so it is random.
func shopperHeader(n int64) string {
	encode := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	claims := fmt.Sprintf(`{"iss":"https://login.shop.example/","sub":"user-%d","aud":"shop","exp":%d,"scope":"openid profile orders","sid":%q,"ctx":%q}`,
		n, time.Now().Add(24*time.Hour).Unix(), randomText(36), randomText(200))
	cookies := []string{"lang=en", "currency=EUR", "logged_in=true"}
	for _, c := range []struct {
		name string
		size int
	}{
		{"sessionid", 32}, {"csrftoken", 32}, {"_ga", 26}, {"_ga_7QX2K9", 60}, {"_gid", 26}, {"_gcl_au", 25}, {"_fbp", 36}, {"_hjSessionUser_1", 140},
		{"ajs_anonymous_id", 36}, {"OptanonConsent", 420}, {"__cf_bm", 170}, {"AWSALB", 124}, {"AWSALBCORS", 124}, {"cart", 280},
	} {
		cookies = append(cookies, c.name+"="+randomText(c.size))
	}
	head := strings.Join([]string{
		forwardedFor(n), "Content-Type: application/json", "Accept: application/json", "Accept-Language: en-GB,en;q=0.9", "Accept-Encoding: gzip, deflate, br, zstd",
		"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
		"Origin: https://shop.example", "Referer: https://shop.example/checkout/confirm", "Sec-Fetch-Dest: empty", "Sec-Fetch-Mode: cors", "Sec-Fetch-Site: same-origin",
		"X-CSRFToken: " + randomText(64),
		"Authorization: Bearer " + encode(`{"alg":"RS256","typ":"JWT","kid":"2027-01"}`) + "." + encode(claims) + "." + encode(randomText(256)),
		"Cookie: " + strings.Join(cookies, "; ") + "; recently_viewed=",
	}, "\r\n")
	return head + randomText(headerBytes-len(head))
}

func randomText(size int) string {
	random := make([]byte, size)
	rand.Read(random)
	return base64.RawURLEncoding.EncodeToString(random)[:size]
}

// orderJSON returns an order of about this size, which does not compress well.
func orderJSON(size int) string {
	var items []string
	for used := 0; used < size; used += len(items[len(items)-1]) + 1 {
		items = append(items, fmt.Sprintf(`{"sku":%q,"quantity":%d}`, randomText(40), 1+len(items)%3))
	}
	return `{"items":[` + strings.Join(items, ",") + `]}`
}
