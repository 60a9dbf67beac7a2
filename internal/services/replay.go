package services

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"seawall/internal/config"
	"seawall/internal/stranger"
	"seawall/internal/web"
)

// A replayer sends the sidecar's own requests to one of the proxy's listeners.
type replayer struct {
	scheme    string
	transport *http.Transport
	// isLocal says that the listener is that of this replica's own Envoy, and takes any host without TLS.
	isLocal bool
}

// newReplayer returns nil if the file names no listener.
func newReplayer(listener config.URL) *replayer {
	if listener == "" {
		return nil
	}
	u, _ := url.Parse(string(listener)) // the file has been checked
	address, dialer := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme)), net.Dialer{Timeout: time.Second}
	ip, _ := netip.ParseAddr(u.Hostname()) // a name gives none
	return &replayer{scheme: u.Scheme, isLocal: u.Scheme == "http" && (ip.IsLoopback() || u.Hostname() == "localhost"), transport: &http.Transport{
		// A request names the site, so that TLS asks for and checks the site's
		// certificate. It goes to the listener whatever it names.
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return dialer.DialContext(ctx, "tcp", address)
		},
		DisableCompression: true,
		MaxIdleConns:       64, MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second,
	}}
}

// refresh sends one of the cache's background refreshes.
func (r *replayer) refresh(ctx context.Context, req *web.Request) error {
	status, err := r.send(ctx, req)
	if status == http.StatusServiceUnavailable {
		return errors.New("it got a 503, as from an Envoy that is at its --max-rate or --max-memory")
	}
	return err
}

// send reads the response to its end, since the cache sees only what passes.
func (r *replayer) send(ctx context.Context, req *web.Request) (status int, err error) {
	target := web.Verbatim(url.URL{Scheme: r.scheme, Host: req.Host}, req.Host, req.Target)
	out := &http.Request{Method: req.Method, Header: http.Header{}, URL: target}
	for _, f := range req.Header {
		out.Header.Add(f.Name, f.Value)
	}
	out.Header.Set("X-Forwarded-For", stranger.ForwardedFor())
	if !req.Header.Has("user-agent") {
		out.Header.Set("User-Agent", "seawall")
	}
	resp, err := r.transport.RoundTrip(out.WithContext(ctx))
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	if statuses := resp.Header.Values("Cache-Status"); len(statuses) > 0 && strings.Contains(statuses[len(statuses)-1], "; detail=") {
		return resp.StatusCode, nil // it is not being stored, and may be huge or endless
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode, err
}

func (r *replayer) closeIdleConnections() {
	if r != nil {
		r.transport.CloseIdleConnections()
	}
}
