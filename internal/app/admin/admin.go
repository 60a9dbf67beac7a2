// Package admin serves the operator's port: metrics, probes, the console,
// and the API that steers rooms and purges the cache.
package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/pprof"

	"seawall/internal/app/admin/console"
	"seawall/internal/config"
	"seawall/internal/probe"
	"seawall/internal/services"
	"seawall/room"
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
	page := console.Handler()
	mux.Handle("GET /{$}", page)
	mux.Handle("GET /console/", page)
	mux.HandleFunc("GET /buffers/{topic}/dead", s.require(config.Viewer, s.deadWrites))
	mux.HandleFunc("GET /whoami", s.whoami)
	mux.HandleFunc("GET /status", s.reading(s.status))
	mux.HandleFunc("GET /replica", s.reading(func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, opts.Describe()) }))
	mux.HandleFunc("GET /in-force", s.reading(s.inForce))
	mux.HandleFunc("GET /templates", s.reading(s.listTemplates))
	mux.HandleFunc("GET /rooms", s.reading(s.listRooms))
	mux.HandleFunc("GET /rooms/{room}", s.reading(s.withLine(s.roomStatus)))
	mux.HandleFunc("GET /rooms/{room}/preview", s.reading(s.preview))
	mux.HandleFunc("GET /rooms/{room}/visitors/{visitor}", s.reading(s.withLine(lookUp)))
	mux.HandleFunc("GET /rooms/{room}/history", s.require(config.Viewer, s.withArchive(history)))
	mux.HandleFunc("GET /rooms/{room}/report", s.require(config.Viewer, s.withArchive(saleReport)))
	mux.HandleFunc("DELETE /rooms/{room}/visitors/{visitor}", s.require(config.Steward, s.withLine(s.revoke)))
	mux.HandleFunc("POST /rooms/{room}/{action}", s.steering())
	mux.HandleFunc("POST /cache/purge", s.require(config.Steward, s.purge))
	mux.HandleFunc("PUT /rooms/{room}", s.require(config.Owner, s.defineRoom))
	mux.HandleFunc("DELETE /rooms/{room}", s.require(config.Owner, s.deleteRoom))
	if opts.Pprof {
		mux.HandleFunc("GET /debug/pprof/", s.reading(pprof.Index))
		mux.HandleFunc("GET /debug/pprof/profile", s.reading(pprof.Profile))
		mux.HandleFunc("GET /debug/pprof/trace", s.reading(pprof.Trace))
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

// A Problem is the body of an answer that is not a 200.
type Problem struct {
	Detail string `json:"detail"`
	// Visitors is the number who are in a room that was not deleted for their sake.
	Visitors int64 `json:"visitors,omitzero"`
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

// replyError answers with the status that suits an error. One that is of no known kind is the request's fault.
func replyError(w http.ResponseWriter, err error) {
	status, detail := http.StatusBadRequest, err.Error()
	switch {
	case errors.Is(err, room.ErrUnavailable):
		status = http.StatusServiceUnavailable
		detail = "Redis did not answer, so this may not have been done; only `open`, and ending it, work without Redis"
	case errors.Is(err, services.ErrRoomsUnknown):
		status = http.StatusServiceUnavailable
	case errors.Is(err, room.ErrUnsaved), errors.Is(err, room.ErrListUnsaved):
		status = http.StatusInsufficientStorage
	case errors.Is(err, services.ErrNoSuchRoom):
		status = http.StatusNotFound
	case errors.Is(err, services.ErrRoomExists):
		status = http.StatusPreconditionFailed
	case errors.Is(err, services.ErrRoomInFile), errors.Is(err, services.ErrTooManyRooms):
		status = http.StatusConflict
	}
	reply(w, status, Problem{Detail: detail})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}
