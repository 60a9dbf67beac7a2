package rig

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"seawall/internal/config"
)

// An Origin is the service behind Envoy. It keeps each request that reaches it.
type Origin struct {
	server *httptest.Server

	mu       sync.Mutex // guards the fields below
	handler  http.HandlerFunc
	requests []*http.Request
}

// StartOrigin serves HTTP/1.1 and HTTP/2. A nil handler answers "origin".
func StartOrigin(t testing.TB, handler http.HandlerFunc) *Origin {
	o := &Origin{handler: handler}
	o.server = httptest.NewUnstartedServer(o)
	o.server.Config.Protocols = new(http.Protocols)
	o.server.Config.Protocols.SetHTTP1(true)
	o.server.Config.Protocols.SetUnencryptedHTTP2(true)
	o.server.Start()
	t.Cleanup(o.Close)
	return o
}

// StartHTTPSSite is StartOrigin over HTTPS, for another site that a browser visits directly.
func StartHTTPSSite(t testing.TB, handler http.HandlerFunc) *Origin {
	o := &Origin{handler: handler}
	o.server = httptest.NewTLSServer(o)
	t.Cleanup(o.Close)
	return o
}

// ServeHTTP lets another server stand in for the origin.
func (o *Origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	o.requests = append(o.requests, r.Clone(context.Background()))
	handler := o.handler
	o.mu.Unlock()
	if handler == nil {
		_, _ = io.WriteString(w, "origin")
		return
	}
	handler(w, r)
}

// Handle changes the answer to later requests.
func (o *Origin) Handle(handler http.HandlerFunc) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.handler = handler
}

// Requests returns the requests so far, without their bodies.
func (o *Origin) Requests() []*http.Request {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.requests)
}

// Count returns the number of requests so far.
func (o *Origin) Count() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.requests)
}

// Last returns the latest request.
func (o *Origin) Last() *http.Request {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.requests[len(o.requests)-1]
}

// Address returns where the origin listens.
func (o *Origin) Address() config.Address {
	return config.Address{Network: "tcp", Address: o.server.Listener.Addr().String()}
}

// URL returns the origin at which a browser finds this server. The host must end in .example.
func (o *Origin) URL(host string) string {
	return originURL(o.server.TLS != nil, host, o.Address().Address)
}

// Close takes the origin down, with its connections.
func (o *Origin) Close() {
	_ = o.server.Config.Close() // a second close is harmless
}
