package rig

import (
	"bytes"
	"net"
	"net/http"
	"testing"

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
