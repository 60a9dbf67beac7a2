package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"seawall/envoy"
	"seawall/internal/config"
	"seawall/internal/keyring"
	"seawall/internal/proc"
)

//go:embed seawall.yaml
var configuration string

// A stack is Envoy, the sidecar and a toy shop, on loopback.
type stack struct {
	address string // Envoy's
	shop    shop
	undo    []func()
}

func startStack(ctx context.Context, envoyBinary, sidecarBinary string) (*stack, error) {
	s := new(stack)
	if err := s.start(ctx, envoyBinary, sidecarBinary); err != nil {
		s.stop()
		return nil, err
	}
	return s, nil
}

func (s *stack) stop() {
	for _, undo := range slices.Backward(s.undo) {
		undo()
	}
}

func (s *stack) start(ctx context.Context, envoyBinary, sidecarBinary string) error {
	dir, err := os.MkdirTemp("", "seawall-rehearse-")
	if err != nil {
		return err
	}
	s.undo = append(s.undo, func() { _ = os.RemoveAll(dir) })
	path := filepath.Join(dir, "seawall.yaml")
	listen, file, err := configure(path)
	if err != nil {
		return err
	}
	s.address = listen.Address

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := &http.Server{Handler: &s.shop, ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // it returns only when closed
	s.undo = append(s.undo, func() { _ = server.Close() })

	sidecar, err := proc.Start(ctx, exec.Command(sidecarBinary, "serve", "--config", path), file.Listen.GRPC)
	if err != nil {
		return fmt.Errorf("--sidecar: %w", err)
	}
	s.undo = append(s.undo, sidecar.Kill)

	upstream := config.Address{Network: "tcp", Address: listener.Addr().String()}
	bootstrap, err := envoy.Bootstrap(file, envoy.Options{Listen: listen, Upstream: upstream})
	if err != nil {
		return err
	}
	edge, err := proc.StartEnvoy(ctx, envoyBinary, bootstrap, listen)
	if err != nil {
		return fmt.Errorf("--envoy: %w", err)
	}
	s.undo = append(s.undo, edge.Kill)
	return s.awaitReady(ctx)
}

// configure writes the file on free ports, with its keys beside it, and loads it.
func configure(path string) (listen config.Address, file *config.File, err error) {
	var ports proc.Ports
	listen, err1 := ports.Next()
	grpc, err2 := ports.Next()
	admin, err3 := ports.Next()
	keys, err4 := keyring.Generate("HS256")
	text := fmt.Sprintf("listen: {grpc: %q, admin: %q}\ncache: {replay: \"http://%s\"}\n%s", grpc, admin, listen, configuration)
	err = errors.Join(err1, err2, err3, err4,
		os.WriteFile(filepath.Join(filepath.Dir(path), "keys.json"), keys, 0o600),
		os.WriteFile(path, []byte(text), 0o600))
	if err != nil {
		return listen, nil, err
	}
	file, err = config.Load(path)
	return listen, file, err
}

// awaitReady waits for one answer through Envoy, which listens before it
// serves. Its start would otherwise be measured as a stall.
func (s *stack) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.address+readyPath, nil)
	if err != nil {
		return err
	}
	for {
		if resp, err := http.DefaultClient.Do(req); err == nil {
			_ = resp.Body.Close()
			if resp.StatusCode == http.StatusOK {
				return nil
			}
		}
		if !sleepUntil(ctx, time.Now().Add(20*time.Millisecond)) {
			return fmt.Errorf("no answer came through Envoy: %w", ctx.Err())
		}
	}
}
