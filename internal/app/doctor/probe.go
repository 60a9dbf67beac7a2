package doctor

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"seawall/internal/config"
	"seawall/internal/loop"
	"seawall/internal/probe"
	"seawall/internal/web"
)

// A request is one probe.
type request struct {
	// sample, if set, has the method, the host and the target of a route, in place of the endpoint's.
	sample *web.Request
	hold   time.Duration
	body   int // bytes
	header web.Header
}

// A reply is what came of a probe. Its Report is set if err is nil.
type reply struct {
	probe.Report
	err         error
	header      http.Header
	body        string
	sent, ended time.Time
}

// An unexpectedAnswer is the error for a response that has no probe.Report.
type unexpectedAnswer struct{ status, reason string }

func (a unexpectedAnswer) Error() string {
	switch a.reason {
	case "":
		return "Envoy or the origin answered " + a.status
	case "sidecar_unavailable", "origin_unreachable", "outcome_unknown":
		return fmt.Sprintf("Envoy answered %s (%q)", a.status, a.reason)
	default:
		return fmt.Sprintf("Seawall answered %s (%q)", a.status, a.reason)
	}
}

var errOverloaded = errors.New("the request was beyond Envoy's --max-rate or --max-memory")

// newClient returns a client that follows no redirect. Each request has its own connection, so that
// the probes reach many replicas and are not bounded by a connection's limit of streams.
func newClient(trust *tls.Config) *http.Client {
	return &http.Client{
		Transport:     &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true, Proxy: http.ProxyFromEnvironment},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// send sends a probe. It retries for a few seconds while Envoy is overloaded, which the doctor
// itself may have caused.
func (e *examination) send(ctx context.Context, p request) reply {
	r := e.sendOnce(ctx, p)
	for tries := 0; errors.Is(r.err, errOverloaded) && tries < 4 && loop.Sleep(ctx, time.Second); tries++ {
		r = e.sendOnce(ctx, p)
	}
	return r
}

// clientFor returns a client that asks the edge for another host's certificate, since a gateway
// chooses its listener by that name. A URL with an address sends no name, and stays so.
func (e *examination) clientFor(host string) *http.Client {
	if _, err := netip.ParseAddr(e.URL.Hostname()); err == nil {
		return e.client
	}
	named := cmp.Or(e.TLS.Clone(), new(tls.Config))
	named.ServerName = host
	return newClient(named)
}

func (e *examination) sendOnce(ctx context.Context, p request) (r reply) {
	ctx, cancel := context.WithTimeout(ctx, p.hold+30*time.Second)
	defer cancel()
	query := url.Values{probe.HoldParameter: {p.hold.String()}}
	if e.skipAuthz {
		query.Set(probe.PassParameter, "1")
	}
	target := e.URL.ResolveReference(&url.URL{Path: config.OwnPrefix + "/" + probe.Path, RawQuery: query.Encode()})
	// No cache on the way keeps the answer to a POST.
	method, address := http.MethodPost, target.String()
	if p.sample != nil {
		method, address = p.sample.Method, e.URL.Scheme+"://"+e.URL.Host+p.sample.Target
	}
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(make([]byte, p.body)))
	if err != nil {
		return reply{err: err}
	}
	req.Header.Set(probe.Header, probe.Proof(e.File.ProbeSecrets(), time.Now()))
	req.Header.Set("User-Agent", "seawall-doctor")
	for _, f := range slices.Concat(e.Header, p.header) {
		req.Header.Set(f.Name, f.Value)
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	client := e.client
	if p.sample != nil && p.sample.Host != e.host() {
		req.Host, client = p.sample.Host, e.clientFor(p.sample.Host)
	}

	r.sent = time.Now()
	resp, err := client.Do(req)
	r.ended = time.Now()
	if err != nil {
		r.err = errors.Unwrap(err) // without the URL
		return r
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10)) // a truncated body just fails the comparison with probe.Sample
	r.header, r.body = resp.Header, string(body)
	if reason := resp.Header.Get("Seawall-Reason"); reason == "overloaded" {
		r.err = errOverloaded
	} else if json.Unmarshal([]byte(resp.Header.Get(probe.Header)), &r.Report) != nil {
		r.err = unexpectedAnswer{resp.Status, reason}
	}
	return r
}
