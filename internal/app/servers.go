package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"seawall/filter/extauthz"
	"seawall/filter/extproc"
	"seawall/internal/app/admin"
	"seawall/internal/config"
	"seawall/internal/loop"
	"seawall/internal/relay"
	"seawall/scaling/keda"
)

// flushTimeout is how long the last answers have to reach Envoy.
const flushTimeout = 2 * time.Second

// servers are an App's three ports: Envoy's, KEDA's and the operator's.
type servers struct {
	grpcListener, adminListener net.Listener
	scalerListener              net.Listener // nil without listen.scaler

	grpc, scaler *grpc.Server
	health       *health.Server
	admin        *http.Server
	// relayServer serves relay on Envoy's port.
	relay       *extproc.Relay
	relayServer *http.Server

	// cut ends when the last answers have had their time.
	cut    context.Context
	cutNow context.CancelFunc

	log     *slog.Logger
	failed  chan error
	serving sync.WaitGroup
}

func listenAll(ctx context.Context, addresses config.Listen, listen func(context.Context, config.Address) (net.Listener, error)) (*servers, error) {
	s := &servers{failed: make(chan error, 4)}
	for _, port := range []struct {
		key      string
		address  config.Address
		listener *net.Listener
	}{
		{"listen.grpc", addresses.GRPC, &s.grpcListener},
		{"listen.admin", addresses.Admin, &s.adminListener},
		{"listen.scaler", addresses.Scaler, &s.scalerListener},
	} {
		if port.address.Network == "" {
			continue
		}
		var err error
		if *port.listener, err = listen(ctx, port.address); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", port.key, err), s.closeListeners())
		}
	}
	return s, nil
}

// closeListeners is for servers that have not begun to serve.
func (s *servers) closeListeners() (err error) {
	for _, listener := range []net.Listener{s.grpcListener, s.adminListener, s.scalerListener} {
		if listener != nil {
			err = errors.Join(err, listener.Close())
		}
	}
	return err
}

func (s *servers) serve(a *App) {
	s.log = a.services.Log
	s.grpc, s.health = newGRPCServer(a.file, s.log), health.NewServer()
	s.scaler = grpc.NewServer(recoverCalls(s.log), recoverStreams(s.log),
		grpc.MaxRecvMsgSize(64<<10), grpc.MaxConcurrentStreams(1000), grpc.ConnectionTimeout(handshakeTimeout))
	s.cut, s.cutNow = context.WithCancel(context.Background())
	s.relay = extproc.NewRelay(s.log)
	s.relayServer = &http.Server{Handler: s.relay, ReadHeaderTimeout: 10 * time.Second, Protocols: new(http.Protocols)}
	s.relayServer.Protocols.SetUnencryptedHTTP2(true)
	extproc.Register(s.grpc, a.filter, a.budget, s.relay)
	extauthz.Register(s.grpc, a.filter, a.budget)
	a.rls.Register(s.grpc)
	for _, server := range []*grpc.Server{s.grpc, s.scaler} {
		keda.Register(server, a.services)
		grpc_health_v1.RegisterHealthServer(server, s.health)
	}
	for service := range s.grpc.GetServiceInfo() {
		s.health.SetServingStatus(service, grpc_health_v1.HealthCheckResponse_SERVING)
	}
	s.admin = &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: recoverRequests(s.log, admin.Handler(admin.Options{
		Services: a.services, Describe: a.describe, Degraded: a.degradations, Pprof: a.opts.Pprof,
		Ready: func() bool { return !a.draining.Load() && a.services.WarmedUp() },
	}))}

	grpcListener := s.grpcListener
	if a.file().GRPCTLS == nil {
		var relayListener net.Listener
		relayListener, grpcListener = relay.Split(s.grpcListener, s.log)
		s.start(s.relayServer.Serve, relayListener)
	} else {
		s.relay.Stop() // The port takes nothing without TLS.
	}
	s.start(s.grpc.Serve, cuttingListener{grpcListener, s.cut, s.log})
	s.start(s.admin.Serve, s.adminListener)
	if s.scalerListener != nil {
		s.start(s.scaler.Serve, cuttingListener{s.scalerListener, s.cut, s.log})
	}
}

// start runs a server, and reports to failed why it has stopped, even if that is a panic.
func (s *servers) start(serve func(net.Listener) error, listener net.Listener) {
	s.serving.Go(func() {
		var err error
		defer func() { s.failed <- err }()
		defer loop.Catch(s.log, &err)
		err = serve(listener)
	})
}

// stopGRPC takes no more calls, and cuts those that are left soon after wait has returned.
func (s *servers) stopGRPC(wait func()) {
	// The relay's last requests need the port, which closes with the gRPC server.
	s.relay.Stop()
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	s.relay.AwaitIdle(ctx)
	if s.relayServer.Shutdown(ctx) != nil {
		_ = s.relayServer.Close() // The slowest clients get a broken response.
	}

	var stopping sync.WaitGroup
	for _, server := range []*grpc.Server{s.grpc, s.scaler} {
		stopping.Go(loop.Guard(s.log, server.GracefulStop))
	}
	wait()
	defer time.AfterFunc(flushTimeout, loop.Guard(s.log, func() { s.cutNow(); s.grpc.Stop(); s.scaler.Stop() })).Stop()
	stopping.Wait()
}

// stopAdmin comes after stopGRPC, and returns when all three have stopped.
func (s *servers) stopAdmin() {
	_ = s.admin.Close() // nothing is left to do about its listener
	s.serving.Wait()
}
