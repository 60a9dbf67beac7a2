package extproc

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"time"

	"seawall/filter/internal/pace"
	"seawall/internal/loop"
	"seawall/internal/relay"
	"seawall/internal/web"
)

// relayWait is how long a reply is kept for Envoy to ask for it.
const relayWait = 10 * time.Second

// A Relay gives Envoy the large bodies of cache hits as an HTTP server, as package relay explains.
type Relay struct {
	log   *slog.Logger
	pacer *pace.Pacer

	mu      sync.Mutex               // guards the fields below
	waiting map[string]*relayedReply // by marker
	stopped bool
}

type relayedReply struct {
	*pace.Reply
	expiry *time.Timer
}

// NewRelay returns a Relay, which must be served on the connections that relay.Split sets aside.
func NewRelay(log *slog.Logger) *Relay {
	return &Relay{log: log, pacer: pace.New(), waiting: map[string]*relayedReply{}}
}

// Stop makes the Relay take no more replies. It still serves those that it has.
func (r *Relay) Stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopped = true
}

// AwaitIdle returns when Envoy has asked for every reply that was offered, or when ctx ends.
func (r *Relay) AwaitIdle(ctx context.Context) {
	for {
		r.mu.Lock()
		idle := len(r.waiting) == 0
		r.mu.Unlock()
		if idle || !loop.Sleep(ctx, 10*time.Millisecond) {
			return
		}
	}
}

// offer keeps a reply for the client at source, and returns the marker by which Envoy gets it once.
// It returns "" if there is no room, and the reply must then go whole.
func (r *Relay) offer(resp *web.Response, source string) (marker string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		return ""
	}
	reply := r.pacer.Admit(resp, source)
	if reply == nil {
		return ""
	}
	marker = rand.Text()
	r.waiting[marker] = &relayedReply{reply, time.AfterFunc(relayWait, loop.Guard(r.log, func() {
		if reply := r.redeem(marker); reply != nil {
			reply.Release()
		}
	}))}
	return marker
}

// redeem returns the reply that has a marker, or nil. The caller must release it.
func (r *Relay) redeem(marker string) *relayedReply {
	r.mu.Lock()
	defer r.mu.Unlock()
	reply := r.waiting[marker]
	if reply != nil {
		delete(r.waiting, marker)
		reply.expiry.Stop()
	}
	return reply
}

// ServeHTTP sends the reply whose marker the request has.
func (r *Relay) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	reply := r.redeem(req.Header.Get(relay.Header))
	if reply == nil {
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	defer reply.Release()
	clear(req.Header) // They may be large, and are of no more use.

	w.Header()["Content-Type"] = nil // Otherwise net/http would guess one.
	for _, f := range reply.Header {
		w.Header().Add(f.Name, f.Value)
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(reply.Body)))
	w.WriteHeader(reply.Status)
	control := http.NewResponseController(w)
	err := reply.Send(req.Context(), func(piece []byte, _ bool) error {
		if err := control.SetWriteDeadline(time.Now().Add(pace.Stall)); err != nil {
			return err
		}
		_, err := w.Write(piece)
		return err
	})
	if err != nil {
		panic(http.ErrAbortHandler) // This is how a handler resets its stream.
	}
}
