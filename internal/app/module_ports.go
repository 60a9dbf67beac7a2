package app

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"syscall"
	"time"

	"seawall/internal/config"
	"seawall/internal/loop"
)

// bindEvery is how often a port is tried that the predecessor is giving up.
const bindEvery = 10 * time.Millisecond

// listen binds a port, or leaves that for later if the predecessor may have it.
func (a *App) listen(ctx context.Context, addr config.Address) (net.Listener, error) {
	listener, err := listen(ctx, addr)
	if a.predecessor == nil || !errors.Is(err, syscall.EADDRINUSE) {
		return listener, err
	}
	l := &lateListener{addr: addr, after: a.predecessor.replaced, log: a.opts.Log}
	l.open, l.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return l, nil
}

// A lateListener binds its address in Accept, once the App has taken over and the address is free.
type lateListener struct {
	addr   config.Address
	after  <-chan struct{}
	log    *slog.Logger
	open   context.Context
	cancel context.CancelFunc

	mu    sync.Mutex // guards bound, and is held while binding
	bound net.Listener
}

func (l *lateListener) Accept() (net.Conn, error) {
	listener := l.bind()
	if listener == nil {
		return nil, net.ErrClosed
	}
	return listener.Accept()
}

// bind returns nil if the listener is closed first.
func (l *lateListener) bind() net.Listener {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-l.after:
	case <-l.open.Done():
	}
	for tries := 1; l.bound == nil && l.open.Err() == nil; tries++ {
		var err error
		if l.bound, err = listen(l.open, l.addr); err == nil {
			break
		}
		if tries == int(handOverTimeout/bindEvery) {
			l.log.Error("a port is still in use after the hot restart; it is tried until it is free", "error", err)
		}
		loop.Sleep(l.open, bindEvery)
	}
	return l.bound
}

func (l *lateListener) Close() error {
	l.cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bound == nil {
		return nil
	}
	return l.bound.Close()
}

func (l *lateListener) Addr() net.Addr { return lateAddr{l.addr} }

type lateAddr struct{ addr config.Address }

func (a lateAddr) Network() string { return a.addr.Network }
func (a lateAddr) String() string  { return a.addr.Address }
