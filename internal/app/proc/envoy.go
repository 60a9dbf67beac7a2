package proc

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"seawall/internal/config"
)

// Envoy says how to run an Envoy. Only Program is required.
type Envoy struct {
	Program string
	Workers int // the default is one
	// Dir is the folder of a module's file. Its lines are kept there, and not in the user's home.
	Dir string
	// Args are more of Envoy's command line. Hot restarts are disabled unless they have a --base-id.
	Args []string
}

// Start runs Envoy on a bootstrap that listens at addr.
func (e Envoy) Start(ctx context.Context, bootstrap []byte, addr config.Address) (*Process, error) {
	dir, err := os.MkdirTemp("", "envoy") // a large bootstrap does not fit in an argument
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "envoy.yaml")
	if err := os.WriteFile(path, bootstrap, 0o600); err != nil {
		return nil, err
	}
	return Start(ctx, e.Command(path), addr)
}

// Command returns the command that runs Envoy on the bootstrap at path.
func (e Envoy) Command(path string) *exec.Cmd {
	args := append([]string{"--config-path", path, "--concurrency", strconv.Itoa(max(e.Workers, 1)), "--log-level", "warn"}, e.Args...)
	if !slices.Contains(args, "--base-id") {
		args = append(args, "--disable-hot-restart")
	}
	cmd := exec.Command(e.Program, args...)
	if e.Dir != "" {
		cmd.Env = withStateIn(e.Dir)
	}
	return cmd
}
