package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/internal/wire"
)

// A collector keeps the spans that it is sent by OTLP, each as its attributes.
type collector struct {
	*rig.Origin
	mu    sync.Mutex // guards the rest
	sent  string
	spans []map[string]string
}

func startCollector(t *testing.T) *collector {
	c := new(collector)
	c.Origin = rig.StartOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.sent += string(body)
		var reader wire.Reader
		scope := reader.Field(reader.Field(body[5:], 1).Bytes, 2).Bytes // resource_spans.scope_spans, after gRPC's frame
		for number, span := range reader.Fields(scope) {
			attributes := map[string]string{}
			for number, attribute := range reader.Fields(span.Bytes) {
				if number == 9 {
					attributes[reader.Field(attribute.Bytes, 1).String()] = reader.Field(reader.Field(attribute.Bytes, 2).Bytes, 1).String()
				}
			}
			if number == 2 {
				c.spans = append(c.spans, attributes)
			}
		}
		setHeader(w, "Content-Type: application/grpc", "Grpc-Status: 0")
	})
	return c
}

func (c *collector) awaitSpan(t *testing.T, name, value string) (span map[string]string) {
	t.Helper()
	rig.Eventually(t, "a span has "+name, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		i := slices.IndexFunc(c.spans, func(span map[string]string) bool { return span[name] == value })
		if i >= 0 {
			span = c.spans[i]
		}
		return i >= 0
	})
	return span
}

