package rig

import (
	"net"
	"net/http"
	"testing"

	"seawall/internal/config"
)

// ServeAt serves HTTP/1.1 and HTTP/2 at an address until the test ends, or stop is called. It
// stages an origin that comes up later than Envoy.
func ServeAt(t testing.TB, address config.Address, handler http.HandlerFunc) (stop func()) {
	t.Helper()
	listener, err := net.Listen(address.Network, address.Address)
	Must(t, err)
	server := &http.Server{Handler: handler, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(listener) }() // it ends with Close
	stop = func() { _ = server.Close() }       // a second close is harmless
	t.Cleanup(stop)
	return stop
}
