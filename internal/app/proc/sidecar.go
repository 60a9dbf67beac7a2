package proc

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"

	"seawall/internal/config"
)

// StartSidecar runs `extproc serve` on the file at path, and returns once it
// listens at addr. Its lines are kept beside that file, and not in the user's home.
func StartSidecar(ctx context.Context, binary, path string, addr config.Address, flags ...string) (*Process, error) {
	cmd := exec.Command(binary, append([]string{"serve", "--config", path}, flags...)...)
	cmd.Env = withStateIn(filepath.Dir(path))
	return Start(ctx, cmd, addr)
}

func withStateIn(dir string) (env []string) {
	return append(os.Environ(), "XDG_STATE_HOME="+filepath.Join(dir, "xdg"))
}
