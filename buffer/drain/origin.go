package drain

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"seawall/buffer/internal/record"
	"seawall/buffer/internal/response"
	"seawall/buffer/internal/sender"
	"seawall/internal/web"
)

// An origin is the service that takes the writes.
type origin struct {
	url         string
	host, token string
	timeout     time.Duration
	transport   *http.Transport
}

func newOrigin(s Settings) *origin {
	return &origin{s.URL, s.Host, s.Token, s.Timeout, &http.Transport{
		TLSClientConfig: s.TLS, DisableCompression: true, MaxIdleConnsPerHost: s.Concurrency, MaxResponseHeaderBytes: 56 << 10,
		// A write that meets a connection as the server closes it would be in doubt. Gunicorn closes one after two seconds.
		IdleConnTimeout: time.Second,
	}}
}

func (o *origin) close() { o.transport.CloseIdleConnections() }

func (o *origin) sendTo(ctx context.Context, w *record.Write, target string) *answer {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) }, // net/http asks for another only if it has written nothing
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	req, err := o.request(ctx, w, target)
	if err != nil {
		return &answer{err: err}
	}
	resp, err := o.transport.RoundTrip(req)
	if err != nil {
		return &answer{err: err, sent: connected.Load()}
	}
	defer resp.Body.Close()
	a := &answer{
		status: resp.StatusCode, header: headerOf(resp), target: target, sent: true,
		ownToken: o.token != "" && req.Header.Get("Authorization") == "Bearer "+o.token,
	}
	a.expiredToken = a.status/100 == 4 && sender.ClaimsOf(w.Envelope.Header).ExpireBefore(time.Now())
	a.body, err = io.ReadAll(io.LimitReader(resp.Body, response.MaxBody+1))
	a.whole = err == nil && len(a.body) <= response.MaxBody
	return a
}

func (o *origin) request(ctx context.Context, w *record.Write, target string) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, w.Method, o.url, bytes.NewReader(w.Body))
	if err != nil {
		return nil, err
	}
	req.Host = cmp.Or(o.host, w.Host, req.Host)
	req.URL = web.Verbatim(*req.URL, req.Host, target)
	for _, f := range w.Sent() {
		req.Header.Add(f.Name, f.Value)
	}
	// If it finds these names, net/http repeats a request whose connection was cut. It does not find them in lower case.
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		req.Header[strings.ToLower(name)] = req.Header[name]
		delete(req.Header, name)
	}
	req.Header.Set("User-Agent", cmp.Or(req.Header.Get("User-Agent"), "seawall-drain"))
	if o.host != "" {
		req.Header.Set("X-Forwarded-Host", w.Host)
	}
	if o.token != "" {
		req.Header.Set("Seawall-Authorization", "Bearer "+o.token)
		req.Header.Set("Authorization", cmp.Or(req.Header.Get("Authorization"), "Bearer "+o.token))
	}
	return req, nil
}
