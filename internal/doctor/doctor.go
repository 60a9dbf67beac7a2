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
	"seawall/internal/web"
)

// Options say what is examined.
type Options struct {
	File *config.File
	// URL is the edge as visitors reach it.
	URL *url.URL
	// Header is sent with every request, for an edge that wants a login or a Host.
	Header web.Header
	TLS    *tls.Config
	// Client, if valid, is the address that the edge should take this machine for.
	Client netip.Addr
	// Streams is how many requests are held at once, at most.
	Streams int
	// Admins ask replicas directly, by a name for each. Others are met through the edge.
	Admins map[string]func(context.Context) (Replica, error)
}

// A Finding is the result of one check.
type Finding struct {
	Check string `json:"check"`
	// Detail says what was seen.
	Detail string `json:"detail"`
	// Fix is empty if nothing is wrong.
	Fix string `json:"fix,omitzero"`
}

type examination struct {
	Options
	client *http.Client
	found  func(Finding)
	// pass says that ext_authz must be passed to reach ext_proc.
	pass bool
}

// Examine runs each check in turn, and gives its finding to found. It fails only if ctx ends.
func Examine(ctx context.Context, opts Options, found func(Finding)) error {
	// A connection for each request meets many replicas, and no limit of streams.
	transport := &http.Transport{TLSClientConfig: opts.TLS, DisableKeepAlives: true, Proxy: http.ProxyFromEnvironment}
	e := &examination{Options: opts, client: &http.Client{
		Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	e.found = func(f Finding) {
		if ctx.Err() == nil {
			found(f)
		}
	}
	first, reached := e.checkFilter(ctx)
	if reached {
		e.checkAddress(ctx)
		if !first.ExtAuthz {
			e.checkBodyFormat(first)
			e.checkOverridesAndMetadata(ctx)
		}
		if e.checkTimeout(ctx) {
			e.checkBreakers(ctx)
		}
	}
	e.checkReplicas(ctx, reached)
	return ctx.Err()
}

func (e *examination) fine(check, format string, args ...any) {
	e.found(Finding{Check: check, Detail: fmt.Sprintf(format, args...)})
}

func (e *examination) fault(check, fix, format string, args ...any) {
	e.found(Finding{Check: check, Detail: fmt.Sprintf(format, args...), Fix: fix})
}

// A probe is one request to the endpoint.
type probe struct {
	hold   time.Duration
	body   int // bytes
	header web.Header
}

// A reply is what came of a probe. Its Report is set if err is nil.
type reply struct {
	Report
	err         error
	header      http.Header
	body        string
	sent, ended time.Time
}

// A strangeAnswer is one that holds no report.
type strangeAnswer struct{ status, reason string }

func (a strangeAnswer) Error() string {
	if a.reason != "" {
		return fmt.Sprintf("the sidecar answered %s (%q)", a.status, a.reason)
	}
	return "Envoy or the origin answered " + a.status
}

func (e *examination) send(ctx context.Context, p probe) (r reply) {
	ctx, cancel := context.WithTimeout(ctx, p.hold+30*time.Second)
	defer cancel()
	query := url.Values{HoldParameter: {p.hold.String()}}
	if e.pass {
		query.Set(PassParameter, "1")
	}
	target := e.URL.ResolveReference(&url.URL{Path: config.OwnPrefix + "/" + Path, RawQuery: query.Encode()})
	// No cache on the way keeps the answer to a POST.
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(make([]byte, p.body)))
	if err != nil {
		return reply{err: err}
	}
	req.Header.Set(Header, proof(e.File, time.Now()))
	req.Header.Set("User-Agent", "seawall-doctor")
	for _, f := range slices.Concat(e.Header, p.header) {
		req.Header.Set(f.Name, f.Value)
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)

	r.sent = time.Now()
	resp, err := e.client.Do(req)
	if r.ended = time.Now(); err != nil {
		r.err = errors.Unwrap(err) // without the URL
		return r
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10)) // a cut body is no sample
	r.header, r.body = resp.Header, string(body)
	if json.Unmarshal([]byte(resp.Header.Get(Header)), &r.Report) != nil {
		r.err = strangeAnswer{resp.Status, resp.Header.Get("Seawall-Reason")}
	}
	return r
}
