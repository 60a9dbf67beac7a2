package relay

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"golang.org/x/net/http2"
)

func greeting(t *testing.T, settings ...http2.Setting) []byte {
	out := bytes.NewBufferString(http2.ClientPreface)
	if err := http2.NewFramer(out, nil).WriteSettings(settings...); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestSplitSortsConnectionsAndLeavesThemUnread(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	relayed, others := Split(listener, slog.Default())
	defer relayed.Close()
	dial := func() net.Conn {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	dial() // A silent connection keeps no other waiting.

	window := http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1 << 20}
	for name, c := range map[string]struct {
		sent []byte
		want net.Listener
	}{
		"the setting":    {greeting(t, window, http2.Setting{ID: Setting, Val: 1}), relayed},
		"other settings": {greeting(t, window), others},
		"many settings":  {greeting(t, make([]http2.Setting, 100)...), others},
		"HTTP/1.1":       {[]byte("GET / HTTP/1.1\r\n\r\n"), others},
	} {
		client := dial()
		go func() {
			for i := 0; i < len(c.sent); i += 10 { // The greeting may come in pieces.
				_, _ = client.Write(c.sent[i:min(i+10, len(c.sent))])
				time.Sleep(time.Millisecond)
			}
		}()
		conn, err := c.want.Accept()
		if err != nil {
			t.Fatal(err)
		}
		got := make([]byte, len(c.sent))
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		if _, err := io.ReadFull(conn, got); err != nil || !bytes.Equal(got, c.sent) {
			t.Errorf("%s: the server reads %q, with the error %v", name, got, err)
		}
		_ = conn.Close()
	}

	_ = others.Close()
	if _, err := listener.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("after its branch was closed, the listener gives %v", err)
	}
}
