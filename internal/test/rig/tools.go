// Package rig starts the real thing for tests: Envoy on the output of
// envoy-config, the extproc binary, and an origin that the test scripts.
package rig

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"seawall/internal/app/proc"
	"seawall/internal/config"
)

// These last as long as the test binary.
var (
	ports proc.Ports
	tools sync.Map // from a name to the func() (string, error) that finds it
)

func root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Tool returns the path of a program that scripts/tool knows, of "extproc" or of "module".
// A program that cannot be had fails the test. With -short, which is for a machine
// that has only Go, a test that needs another program than ours is left out.
func Tool(t testing.TB, name string) string {
	t.Helper()
	if testing.Short() && name != "extproc" {
		t.Skipf("-short leaves out the tests that need %s", name)
	}
	find, _ := tools.LoadOrStore(name, sync.OnceValues(func() (string, error) {
		switch name {
		case "extproc":
			return build()
		case "module":
			return buildModule()
		}
		return Output(exec.Command(filepath.Join(root(), "scripts", "tool"), name))
	}))
	path, err := find.(func() (string, error))()
	if err != nil {
		t.Fatalf("get %s: %v", name, err)
	}
	return path
}

// UseExtproc makes the whole test binary run another build of extproc, such as a release's.
func UseExtproc(path string) {
	tools.Store("extproc", func() (string, error) { return exec.LookPath(path) })
}

// build compiles the sidecar, with the race detector if the test has it.
func build() (string, error) {
	race := false
	if info, ok := debug.ReadBuildInfo(); ok {
		race = slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	}
	path := filepath.Join(root(), "bin", fmt.Sprintf("test-race-%t", race), "extproc")
	cmd := exec.Command("go", "build", fmt.Sprintf("-race=%t", race), "-o", path, "./cmd/extproc")
	cmd.Dir = root()
	_, err := Output(cmd)
	return path, err
}

// buildModule compiles libseawall.so. The race detector cannot run inside Envoy.
func buildModule() (string, error) {
	path := filepath.Join(root(), "bin", "test-module", "libseawall.so")
	cmd := exec.Command("go", "build", "-buildmode=c-shared", "-o", path, "./cmd/libseawall")
	cmd.Dir = root()
	_, err := Output(cmd)
	return path, err
}

// Output runs a command, and returns what it printed. An error holds its standard error.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = errors.Join(err, errors.New(stderr.String()))
	}
	return strings.TrimSpace(string(out)), err
}

// Extproc runs a command of the binary, which must succeed, and returns its output.
func Extproc(t testing.TB, args ...string) string {
	t.Helper()
	out, err := Output(exec.Command(Tool(t, "extproc"), args...))
	if err != nil {
		t.Fatalf("extproc %s: %v", strings.Join(args, " "), err)
	}
	return out
}

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress(t testing.TB) config.Address {
	t.Helper()
	addr, err := ports.Next()
	Must(t, err)
	return addr
}

// WriteFile replaces a file in one step.
func WriteFile(t testing.TB, path, text string) {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	Must(t, os.WriteFile(path+".new", []byte(text), 0o600))
	Must(t, os.Rename(path+".new", path))
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patience is how long a test waits for something that must happen.
const patience = 30 * time.Second

// Eventually waits until a condition holds, and ends the test if it never does.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	within(t, patience, what, holds)
}

func within(t testing.TB, limit time.Duration, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
