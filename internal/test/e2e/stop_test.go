package e2e

import (
	"net"
	"testing"
	"time"

	"seawall/internal/config"
	"seawall/internal/test/rig"
)

// Left to itself, gRPC waits two minutes for such a client, and the rig kills a sidecar long before that.
func TestUnfinishedHandshakeDoesNotHoldUpTheStop(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, rig.Options{Config: "routes: []"})
	// A byte that cannot begin HTTP/2 takes a connection past the relay's split at once.
	for address, greeting := range map[config.Address]string{s.Scaler: "", s.GRPC: "?"} {
		conn, err := new(net.Dialer).DialContext(t.Context(), address.Network, address.Address)
		rig.Must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		rig.Must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		_, err = conn.Write([]byte(greeting))
		rig.Must(t, err)
		_, err = conn.Read(make([]byte, 1)) // The server's settings show that it has begun the handshake.
		rig.Must(t, err)
	}
	rig.Must(t, s.Sidecar.Stop())
}
