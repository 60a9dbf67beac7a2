// Package app is the running product. It wires the services to the filter and the
// servers, follows the configuration file, and shuts all of them down in order.
// Signals and exit codes are left to the program that starts it.
package app

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"

	"seawall/envoy"
	"seawall/filter"
	"seawall/filter/module"
	"seawall/filter/rls"
	"seawall/internal/config"
	"seawall/internal/loop"
	"seawall/internal/metrics"
	"seawall/internal/services"
)

// Options configure an App. Path and Log are required.
type Options struct {
	// Path is that of the configuration file.
	Path string
	// DrainDelay is how long Shutdown goes on serving as usual, and DrainTimeout how long
	// after that it lets held requests wait.
	DrainDelay, DrainTimeout time.Duration
	// Pprof adds Go's profiles to the admin port.
	Pprof   bool
	Version string
	Log     *slog.Logger

	module *envoy.ModuleSettings // nil in the sidecar
	epoch  int                   // as Envoy.Epoch, in the module
}

// An App is one running replica.
type App struct {
	opts     Options
	metrics  *metrics.Metrics
	reloader *reloader
	changes  changes
	services *services.Services
	filter   *filter.Filter
	budget   *filter.HoldBudget
	module   *module.Module // nil in the sidecar
	rls      *rls.Service
	servers  *servers
	// predecessor is nil unless this is the module of an Envoy that has been hot restarted.
	predecessor *predecessor

	draining     atomic.Bool
	stopWatching context.CancelFunc
	watchers     sync.WaitGroup
}

// Start returns once the App serves. It must be shut down.
func Start(ctx context.Context, opts Options) (_ *App, err error) {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // client-go's errors reach us, and are logged once
	a := &App{opts: opts, metrics: metrics.New()}
	a.reloader = newReloader(opts.Path, a.metrics.Reloading, opts.Log)
	file, err := a.reloader.load()
	if err != nil {
		return nil, err
	}
	a.changes.first, a.changes.inModule = file, opts.module != nil
	a.predecessor = findPredecessor(ctx, file, opts.epoch)
	defer func() {
		if err != nil {
			a.predecessor.forget()
		}
	}()
	if err := a.predecessor.checkLines(file); err != nil {
		return nil, err
	}
	// The ports come first, so that a second copy of this process fails before it touches the lines.
	if a.servers, err = listenAll(ctx, file.Listen, a.listen); err != nil {
		return nil, err
	}
	start, standby := services.Start, a.predecessor != nil && file.Redis == nil
	if standby {
		start = services.StartStandby
	}
	if a.services, err = start(file, a.metrics, opts.Log); err != nil {
		return nil, errors.Join(err, a.servers.closeListeners())
	}
	a.filter = filter.New(a.services, a.describe)
	a.budget = a.filter.NewHoldBudget()
	a.metrics.Gauge("held_bytes", "About how much memory the requests take that the sidecar holds.",
		func() float64 { return float64(a.budget.Bytes()) })
	var share int64
	if opts.module != nil {
		a.startModule(standby)
		share = opts.module.MemoryMiB << 20
	}
	a.rls = rls.New(a.services)
	a.exportDegradations()
	a.servers.serve(a)

	ctx, a.stopWatching = context.WithCancel(context.WithoutCancel(ctx))
	for _, watch := range []func(context.Context){
		func(ctx context.Context) { a.reloader.watch(ctx, a.reload) },
		func(ctx context.Context) { tuneGC(ctx, a.file, share, opts.Log) },
	} {
		a.watchers.Go(func() { loop.Run(ctx, a.services.Log, watch) })
	}
	opts.Log.Info("serving", "version", opts.Version, "routes", len(file.Routes),
		"grpc", a.servers.grpcListener.Addr().String(), "admin", a.servers.adminListener.Addr().String())
	return a, nil
}

// file returns the configuration in force.
func (a *App) file() *config.File { return a.services.Policy().File }

// reload puts a file in force, or changes nothing.
func (a *App) reload(file *config.File) error {
	envoyFits, err := a.changes.check(file)
	if err != nil {
		return err
	}
	if err := a.services.Reload(file); err != nil {
		return err
	}
	a.rls.Reload(file.RLS)
	a.changes.envoyOutdated.Store(!envoyFits)
	if !envoyFits {
		a.opts.Log.Warn(envoyOutdatedText)
	}
	return nil
}

// RequestReload has the file read again soon, whether or not it has changed.
func (a *App) RequestReload() { loop.Wake(a.reloader.requested) }

// Failed gives the error of a server that has stopped by itself.
func (a *App) Failed() <-chan error { return a.servers.failed }

// Shutdown drains the App, and returns when it has stopped.
func (a *App) Shutdown() { a.shutdown(a.opts.DrainDelay, a.opts.DrainTimeout) }

func (a *App) shutdown(delay, timeout time.Duration) {
	a.opts.Log.Info("draining", "timeout", timeout.String())
	a.draining.Store(true)
	a.servers.health.Shutdown()
	a.stopWatching()

	// It goes on serving until no request is held, since an Envoy that fails open would
	// send every new one to the origin meanwhile.
	time.Sleep(delay)
	deadline := time.Now().Add(timeout)
	for a.isBusy(time.Until(deadline)) {
		time.Sleep(20 * time.Millisecond)
	}
	// Those that are still held get an answer, since Envoy would forward a request whose stream was cut.
	a.services.Stop()
	if a.module != nil {
		// Envoy ends with us, so no new order may begin, and a request that was held needs its whole response.
		ctx, cancel := context.WithTimeout(context.Background(), max(time.Until(deadline), flushTimeout))
		defer cancel()
		a.module.Close(ctx)
	}
	a.servers.stopGRPC(func() { a.services.AwaitEndings(deadline) })

	a.watchers.Wait()
	a.services.Close()
	// The admin port goes last, so that the next process cannot start before the lines are saved.
	a.servers.stopAdmin()
	a.opts.Log.Info("stopped")
}

// isBusy reports whether a draining App should go on taking requests. New orders may keep
// coming for as long as it does, so it leaves the last half of the time for those under way.
func (a *App) isBusy(left time.Duration) bool {
	return left > 0 && a.services.Held() > 0 || left > a.opts.DrainTimeout/2 && a.services.Endings.Load() > 0
}
