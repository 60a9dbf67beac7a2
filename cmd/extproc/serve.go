package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"seawall/internal/app"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "serve", Short: "Run the sidecar", Args: cobra.NoArgs}
	opts := app.Options{Version: version()}
	path := configFlag(cmd)
	opts.AddFlags(cmd.Flags())
	newLogger := logFlags(cmd)
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		if opts.Log, err = newLogger(); err != nil {
			return err
		}
		opts.Path = *path
		return serve(cmd.Context(), func() (service, error) { return app.Start(cmd.Context(), opts) })
	}
	return cmd
}

// A service is the sidecar, or the drains.
type service interface {
	RequestReload()
	Failed() <-chan error
	Shutdown()
}

// serve runs a service until ctx ends, and reloads it on SIGHUP.
func serve(ctx context.Context, start func() (service, error)) error {
	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)
	defer signal.Stop(hangup)

	running, err := start()
	if err != nil {
		return err
	}
	defer running.Shutdown()
	for {
		select {
		case <-hangup:
			running.RequestReload()
		case err := <-running.Failed():
			return err
		case <-ctx.Done():
			return nil
		}
	}
}
