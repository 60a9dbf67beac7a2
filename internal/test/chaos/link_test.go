package chaos

import (
	"bytes"
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

// A link is the network between one replica and Redis. It is a TCP proxy that can delay,
// lose or cut what passes.
type link struct {
	address string

	mu        sync.Mutex // guards the fields below
	target    string
	lateUntil time.Time // no answer passes before then
	dead      bool      // nothing passes, and no connection is closed
	// onAnswer is called before each answer passes, with the request that it belongs to.
	onAnswer func(request []byte)
	// open is cancelled to cut the connections that there are.
	open context.Context
	cut  context.CancelFunc
}

func startLink(t *testing.T, target string) *link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	l := &link{address: listener.Addr().String(), target: target}
	l.open, l.cut = context.WithCancel(context.Background())
	t.Cleanup(func() {
		listener.Close()
		l.change((*link).cutLocked)
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.relay(client)
		}
	}()
	return l
}

// change runs a function with the link's lock held.
func (l *link) change(set func(*link)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	set(l)
}

func (l *link) cutLocked() {
	l.cut()
	l.open, l.cut = context.WithCancel(context.Background())
}

func (l *link) reviveLocked() {
	l.dead = false
	l.cutLocked()
}

// atNextAnswer does something between the work in Redis and the answer, for the next request
// that holds a text. If none comes within half a second, it does it anyway. do has the link's lock.
func (l *link) atNextAnswer(text string, do func(*link)) {
	done := make(chan struct{})
	once := sync.OnceFunc(func() { do(l); close(done) })
	l.change(func(l *link) {
		l.onAnswer = func(request []byte) {
			if bytes.Contains(request, []byte(text)) {
				once()
			}
		}
	})
	select {
	case <-done:
	case <-time.After(500 * ms):
	}
	l.change(func(l *link) { once(); l.onAnswer = nil })
}

func (l *link) relay(client net.Conn) {
	defer client.Close()
	var ctx context.Context
	var target string
	l.change(func(l *link) { ctx, target = l.open, l.target })
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	ctx, finish := context.WithCancel(ctx)
	var request []byte // the last that passed; the link's lock guards it
	go func() { l.copy(ctx, server, client, &request, false); finish() }()
	go func() { l.copy(ctx, client, server, &request, true); finish() }()
	<-ctx.Done()
}

// copy passes one direction on, until it fails or is cut.
func (l *link) copy(ctx context.Context, to, from net.Conn, request *[]byte, answers bool) {
	buffer := make([]byte, 16<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		var dead bool
		var due time.Time
		l.change(func(l *link) {
			if !answers {
				*request = append((*request)[:0], buffer[:n]...)
			} else if l.onAnswer != nil {
				l.onAnswer(*request)
			}
			dead, due = l.dead, l.lateUntil
		})
		if dead {
			<-ctx.Done() // a stream with a gap in it is of no more use
		} else if answers {
			time.Sleep(time.Until(due))
		}
		if ctx.Err() != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
