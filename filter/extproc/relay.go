package extproc

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"seawall/internal/loop"
	"seawall/internal/relay"
	"seawall/internal/web"
)

const (
	// relayWait is how long a reply is kept for Envoy to ask for it.
	relayWait = 10 * time.Second
	// relayStall is how long a client may take no part of a body.
	relayStall = time.Minute
	relayChunk = 64 << 10
	// relaysPerClient is how many bodies are sent at once for one connection of a client.
	// Each of them can fill a window in Envoy, and the others wait here at next to no cost.
	relaysPerClient = 12

	// relayMemory bounds the replies under way. A body counts once however many replies share it,
	// since it is the cache's own unless it has been evicted. Each reply counts as relayOverhead.
	relayMemory   = 64 << 20
	relayOverhead = 24 << 10
)

// A Relay gives Envoy the large bodies of cache hits as an HTTP server, as package relay explains.
type Relay struct {
	mu      sync.Mutex               // guards the fields below
	waiting map[string]*relayedReply // by marker
	clients map[string]*relayClient  // by address and port
	bodies  map[*byte]*relayedBody   // by lastByte
	bytes   int64
	stopped bool
}

type relayedReply struct {
	*web.Response
	source string
	client *relayClient
	expiry *time.Timer
}

// A relayedBody is the memory that some replies share, each with the whole of it or with a range.
type relayedBody struct {
	replies int
	size    int64
}

// lastByte identifies the array of which a body is a part.
func lastByte(body []byte) *byte { return &body[:cap(body)][cap(body)-1] }

type relayClient struct {
	replies int
	sending *semaphore.Weighted
}

// NewRelay returns a Relay, which must be served on the connections that relay.Split sets aside.
func NewRelay() *Relay {
	return &Relay{waiting: map[string]*relayedReply{}, clients: map[string]*relayClient{}, bodies: map[*byte]*relayedBody{}}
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
	body := cmp.Or(r.bodies[lastByte(resp.Body)], new(relayedBody))
	growth := max(int64(cap(resp.Body))-body.size, 0)
	if r.stopped || r.bytes+relayOverhead+growth > relayMemory {
		return ""
	}
	r.bytes += relayOverhead + growth
	body.replies, body.size = body.replies+1, body.size+growth
	r.bodies[lastByte(resp.Body)] = body

	marker = rand.Text()
	if strings.HasSuffix(source, ":0") {
		// The address comes from a proxy's header, and may be that of many visitors. One of
		// them that reads nothing must not keep the others waiting.
		source = marker
	}
	client := r.clients[source]
	if client == nil {
		client = &relayClient{sending: semaphore.NewWeighted(relaysPerClient)}
		r.clients[source] = client
	}
	client.replies++
	r.waiting[marker] = &relayedReply{resp, source, client, time.AfterFunc(relayWait, func() {
		if reply := r.redeem(marker); reply != nil {
			r.release(reply)
		}
	})}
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

func (r *Relay) release(reply *relayedReply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	body := r.bodies[lastByte(reply.Body)]
	r.bytes -= relayOverhead
	if body.replies--; body.replies == 0 {
		delete(r.bodies, lastByte(reply.Body))
		r.bytes -= body.size
	}
	if reply.client.replies--; reply.client.replies == 0 {
		delete(r.clients, reply.source)
	}
}

// ServeHTTP sends the reply whose marker the request has.
func (r *Relay) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	reply := r.redeem(req.Header.Get(relay.Header))
	if reply == nil {
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	defer r.release(reply)
	clear(req.Header) // They may be large, and are of no more use.

	w.Header()["Content-Type"] = nil // Otherwise net/http would guess one.
	for _, f := range reply.Header {
		w.Header().Add(f.Name, f.Value)
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(reply.Body)))
	w.WriteHeader(reply.Status)
	if reply.send(req.Context(), w) != nil {
		panic(http.ErrAbortHandler) // This is how a handler resets its stream.
	}
}

// send writes the body in its turn, and only as fast as Envoy takes it.
func (reply *relayedReply) send(ctx context.Context, w http.ResponseWriter) error {
	if err := reply.client.sending.Acquire(ctx, 1); err != nil {
		return err
	}
	defer reply.client.sending.Release(1)
	control := http.NewResponseController(w)
	for rest := reply.Body; len(rest) > 0; {
		if err := control.SetWriteDeadline(time.Now().Add(relayStall)); err != nil {
			return err
		}
		n, err := w.Write(rest[:min(len(rest), relayChunk)])
		if err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}
