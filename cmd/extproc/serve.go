package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"k8s.io/klog/v2"

	"seawall/buffer"
	"seawall/filter"
	"seawall/filter/extauthz"
	"seawall/filter/extproc"
	"seawall/filter/rls"
	"seawall/internal/admin"
	"seawall/internal/config"
	"seawall/internal/metrics"
	"seawall/internal/redisconn"
	"seawall/internal/wire"
	"seawall/scaling/keda"
)

// lastWords is how long the answers to held requests have to reach Envoy.
const lastWords = 2 * time.Second

type serveOptions struct {
	path         string
	drainDelay   time.Duration
	drainTimeout time.Duration
	pprof        bool
	log          *slog.Logger
}

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "serve", Short: "Run the sidecar", Args: cobra.NoArgs}
	var opts serveOptions
	path := configFlag(cmd)
	flags := cmd.Flags()
	flags.DurationVar(&opts.drainDelay, "drain-delay", 0, "how long to go on serving after SIGTERM, while Envoy drains")
	flags.DurationVar(&opts.drainTimeout, "drain-timeout", 10*time.Second, "how long after that held requests may go on waiting")
	flags.BoolVar(&opts.pprof, "pprof", false, "serve Go's profiles on the admin port")
	newLogger := logFlags(cmd)
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		if opts.log, err = newLogger(); err != nil {
			return err
		}
		opts.path = *path
		return serve(cmd.Context(), opts)
	}
	return cmd
}

// serve runs the sidecar until ctx ends, and then drains it.
func serve(ctx context.Context, opts serveOptions) error {
	m := metrics.New()
	reloader := newReloader(opts.path, m, opts.log)
	defer reloader.close()
	file, err := reloader.start()
	if err != nil {
		return err
	}

	grpcListener, err := listen(ctx, file.Listen.GRPC)
	if err != nil {
		return fmt.Errorf("listen.grpc: %w", err)
	}
	defer grpcListener.Close()
	adminListener, err := listen(ctx, file.Listen.Admin)
	if err != nil {
		return fmt.Errorf("listen.admin: %w", err)
	}
	defer adminListener.Close()

	var scalerListener net.Listener
	if file.Listen.Scaler.Network != "" {
		if scalerListener, err = listen(ctx, file.Listen.Scaler); err != nil {
			return fmt.Errorf("listen.scaler: %w", err)
		}
		defer scalerListener.Close()
	}

	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // client-go's errors reach us, and are logged once
	var store, cacheStore redis.UniversalClient
	if c := file.CacheRedis(); c != nil {
		redisconn.LogTo(opts.log)
		cacheStore = redisconn.Dial(c)
		defer cacheStore.Close()
	}
	if file.Redis != nil {
		store = redisconn.Dial(file.Redis)
		defer store.Close()
	}
	var writes *buffer.Buffer
	if file.Kafka != nil {
		var disconnect func()
		if writes, disconnect, err = openBuffer(file, opts.log); err != nil {
			return fmt.Errorf("kafka: %w", err)
		}
		defer disconnect()
	}
	var evicts atomic.Value
	describe := describer(reloader, &evicts)
	core, err := filter.New(filter.Options{
		Config: file, Metrics: m, Log: opts.log, Redis: store, CacheRedis: cacheStore, Buffer: writes, Describe: describe,
	})
	if err != nil {
		return err
	}
	defer core.Close()

	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	grpcServer, healthServer := newGRPCServer(reloader), health.NewServer()
	extproc.Register(grpcServer, core)
	extauthz.Register(grpcServer, core)
	rls.Register(grpcServer, core)
	scalerServer := grpc.NewServer(grpc.MaxRecvMsgSize(64<<10), grpc.MaxConcurrentStreams(1000))
	for _, server := range []*grpc.Server{grpcServer, scalerServer} {
		keda.Register(server, core)
		grpc_health_v1.RegisterHealthServer(server, healthServer)
	}
	for service := range grpcServer.GetServiceInfo() {
		healthServer.SetServingStatus(service, grpc_health_v1.HealthCheckResponse_SERVING)
	}
	adminServer := &http.Server{
		Handler: admin.Handler(admin.Options{
			Metrics: m, Log: opts.log, Rooms: core, Cache: core, Workloads: core.Workloads, Describe: describe, Pprof: opts.pprof,
			Token: func() string { return reloader.current.Load().AdminToken },
			Ready: func() bool { return ctx.Err() == nil && core.WarmedUp() },
		}),
		ReadHeaderTimeout: 10 * time.Second,
	}
	defer adminServer.Close()

	failed := make(chan error, 3)
	background.Go(func() { failed <- grpcServer.Serve(grpcListener) })
	background.Go(func() { failed <- adminServer.Serve(adminListener) })
	if scalerListener != nil {
		background.Go(func() { failed <- scalerServer.Serve(scalerListener) })
	}
	background.Go(func() { governCollector(ctx, reloader.current.Load) })
	background.Go(func() { reloader.watch(ctx, core.Reload) })
	background.Go(func() { core.KeepWarm(ctx) })
	if store != nil {
		background.Go(func() { watchEviction(ctx, store, &evicts, opts.log) })
	}
	if writes != nil {
		background.Go(func() {
			watchTopics(ctx, file.Kafka, func() []string { return reloader.current.Load().Topics() }, opts.log)
		})
	}
	opts.log.Info("serving", "version", version(), "grpc", grpcListener.Addr().String(), "admin", adminListener.Addr().String(), "routes", len(file.Routes))

	select {
	case err = <-failed:
		cancel()
	case <-ctx.Done():
	}
	opts.log.Info("draining", "timeout", opts.drainTimeout.String())
	healthServer.Shutdown()
	windDown(core, opts, grpcServer, scalerServer)
	opts.log.Info("stopped")
	return err
}

// windDown goes on serving until no request is held, since an Envoy that fails open
// would send every new one to the origin meanwhile. The core then answers any
// that outlast the timeout: a stream that was simply cut would be forwarded too.
func windDown(core *filter.Filter, opts serveOptions, servers ...*grpc.Server) {
	time.Sleep(opts.drainDelay)
	for deadline := time.Now().Add(opts.drainTimeout); core.Held() > 0 && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	core.Stop()
	var stopping sync.WaitGroup
	for _, server := range servers {
		stopping.Go(func() {
			defer time.AfterFunc(lastWords, server.Stop).Stop()
			server.GracefulStop()
		})
	}
	stopping.Wait()
}

func newGRPCServer(r *reloader) *grpc.Server {
	security := insecure.NewCredentials()
	if r.first.GRPCTLS != nil {
		// Each new connection gets the certificates of the latest reload.
		security = credentials.NewTLS(&tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			return cmp.Or(r.current.Load().GRPCTLS, r.first.GRPCTLS), nil
		}})
	}
	return grpc.NewServer(
		grpc.Creds(security),
		grpc.ForceServerCodecV2(wire.NewCodec()),
		// Every request is a new stream. Workers keep the stacks that they
		// have grown, and when all are busy a stream gets a new goroutine.
		grpc.NumStreamWorkers(256),
		// Fixed windows spare the pings that would measure them.
		grpc.StaticStreamWindowSize(1<<20),
		grpc.StaticConnWindowSize(16<<20),
		// A piece of a body can be as large as Envoy's HTTP/2 window, 16 MiB.
		grpc.MaxRecvMsgSize(64<<20),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	)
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
