// Package pace sends large replies no faster than their clients read them.
//
// Envoy holds a whole reply until its client has read it. Over HTTP/2, a client that asks often
// and reads nothing would make it hold a copy for each request. A paced reply stays in the
// cache's own memory instead, and Envoy gets it piece by piece.
package pace

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"seawall/internal/web"
)

const (
	// Stall is how long a client may take no part of a body.
	Stall = time.Minute
	// PerClient is how many bodies are sent at once for one connection of a client.
	// Each of them can fill a window in Envoy, and the others wait here at next to no cost.
	PerClient = 12
	// Memory bounds the replies under way. A body counts once however many replies share it,
	// since it is the cache's own unless it has been evicted.
	Memory = 64 << 20
	// Overhead is what each reply counts beside its body.
	Overhead = 24 << 10

	pieceSize = 64 << 10
)

// A Pacer keeps count of the replies under way.
type Pacer struct {
	mu      sync.Mutex         // guards the fields below, and those of clients and bodies
	clients map[string]*client // by address and port
	bodies  map[*byte]*body    // by lastByte
	bytes   int64
}

type client struct {
	replies int
	sending *semaphore.Weighted
}

// A body is the memory that some replies share, each with the whole of it or with a range.
type body struct {
	replies int
	size    int64
}

// lastByte identifies the array of which a body is a part.
func lastByte(body []byte) *byte { return &body[:cap(body)][cap(body)-1] }

// New returns a Pacer with no reply under way.
func New() *Pacer { return &Pacer{clients: map[string]*client{}, bodies: map[*byte]*body{}} }

// A Reply is a response that a Pacer has room for. It must be released.
type Reply struct {
	*web.Response
	pacer  *Pacer
	source string
	client *client
}

// Admit takes a response for the client at source. It returns nil if there is no room, and the
// response must then go whole.
func (p *Pacer) Admit(resp *web.Response, source string) *Reply {
	if strings.HasSuffix(source, ":0") {
		// The address comes from a proxy's header, and may be that of many visitors. One of
		// them that reads nothing must not keep the others waiting.
		source = rand.Text()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	b := cmp.Or(p.bodies[lastByte(resp.Body)], new(body))
	growth := max(int64(cap(resp.Body))-b.size, 0)
	if p.bytes+Overhead+growth > Memory {
		return nil
	}
	p.bytes += Overhead + growth
	b.replies, b.size = b.replies+1, b.size+growth
	p.bodies[lastByte(resp.Body)] = b

	c := p.clients[source]
	if c == nil {
		c = &client{sending: semaphore.NewWeighted(PerClient)}
		p.clients[source] = c
	}
	c.replies++
	return &Reply{resp, p, source, c}
}

// Bytes returns how much the replies under way count against Memory.
func (p *Pacer) Bytes() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bytes
}

// Send waits for the reply's turn, and then gives its body to write in pieces. write must
// block until the client can take more, and fail if that takes longer than Stall.
func (r *Reply) Send(ctx context.Context, write func(piece []byte, last bool) error) error {
	if err := r.client.sending.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.client.sending.Release(1)
	for rest := r.Body; len(rest) > 0; {
		n := min(len(rest), pieceSize)
		if err := write(rest[:n], n == len(rest)); err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}

// Release gives back the reply's room. It must be called once.
func (r *Reply) Release() {
	p := r.pacer
	p.mu.Lock()
	defer p.mu.Unlock()
	b := p.bodies[lastByte(r.Body)]
	p.bytes -= Overhead
	if b.replies--; b.replies == 0 {
		delete(p.bodies, lastByte(r.Body))
		p.bytes -= b.size
	}
	if r.client.replies--; r.client.replies == 0 {
		delete(p.clients, r.source)
	}
}
