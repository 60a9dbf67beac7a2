package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
)

const relayedRoute = `routes: [{name: page, cache: {ttl: 1h}}]`

// megabytePage has no two equal parts, so a part that is sent in the wrong place is noticed.
var megabytePage = func() string {
	var page strings.Builder
	for i := 0; page.Len() < 1_000_000; i++ {
		fmt.Fprintf(&page, "%09d\n", i)
	}
	return page.String()
}()

func serveMegabytePage(w http.ResponseWriter, r *http.Request) {
	setHeader(w, "Content-Type: text/html", `ETag: "1"`, "Link: </a>", "Link: </b>")
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(megabytePage))
}

func awaitMegabyteHit(t *testing.T, s *rig.Stack, target string) {
	t.Helper()
	rig.Eventually(t, "the page is stored", func() bool {
		return strings.Contains(s.Get(target).WantBody(megabytePage).Header.Get("Cache-Status"), "hit")
	})
}

func TestClientsThatReadNothingCostEnvoyLittle(t *testing.T) {
	for name, window := range map[string]uint32{"small windows": 0, "large windows": 1 << 30} {
		t.Run(name, func(t *testing.T) {
			eachEnvoy(t, nil, func(t *testing.T, opts rig.Options, stats string) {
				opts.Config, opts.Handler = relayedRoute, serveMegabytePage
				s := rig.Start(t, opts)
				awaitMegabyteHit(t, s, "/")
				const hits = `seawall_cache_lookups_total{result="hit",route="page"}`
				idle := peakResidentMiB(t, s.Envoy)
				before := s.Metric(hits)
				for range 3 {
					s.AskWithoutReading("/", 100, window)
				}
				s.AwaitMetric(hits, before+300)

				// Others are still served. Meanwhile Envoy takes all that it will for those who do not read.
				for range 20 {
					s.Get("/").WantBody(megabytePage)
				}
				peak := peakResidentMiB(t, s.Envoy)
				t.Logf("Envoy went from %d MiB to %d", idle, peak)
				bound := 100
				if s.InModule() { // Envoy's process then holds all of Seawall too.
					bound = idle + 50
				}
				if peak >= bound {
					t.Errorf("Envoy has taken %d MiB", peak)
				}
				wantFetches(t, s, 1)
				rig.SidecarOnly(t, theRelay)
				// Only the hits over HTTP/2 were relayed.
				wantText(t, rig.ClientOf(t, stats).Get("/stats/prometheus").Body, `envoy_cluster_upstream_rq_total{envoy_cluster_name="seawall-relay"} 300`)
			})
		})
	}
}

func TestOneConnectionGetsManyLargeHitsAtOnce(t *testing.T) {
	s := start(t, relayedRoute, serveMegabytePage)
	awaitMegabyteHit(t, s, "/")
	client := rig.HTTP2Client(t)
	var readers sync.WaitGroup
	for range 150 {
		readers.Go(func() {
			req, _ := http.NewRequestWithContext(t.Context(), "GET", "http://"+s.Address, nil)
			req.Host, req.Header["User-Agent"] = "shop.example", nil
			resp, err := client.Do(req)
			if err != nil {
				t.Error(err)
				return
			}
			defer resp.Body.Close()
			if body, err := io.ReadAll(resp.Body); err != nil || string(body) != megabytePage {
				t.Errorf("a %d with %d bytes, and the error %v", resp.StatusCode, len(body), err)
			}
		})
	}
	readers.Wait()
	wantFetches(t, s, 1)
}

func TestAPageWithManyLargeHitsLoadsInChromium(t *testing.T) {
	const page = `<script>
Promise.all(Array.from({length: 140}, () => fetch("/large", {cache: "no-store"}).then(r => r.text())))
  .then(all => document.body.textContent = all.filter(text => text.length == 300000).length + " whole, by " +
    performance.getEntriesByType("resource").at(-1).nextHopProtocol)
</script><body>`
	s := rig.Start(t, rig.Options{HTTPS: true, Config: relayedRoute, Handler: func(w http.ResponseWriter, r *http.Request) {
		setHeader(w, "Content-Type: text/html", "Cache-Control: public")
		if r.URL.Path == "/large" {
			_, _ = io.WriteString(w, megabytePage[:300_000])
		} else {
			_, _ = io.WriteString(w, page)
		}
	}})
	browser.Chromium.Open(t, browser.Options{}).Visit(s.URL("shop.example")).Shows("140 whole, by h2")
}

func TestARelayedHitIsLikeAnyOther(t *testing.T) {
	rig.SidecarOnly(t, theRelay)
	eachEnvoy(t, nil, func(t *testing.T, opts rig.Options, stats string) {
		opts.Handler, opts.UnixSocket = serveMegabytePage, opts.Envoy == "envoy"
		opts.Config = "limits: {all: {key: global, rate: 1000/d}}\nroutes: [{limits: all, cache: {ttl: 1h}}]"
		// The origin is written in Go too, and would refuse the second path.
		opts.EditEnvoy = func(bootstrap string) string {
			bootstrap = strings.Replace(bootstrap, "%PROTOCOL%", "HTTP/2", 1) // Go's HTTP/2 client cannot send that path
			return strings.Replace(bootstrap, "{cluster: origin, ", `{cluster: origin, regex_rewrite: {pattern: {regex: "%"}, substitution: "-"}, `, 1)
		}
		s, targets := rig.Start(t, opts), []string{"/", "/100%?a=%"}
		for _, target := range targets {
			awaitMegabyteHit(t, s, target)
		}
		hit := s.Get("/", "Seawall-Relay: forged").WantBody(megabytePage).
			Want(200, "Content-Type: text/html", "Content-Length: 1000000", "Link: </a>\n</b>", "X-Envoy-Upstream-Service-Time:")
		whole := s.Do("HEAD", "/", "").Want(200, "Content-Length: 1000000")
		for name, lines := range whole.Header {
			if len(hit.Header[name]) != len(lines) || len(hit.Header) != len(whole.Header) {
				t.Fatalf("a relayed hit has the header %v, and a HEAD gets %v", hit.Header, whole.Header)
			}
		}
		if part := s.Get("/", "Range: bytes=10-500009").Want(206, "Content-Range: bytes 10-500009/1000000"); part.Body != megabytePage[10:500010] {
			t.Error("a relayed range has other bytes")
		}
		wantText(t, rig.ClientOf(t, stats).Get("/stats/prometheus").Body, `envoy_cluster_upstream_rq_total{envoy_cluster_name="seawall-relay"} 4`)
		wantFetches(t, s, len(targets))
	})
}
