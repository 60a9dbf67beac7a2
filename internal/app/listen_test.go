package app

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

// pipeListener accepts one end of a pipe.
type pipeListener struct {
	net.Listener
	conn net.Conn
}

func (l pipeListener) Accept() (net.Conn, error) { return l.conn, nil }

func TestCutClosesOnlyConnectionsThatMayBeInTheirHandshake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cut, cutNow := context.WithCancel(t.Context())
		connect := func() net.Conn {
			client, server := net.Pipe()
			if conn, err := (cuttingListener{pipeListener{conn: server}, cut, slog.Default()}).Accept(); conn != server {
				t.Fatalf("got %v, %v, want the connection itself", conn, err)
			}
			return client
		}
		isClosed := func(client net.Conn) bool {
			_ = client.SetReadDeadline(time.Now().Add(time.Millisecond))
			_, err := client.Read(make([]byte, 1))
			return errors.Is(err, io.EOF)
		}
		old := connect()
		time.Sleep(handshakeTimeout + time.Second)
		young := connect()
		time.Sleep(handshakeTimeout - time.Second)
		if isClosed(young) {
			t.Error("a connection was closed before the cut")
		}
		cutNow()
		if !isClosed(young) {
			t.Error("a connection that may be in its handshake outlives the cut")
		}
		if isClosed(old) {
			t.Error("the listener still holds a connection whose handshake must have ended")
		}
	})
}