// startTLSOrigin returns the flags that make Envoy use it. It speaks only TLS 1.3.
func startTLSOrigin(t *testing.T, handler http.Handler) []string {
	cert, address, authority := rig.NewCertificate(t), rig.FreeAddress(t), filepath.Join(t.TempDir(), "origin.pem")
	rig.WriteFile(t, authority, cert.PEM)
	listener, err := net.Listen("tcp", address.Address)
	rig.Must(t, err)
	server := &http.Server{Handler: handler, TLSConfig: cert.TLS, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	server.TLSConfig.MinVersion = tls.VersionTLS13
	go func() { _ = server.ServeTLS(listener, "", "") }()
	t.Cleanup(func() { server.Close() })
	return []string{"--upstream", address.Address, "--upstream-tls", "--upstream-ca", authority}
}

// awaitLogLine returns the line of an access log that has this path.
func awaitLogLine(t *testing.T, file, path string) (entry map[string]any) {
	t.Helper()
	rig.Eventually(t, "the access log has "+path, func() bool {
		text, _ := os.ReadFile(file)
		for line := range strings.Lines(string(text)) {
			if entry = nil; json.Unmarshal([]byte(line), &entry) == nil && entry["path"] == path {
				return true
			}
		}
		return false
	})
	return entry
}

func wantEntries(t *testing.T, entry map[string]any, want map[string]any) {
	t.Helper()
	for name, value := range want {
		if entry[name] != value {
			t.Errorf("want %s to be %v in %v", name, value, entry)
		}
	}
}

// sendAfter sends a preamble, and then a GET, on a connection of its own.
func sendAfter(t *testing.T, address, preamble, target string, secure bool) string {
	conn, err := net.Dial("tcp", address)
	rig.Must(t, err)
	defer conn.Close()
	io.WriteString(conn, preamble)
	if secure {
		conn = tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
	}
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: shop.example\r\nConnection: close\r\n\r\n", target)
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func TestAnEdgeWithAllThatProductionNeeds(t *testing.T) {
	t.Parallel()
	var (
		traces, log, plain = startCollector(t), filepath.Join(t.TempDir(), "access.log"), rig.FreeAddress(t)
		balanced           = rig.FreeAddress(t) // the rig's own address is then that of cache.replay
		origin             = rig.StartOrigin(t, nil)
		slow, release      = held(numbered("Cache-Control: public, max-age=600"))
		stale              = numbered("Cache-Control: public, max-age=10", "Age: 20")
	)
	origin.Handle(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/catalog/slow":
			slow(w, r)
		case "/catalog/stale":
			stale(w, r)
		}
	})
	opts := sale("capacity: 1, lanes: {fans: {codes_file: fans.csv, share: 50%}}",
		"  - {name: catalog, match: {prefix: /catalog}, cache: {ttl: 1h, stale_while_revalidate: 1h, max_wait: 10s, fill_timeout: 10s}}",
		"  - {name: hook, match: {prefix: /hook}, bypass: true}", `cache: {replay: "http://$ENVOY"}`)
	opts.Files["fans.csv"], opts.HTTPS, opts.Origin = "code\nSECRETCODE1\n", true, origin
	opts.EnvoyFlags = append(startTLSOrigin(t, origin), "--access-log", log, "--otlp", traces.Address().Address, "--proxy-protocol", "--listen", balanced.Address, "--redirect-http", plain.Address)
	opts.EnvoyArgs = []string{"--file-flush-interval-msec", "100"}
	s := rig.Start(t, opts)

	// The log names the route, the reason, the cache's result and the visitor, and holds no secret.
	inside, waiter := arrive(t, s.Client).is("admitted"), arrive(t, s.Client).is("waiting")
	s.Get("/buy/in?q=SECRETQUERY", "Seawall-Token: "+inside.token, "Cookie: a=SECRETCOOKIE", "Referer: https://shop.example/?SECRETREFERER").Want(200)
	visitor := origin.Last().Header.Get("Seawall-Visitor")
	wantEntries(t, awaitLogLine(t, log, "/buy/in"), map[string]any{"route": "buy", "visitor": visitor, "status": 200.0, "reason": nil})
	s.Get("/buy/out").Want(403)
	wantEntries(t, awaitLogLine(t, log, "/buy/out"), map[string]any{"route": "buy", "visitor": nil, "reason": "token_missing"})
	s.Get("/buy/wait", pageLoad, "Cookie: seawall_sale.a="+waiter.ticket).Want(429)
	wantEntries(t, awaitLogLine(t, log, "/buy/wait"), map[string]any{"visitor": strings.ReplaceAll(fmt.Sprint(waiter.answer["reference"]), "-", ""), "reason": "queued"})
	s.Get("/.seawall/rooms/sale/join?code=SECRETCODE1", pageLoad).Want(302)
	s.Get("/.seawall/receipts/SECRETRECEIPT/response")
	s.Get("/hook", "User-Agent: \"odd\xff").Want(200)
	if origin.Last().TLS == nil || origin.Last().Header.Get("Seawall-Notes") != "" {
		t.Errorf("the origin got %v", origin.Last())
	}

	// A trace shows how long a request was held.
	leader := lead(t, s, "/catalog/slow")
	follower := follow(s, 1, "/catalog/slow")
	time.Sleep(50 * time.Millisecond) // this is the least that it is held for
	release()
	leader.Await().Want(200)
	follower()[0].Want(200)
	span := traces.awaitSpan(t, "seawall.cache", "collapsed")
	if heldFor, _ := strconv.Atoi(span["seawall.held_ms"]); heldFor < 50 || span["seawall.route"] != "catalog" {
		t.Errorf("the span has %v", span)
	}

	// A load balancer names the client, on either listener.
	const balancer = "PROXY TCP6 2001:db8::7 2001:db8::1 50000 443\r\n"
	wantText(t, sendAfter(t, balanced.Address, balancer, "/proxied", true), "HTTP/1.1 200")
	wantEntries(t, awaitLogLine(t, log, "/proxied"), map[string]any{"client": "2001:db8::7", "route": "-"})
	wantText(t, sendAfter(t, plain.Address, balancer, "/a?b=SECRETQUERY", false), "HTTP/1.1 308", "location: https://shop.example/a?b=SECRETQUERY\r\n")
	if answer := sendAfter(t, balanced.Address, "", "/unannounced", true); answer != "" {
		t.Errorf("without a PROXY header, the answer is %s", answer)
	}
	s.Get("/last").Want(200)

	// Background refreshes and the doctor still work.
	s.Get("/catalog/stale").WantBody("1")
	rig.Eventually(t, "the copy has been refreshed", func() bool { return s.Get("/catalog/stale").Body != "1" })
	if lost := s.Metric("seawall_cache_lost_replays_total"); lost > 0 || s.Metric(`seawall_cache_lookups_total{result="replay",route="catalog"}`) == 0 {
		t.Errorf("%v refreshes were lost, or none was sent", lost)
	}
	awaitLogLine(t, log, "/last")
	text, err := os.ReadFile(log)
	rig.Must(t, err)
	for line := range strings.Lines(string(text)) {
		if !json.Valid([]byte(line)) {
			t.Errorf("the log has %q", line)
		}
	}
	traces.mu.Lock()
	all := string(text) + traces.sent
	traces.mu.Unlock()
	for _, secret := range []string{"SECRET", inside.token, waiter.ticket} {
		if i := strings.Index(all, secret); i >= 0 {
			t.Errorf("the log or a trace has %.300q", all[max(i-100, 0):])
		}
	}
	rig.WantFindings(t, []string{"--config", s.File, "--url", "https://" + s.Address, "--ca-file", filepath.Join(s.Dir, "edge.pem"), "--streams", "0"})
}

