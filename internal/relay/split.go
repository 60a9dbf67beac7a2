package relay

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/http2"

	"seawall/internal/loop"
)

const (
	// greetingTimeout is how long a new connection has to show which kind it is.
	greetingTimeout = 10 * time.Second
	// longestGreeting holds HTTP/2's preface and a first frame with many settings.
	longestGreeting = 256
	// acceptPause follows a failure to accept, as for lack of file descriptors.
	acceptPause = 50 * time.Millisecond
)

// Split sorts the connections of a listener into those that have the Setting, and all others.
// Closing others closes the listener. The connections are handed on unread and unwrapped, since
// grpc-go sets its socket options only on one that it knows for TCP.
func Split(listener net.Listener, log *slog.Logger) (relayed, others net.Listener) {
	toRelay, toOthers := newBranch(listener.Addr(), func() error { return nil }), newBranch(listener.Addr(), listener.Close)
	go loop.Run(context.Background(), log, func(context.Context) {
		for {
			conn, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				_ = toOthers.Close() // It is closed already, or must tell its server so.
				return
			case err != nil:
				time.Sleep(acceptPause)
			default:
				go loop.Guard(log, func() {
					if hasSetting(peekGreeting(conn)) {
						toRelay.deliver(conn)
					} else {
						toOthers.deliver(conn)
					}
				})()
			}
		}
	})
	return toRelay, toOthers
}

// peekGreeting returns the first bytes of a connection, and leaves them to be read again. It
// waits until they hold the first frame, or cannot be HTTP/2 without TLS.
func peekGreeting(conn net.Conn) (greeting []byte) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return nil
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil
	}
	// Whatever fails here fails again for the server that gets the connection.
	_ = conn.SetReadDeadline(time.Now().Add(greetingTimeout))
	buffer := make([]byte, longestGreeting)
	_ = raw.Read(func(fd uintptr) (done bool) {
		n, _, err := syscall.Recvfrom(int(fd), buffer, syscall.MSG_PEEK)
		if err != nil {
			return !errors.Is(err, syscall.EAGAIN)
		}
		greeting = buffer[:n]
		return n == 0 || n == len(buffer) || !isIncomplete(greeting)
	})
	_ = conn.SetReadDeadline(time.Time{})
	return greeting
}

func isIncomplete(greeting []byte) bool {
	const frameHeader = 9
	frame, ok := bytes.CutPrefix(greeting, []byte(http2.ClientPreface))
	if !ok {
		return bytes.HasPrefix([]byte(http2.ClientPreface), greeting)
	}
	header, err := http2.ReadFrameHeader(bytes.NewReader(frame))
	return err != nil || len(frame) < frameHeader+int(header.Length)
}

func hasSetting(greeting []byte) bool {
	rest, ok := bytes.CutPrefix(greeting, []byte(http2.ClientPreface))
	if !ok {
		return false
	}
	framer := http2.NewFramer(nil, bytes.NewReader(rest))
	framer.SetMaxReadFrameSize(longestGreeting)
	frame, _ := framer.ReadFrame() // After an error there is no frame.
	settings, ok := frame.(*http2.SettingsFrame)
	if ok {
		_, ok = settings.Value(Setting)
	}
	return ok
}

// A branch is a listener for one kind of connection.
type branch struct {
	address net.Addr
	conns   chan net.Conn
	closed  chan struct{}
	close   func() error
}

func newBranch(address net.Addr, onClose func() error) *branch {
	b := &branch{address: address, conns: make(chan net.Conn), closed: make(chan struct{})}
	b.close = sync.OnceValue(func() error {
		close(b.closed)
		return onClose()
	})
	return b
}

func (b *branch) deliver(conn net.Conn) {
	select {
	case b.conns <- conn:
	case <-b.closed:
		_ = conn.Close() // Nothing has been written to it.
	}
}

func (b *branch) Accept() (net.Conn, error) {
	select {
	case conn := <-b.conns:
		return conn, nil
	case <-b.closed:
		return nil, net.ErrClosed
	}
}

func (b *branch) Close() error   { return b.close() }
func (b *branch) Addr() net.Addr { return b.address }
