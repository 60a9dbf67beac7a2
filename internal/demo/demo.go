// Package demo runs Envoy, the sidecar and a slow toy shop on one machine.
package demo

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"seawall/envoy"
	"seawall/internal/config"
	"seawall/internal/keyring"
	"seawall/internal/proc"
)

//go:embed seawall.yaml
var configuration string

// Options name the programs to run, and where Envoy listens.
type Options struct {
	Envoy, Sidecar string
	Listen         config.Address
}

// Run starts all three, shows what they do, and stops them when ctx ends.
func Run(ctx context.Context, out io.Writer, opts Options) (err error) {
	defer func() {
		if ctx.Err() != nil {
			_, err = fmt.Fprintln(out, "\nStopped Envoy, the sidecar and the shop.")
		}
	}()
	// Envoy would share a busy port with another Envoy, and say nothing.
	probe, err := new(net.ListenConfig).Listen(ctx, opts.Listen.Network, opts.Listen.Address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	_ = probe.Close()

	dir, err := os.MkdirTemp("", "seawall-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "seawall.yaml")
	file, err := writeFiles(path, opts.Listen.Dialable())
	if err != nil {
		return err
	}

	origin := new(shop)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := &http.Server{Handler: origin.handler(), ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // it returns only when closed
	defer server.Close()

	sidecar, err := proc.Start(ctx, exec.Command(opts.Sidecar, "serve", "--config", path), file.Listen.GRPC)
	if err != nil {
		return err
	}
	defer sidecar.Stop()

	upstream := config.Address{Network: "tcp", Address: listener.Addr().String()}
	bootstrap, err := envoy.Bootstrap(file, envoy.Options{Listen: opts.Listen, Upstream: upstream})
	if err != nil {
		return err
	}
	edge, err := proc.StartEnvoy(ctx, opts.Envoy, bootstrap, opts.Listen.Dialable())
	if err != nil {
		return err
	}
	defer edge.Stop()

	t := &tour{out: out, url: "http://" + opts.Listen.Dialable().Address, shop: origin, file: file, path: path, program: opts.Sidecar}
	if err := t.run(ctx); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return nil
	case <-edge.Exited():
		return errors.New("the demo's Envoy exited:\n" + edge.Output())
	case <-sidecar.Exited():
		return errors.New("the demo's sidecar exited:\n" + sidecar.Output())
	}
}

// writeFiles writes the configuration, on free ports, with its secrets beside it.
func writeFiles(path string, envoy config.Address) (*config.File, error) {
	var ports proc.Ports
	grpc, err1 := ports.Next()
	admin, err2 := ports.Next()
	keys, err3 := keyring.Generate("HS256")
	text := fmt.Sprintf("listen: {grpc: %q, admin: %q}\ncache: {replay: \"http://%s\"}\n%s", grpc, admin, envoy, configuration)
	err := errors.Join(err1, err2, err3,
		os.WriteFile(filepath.Join(filepath.Dir(path), "keys.json"), keys, 0o600),
		os.WriteFile(filepath.Join(filepath.Dir(path), "admin.token"), []byte(rand.Text()), 0o600),
		os.WriteFile(path, []byte(text), 0o600))
	if err != nil {
		return nil, err
	}
	return config.Load(path)
}
