package app

import (
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"seawall/internal/config"
	"seawall/internal/loop"
	"seawall/internal/wire"
)

// handshakeTimeout is how long a new connection to a gRPC server has to finish its handshake.
const handshakeTimeout = 10 * time.Second

// newGRPCServer returns the server that Envoy calls.
func newGRPCServer(current func() *config.File, log *slog.Logger) *grpc.Server {
	security := insecure.NewCredentials()
	if current().GRPCTLS != nil {
		// Each new connection gets the certificates of the latest reload.
		security = credentials.NewTLS(&tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			return current().GRPCTLS, nil
		}})
	}
	return grpc.NewServer(
		recoverCalls(log), recoverStreams(log),
		grpc.Creds(batching{security}),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.WriteBufferSize(fullWrite),
		grpc.ForceServerCodecV2(wire.NewCodec()),
		// Every request is a new stream. Workers keep the stacks that they
		// have grown, and when all are busy a stream gets a new goroutine.
		grpc.NumStreamWorkers(256),
		// Fixed windows spare the pings that would measure them.
		grpc.StaticStreamWindowSize(1<<20),
		// A larger window would let a burst of large requests pile up faster than they are refused.
		grpc.StaticConnWindowSize(2<<20),
		// A piece of a body can be as large as Envoy's HTTP/2 window, 16 MiB.
		grpc.MaxRecvMsgSize(64<<20),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	)
}

// A cuttingListener closes, when cut ends, the connections that may still be in their handshake.
// Even a gRPC server's Stop waits for those, so one silent client could hold up the exit.
// The connections are not wrapped, since grpc-go sets its socket options only on one that it knows for TCP.
type cuttingListener struct {
	net.Listener
	cut context.Context
	log *slog.Logger
}

func (l cuttingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	forget := context.AfterFunc(l.cut, loop.Guard(l.log, func() { _ = conn.Close() })) // It may be closed already.
	time.AfterFunc(handshakeTimeout, loop.Guard(l.log, func() { forget() }))
	return conn, nil
}

// listen also clears the socket file that a killed process has left behind.
func listen(ctx context.Context, addr config.Address) (net.Listener, error) {
	if info, err := os.Lstat(addr.Address); addr.Network == "unix" && err == nil && info.Mode().Type() == fs.ModeSocket {
		conn, err := new(net.Dialer).DialContext(ctx, addr.Network, addr.Address)
		if err == nil {
			_ = conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(addr.Address) // if this fails, so does Listen
		}
	}
	return new(net.ListenConfig).Listen(ctx, addr.Network, addr.Address)
}
