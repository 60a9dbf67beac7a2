package rig

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// HTTP2Client returns a client that sends all its requests over one HTTP/2 connection, without TLS.
func HTTP2Client(t testing.TB) *http.Client {
	transport := &http.Transport{Protocols: new(http.Protocols), MaxConnsPerHost: 1, DisableCompression: true}
	transport.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

// DoHTTP2 is Do over an HTTP/2 connection of its own, with TLS if the client has that. A header
// line that begins with "Trailer-" is sent as a trailer.
func (c Client) DoHTTP2(method, target, body string, header ...string) *Response {
	r := &Response{t: c.t, request: fmt.Sprintf("HTTP/2 %s %.200q %.200q", method, target, header)}
	transport, scheme := &http.Transport{Protocols: new(http.Protocols), DisableCompression: true}, "http://"
	defer transport.CloseIdleConnections()
	transport.Protocols.SetUnencryptedHTTP2(c.tls == nil)
	if c.tls != nil {
		transport.Protocols.SetHTTP2(true)
		transport.TLSClientConfig, scheme = c.tls.Clone(), "https://"
	}
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, scheme+c.Address+target, strings.NewReader(body))
	if r.Err = err; err != nil {
		return r
	}
	req.Host, req.Header["User-Agent"], req.Trailer = "shop.example", nil, http.Header{}
	for _, line := range header {
		name, value, _ := strings.Cut(line, ":")
		fields := req.Header
		if strings.HasPrefix(name, "Trailer-") {
			fields = req.Trailer
		}
		fields.Add(name, strings.TrimSpace(value))
	}
	if len(req.Trailer) == 0 {
		req.Trailer = nil
	}
	resp, err := transport.RoundTrip(req)
	if r.Err = err; err != nil {
		return r
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	r.Status, r.Header, r.Body, r.Trailer, r.Err = resp.StatusCode, resp.Header, string(text), resp.Trailer, err
	return r
}

// AskWithoutReading opens an HTTP/2 connection, asks n times for a target, and reads nothing until
// the test ends. window is how much more than HTTP/2's default it claims to have room for.
func (c Client) AskWithoutReading(target string, n int, window uint32) {
	c.t.Helper()
	conn, err := new(net.Dialer).DialContext(c.t.Context(), "tcp", c.Address)
	Must(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })

	out := bytes.NewBufferString(http2.ClientPreface)
	framer := http2.NewFramer(out, nil)
	Must(c.t, framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 65535 + window}))
	if window > 0 {
		Must(c.t, framer.WriteWindowUpdate(0, window))
	}
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for i := range uint32(n) { //nolint:gosec // a test asks a few hundred times
		block.Reset()
		for _, f := range [][2]string{{":method", "GET"}, {":scheme", "http"}, {":authority", "shop.example"}, {":path", target}} {
			Must(c.t, encoder.WriteField(hpack.HeaderField{Name: f[0], Value: f[1]}))
		}
		Must(c.t, framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 2*i + 1, BlockFragment: block.Bytes(), EndStream: true, EndHeaders: true}))
	}
	_, err = out.WriteTo(conn)
	Must(c.t, err)
}
