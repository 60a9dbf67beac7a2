package app

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"runtime/debug"

	"github.com/spf13/pflag"

	"seawall/envoy"
	"seawall/filter/module"
	"seawall/internal/config"
	"seawall/internal/loop"
)

// A Guest runs an App inside Envoy's process. Envoy calls Configure, Shutdown and Exit on its main thread.
type Guest struct {
	version string
	stderr  io.Writer

	settings envoy.ModuleSettings
	logs     *logQueue
	app      *App // nil until Configure has succeeded
	stopping bool
}

// Envoy is what a Guest is told about its host.
type Envoy struct {
	Workers int
	// Validating says that Envoy only checks its configuration, perhaps beside one that is running.
	Validating bool
	// Epoch counts the hot restarts so far. It is -1 if they are disabled.
	Epoch int
}

// NewGuest returns a Guest that has not started.
func NewGuest(version string, stderr io.Writer) *Guest {
	return &Guest{version: version, stderr: stderr}
}

// Configure starts the App, unless that is running. It reports false if Envoy is to refuse its
// configuration. Envoy has no way to take the reason, so that is printed.
func (g *Guest) Configure(settings []byte, host Envoy) (ok bool) {
	defer g.recoverAndPrint()
	err := g.configure(settings, host)
	if err != nil {
		g.logs.flush()
		fmt.Fprintf(g.stderr, "seawall: %v\n", err)
	}
	return err == nil
}

func (g *Guest) configure(text []byte, host Envoy) error {
	var settings envoy.ModuleSettings
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&settings); err != nil || settings.Config == "" {
		return errors.Join(errors.New(`expected the module's settings, such as {"config": "/etc/seawall/seawall.yaml"}`), err)
	}
	if g.settings.Config != "" {
		return g.checkLaterSettings(settings)
	}
	if g.logs == nil {
		g.logs = newLogQueue(g.stderr)
	}
	opts, err := ModuleOptions(settings, g.logs)
	if err != nil {
		return err
	}
	if host.Validating {
		g.settings = settings
		_, err = config.Load(settings.Config)
		return err
	}

	// A worker needs one of Go's processors to enter Go. With one to spare, it need not wait for a goroutine to give way.
	if runtime.GOMAXPROCS(0) <= host.Workers {
		runtime.GOMAXPROCS(host.Workers + 1)
	}
	opts.Version, opts.epoch = g.version, host.Epoch
	if g.app, err = Start(context.Background(), opts); err != nil {
		return err
	}
	g.settings = settings
	g.app.joinRestarts(context.Background())
	go loop.Guard(g.app.services.Log, g.app.reportFailure)()
	return nil
}

// checkLaterSettings checks those of another listener, or of an update to one.
func (g *Guest) checkLaterSettings(settings envoy.ModuleSettings) error {
	if settings.Config != g.settings.Config {
		return fmt.Errorf("this Envoy runs Seawall on %s, and cannot run it on %s too; a change of file takes a restart",
			g.settings.Config, settings.Config)
	}
	if g.app != nil && !reflect.DeepEqual(settings, g.settings) {
		g.app.opts.Log.Warn("the module's settings in Envoy's configuration have changed, which takes a restart of Envoy")
	}
	return nil
}

// ModuleOptions returns the options that a module's settings stand for.
func ModuleOptions(settings envoy.ModuleSettings, logs io.Writer) (Options, error) {
	opts := Options{Path: settings.Config, module: &settings}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	opts.AddFlags(flags)
	newLogger := AddLogFlags(flags)
	err := flags.Parse(settings.Flags)
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("expected a flag, but found %q", flags.Arg(0))
	}
	if err == nil {
		opts.Log, err = newLogger(logs)
	}
	if err != nil {
		return Options{}, fmt.Errorf("the module's flags: %w", err)
	}
	return opts, nil
}

// Module is asked for at the head of each request, which it handles. Envoy has none before Configure has succeeded.
func (g *Guest) Module() *module.Module {
	if p := g.app.predecessor; p != nil {
		p.ask() // A request proves that this Envoy has come through its start.
	}
	return g.app.module
}

// Shutdown drains the App while Envoy's workers still serve. It returns at once, and calls done from a goroutine.
func (g *Guest) Shutdown(done func()) {
	g.stopping = true
	go func() {
		defer done()
		defer g.recoverAndPrint()
		g.app.Shutdown()
	}()
}

// Exit comes last, when Envoy has no requests left. If Shutdown was never called, it saves the lines.
func (g *Guest) Exit() {
	defer g.recoverAndPrint()
	defer g.logs.flush()
	if g.app != nil && !g.stopping {
		g.app.shutdown(0, 0)
	}
}

// reportFailure stands in for the sidecar's exit when a server stops by itself. To end Envoy
// would cut requests that need none of our ports, so the replica only stops being ready.
func (a *App) reportFailure() {
	if err := <-a.Failed(); !a.draining.Swap(true) {
		a.servers.health.Shutdown()
		a.opts.Log.Error("one of Seawall's ports has stopped serving; restart Envoy", "error", err)
	}
}

func (g *Guest) recoverAndPrint() {
	if cause := recover(); cause != nil {
		fmt.Fprintf(g.stderr, "seawall: panic: %v\n%s", cause, debug.Stack())
	}
}

// startModule makes the App ready for Envoy's streams.
func (a *App) startModule(standby bool) {
	a.module = module.New(module.Options{Filter: a.filter, Budget: a.budget, Edge: a.opts.module.Edge, Standby: standby})
	a.metrics.Gauge("module_streams", "The requests in Envoy of which the module keeps some state.",
		func() float64 { return float64(a.module.Streams()) })
}
