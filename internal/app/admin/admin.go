// Package admin serves the operator's port: metrics, probes, the status page,
// and the API that steers rooms and purges the cache.
package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/pprof"
	"strings"

	"seawall/internal/probe"
	"seawall/internal/services"
)

// Options configure the handler.
type Options struct {
	Services *services.Services
	// Describe returns what the doctor compares among replicas.
	Describe func() probe.Replica
	// Degraded returns what the process cannot do as its file asks.
	Degraded func() []services.Degradation
	// Ready reports whether the process wants traffic.
	Ready func() bool
	// Pprof adds Go's profiles under /debug/pprof/.
	Pprof bool
}

type server struct{ Options }

// Handler returns all that the admin port serves.
func Handler(opts Options) http.Handler {
	s, mux := server{opts}, http.NewServeMux()
	mux.Handle("GET /metrics", opts.Services.Metrics.Handler())
	mux.Handle("GET /healthz", healthCheck(func() bool { return true }))
	mux.Handle("GET /readyz", healthCheck(opts.Ready))
	mux.HandleFunc("GET /{$}", statusPage)
	mux.HandleFunc("GET /status", s.status)
	mux.HandleFunc("GET /replica", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, opts.Describe()) })
	mux.HandleFunc("GET /rooms/{room}", s.withLine(roomStatus))
	mux.HandleFunc("GET /rooms/{room}/preview", s.preview)
	mux.HandleFunc("GET /rooms/{room}/visitors/{visitor}", s.withLine(lookUp))
	mux.HandleFunc("DELETE /rooms/{room}/visitors/{visitor}", s.requireToken(s.withLine(s.revoke)))
	mux.HandleFunc("POST /rooms/{room}/{action}", s.requireToken(s.withLine(s.steer)))
	mux.HandleFunc("POST /cache/purge", s.requireToken(s.purge))
	if opts.Pprof {
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	return mux
}

func healthCheck(ok func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !ok() {
			http.Error(w, "warming up, or shutting down", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	}
}

// requireToken lets through only requests that bear the admin token.
func (s server) requireToken(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		token := s.Services.Policy().File.AdminToken
		got := sha256.Sum256([]byte(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")))
		want := sha256.Sum256([]byte(token))
		switch {
		case token == "":
			reply(w, http.StatusForbidden, Problem{"nothing can be changed, since the sidecar has no admin_token_file"})
		case subtle.ConstantTimeCompare(got[:], want[:]) == 0:
			s.Services.Log.Warn("a change was refused for want of the admin token", "path", r.URL.Path, "from", r.RemoteAddr)
			w.Header().Set("WWW-Authenticate", "Bearer")
			reply(w, http.StatusUnauthorized, Problem{"this needs the admin token"})
		default:
			next(w, r)
		}
	}
}

// A Problem is the body of an answer that is not a 200.
type Problem struct {
	Detail string `json:"detail"`
}

func (p Problem) Error() string { return p.Detail }

// decode reads a request's body, which may be empty.
func decode(r *http.Request, into any, maxBytes int64) error {
	decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxBytes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("expected a JSON object of at most %dKiB: %w", maxBytes>>10, err)
	}
	return nil
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}
