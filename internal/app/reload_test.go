package app

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"

	"seawall/internal/config"
	"seawall/internal/loop"
	"seawall/internal/metrics"
)

// A reload may wait for Redis, and a stop waits for the reload. A select would choose between
// the two by chance, hence the many runs.
func TestNoReloadBeginsAfterTheStop(t *testing.T) {
	stopped, stop := context.WithCancel(t.Context())
	stop()
	r := newReloader(filepath.Join(t.TempDir(), "seawall.yaml"), metrics.New().Reloading, slog.New(slog.DiscardHandler))
	loop.Wake(r.requested)
	for range 100 {
		r.watch(stopped, func(*config.File) error { return nil })
	}
	if len(r.requested) == 0 {
		t.Error("the reload that was requested was begun after the stop")
	}
}
