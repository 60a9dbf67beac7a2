package app

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"sync/atomic"
	"time"

	"seawall/internal/config"
	"seawall/internal/metrics"
)

// pollEvery is how often the files are read. Reading them, unlike asking the
// kernel for events, also sees a Kubernetes volume swap its symbolic links.
const pollEvery = 500 * time.Millisecond

// largeFile is the size from which a file, such as a million codes, is read again only if it looks changed.
const largeFile = 1 << 20

// contents maps the path of each file to what it held, or to zero if it could not be read.
type contents map[string]content

type content struct {
	hash           [sha256.Size]byte
	size, modified int64 // of a large file
}

func statLarge(path string) (c content) {
	if info, err := os.Stat(path); err == nil && info.Size() > largeFile {
		c.size, c.modified = info.Size(), info.ModTime().UnixNano()
	}
	return c
}

func (c contents) read(path string) ([]byte, error) {
	now := statLarge(path)
	data, err := config.Read(path)
	if err == nil {
		now.hash = sha256.Sum256(data)
	}
	c[path] = now
	return data, err
}

// again returns what the same files hold now.
func (c contents) again() contents {
	current := contents{}
	for path, was := range c {
		wasRead := was.hash != [sha256.Size]byte{}
		if now := statLarge(path); wasRead && now.size > 0 && now.size == was.size && now.modified == was.modified {
			current[path] = was
		} else {
			_, _ = current.read(path) // a file that has gone is a change too
		}
	}
	return current
}

// A reloader follows the configuration file, and the files that it names.
type reloader struct {
	path      string
	metrics   metrics.Reloading
	log       *slog.Logger
	requested chan struct{}
	tried     contents    // as of the last load, whether that was good or not
	refused   atomic.Bool // the files on disk are not the ones in force
}

func newReloader(path string, m metrics.Reloading, log *slog.Logger) *reloader {
	m.ConfigOK.Set(1)
	return &reloader{path: path, metrics: m, log: log, requested: make(chan struct{}, 1)}
}

func (r *reloader) load() (*config.File, error) {
	r.tried = contents{}
	file, err := config.LoadWith(r.path, r.tried.read)
	if err != nil {
		return nil, err
	}
	for _, warning := range file.Warnings {
		r.log.Warn("the configuration may not do what is meant", "warning", warning.String())
	}
	return file, nil
}

// watch calls apply with each good configuration after the first. It waits until
// a change has held still for one poll, so as not to load half of a save.
func (r *reloader) watch(ctx context.Context, apply func(*config.File) error) {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	var previous contents
	for ctx.Err() == nil { // After a slow reload another may be due, which the select might prefer to the stop.
		select {
		case <-ctx.Done():
			return
		case <-r.requested:
			r.reload(apply)
		case <-ticker.C:
			current := r.tried.again()
			if !maps.Equal(current, r.tried) && maps.Equal(current, previous) {
				r.reload(apply)
			}
			previous = current
		}
	}
}

func (r *reloader) reload(apply func(*config.File) error) {
	next, err := r.load()
	if err == nil {
		err = apply(next)
	}
	r.refused.Store(err != nil)
	if err != nil {
		r.metrics.ConfigOK.Set(0)
		r.metrics.Reloads.WithLabelValues("error").Inc()
		r.log.Error("the configuration was refused; the old one stays in force", "error", err)
		return
	}
	r.metrics.ConfigOK.Set(1)
	r.metrics.Reloads.WithLabelValues("ok").Inc()
	r.log.Info("reloaded", "routes", len(next.Routes), "drains", len(next.Drains))
}

// A fixedSetting is one that a reload cannot change.
type fixedSetting struct {
	key     string
	changed bool
}

// refuseChanges returns an error that names the first setting that has changed.
func refuseChanges(settings ...fixedSetting) error {
	for _, setting := range settings {
		if setting.changed {
			return fmt.Errorf("%s has changed, which takes a restart", setting.key)
		}
	}
	return nil
}