func TestTheAccessLogThroughExtAuthz(t *testing.T) {
	rig.UseExtAuthz(t)
	t.Parallel()
	log, opts := filepath.Join(t.TempDir(), "access.log"), sale("capacity: 1")
	opts.Envoy, opts.EnvoyFlags, opts.EnvoyArgs = "envoy-oldest", []string{"--access-log", log, "--envoy-version", "1.36"}, []string{"--file-flush-interval-msec", "100"}
	s := rig.Start(t, opts)
	s.Get("/buy/in", "Seawall-Token: "+s.Pass("sale", "ann")).Want(200)
	s.Get("/buy/out").Want(403)
	wantEntries(t, awaitLogLine(t, log, "/buy/in"), map[string]any{"route": "buy", "visitor": "ann"})
	wantEntries(t, awaitLogLine(t, log, "/buy/out"), map[string]any{"route": "buy", "reason": "token_missing"})
}

func TestTheOriginsCertificateIsChecked(t *testing.T) {
	t.Parallel()
	origin, stranger := rig.StartOrigin(t, nil), filepath.Join(t.TempDir(), "stranger.pem")
	rig.WriteFile(t, stranger, rig.NewCertificate(t).PEM)
	flags := startTLSOrigin(t, origin)
	for _, wrong := range [][]string{{"--upstream-ca", stranger}, {"--upstream-name", "shop.example"}} {
		s := rig.Start(t, rig.Options{Config: "routes: []", EnvoyFlags: slices.Concat(flags, wrong)})
		s.Get("/").Want(503, "Seawall-Reason: origin_unreachable")
	}
	if origin.Count() > 0 {
		t.Error("a request has reached an origin that Envoy should not trust")
	}
}

func TestOneListenerTakesIPv6AndIPv4(t *testing.T) {
	t.Parallel()
	_, port, _ := net.SplitHostPort(rig.FreeAddress(t).Address)
	s := rig.Start(t, rig.Options{
		Config:     "limits: {once: {key: ip, rate: 1/h}}\nroutes: [{limits: once}]",
		EnvoyFlags: []string{"--redirect-http", "[::]:" + port},
	})
	for _, host := range []string{"::1", "127.0.0.1"} {
		wantText(t, sendAfter(t, net.JoinHostPort(host, port), "", "/", false), "HTTP/1.1 308")
	}
	rig.ClientOf(t, "127.0.0.1:"+port).Get("/a", "Host: 127.0.0.1:"+port).Want(308, "Location: https://"+s.Address+"/a")
	wantFetches(t, s, 0)
}
