package app

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"sync/atomic"
	"time"

	"seawall/envoy"
	"seawall/internal/config"
	"seawall/internal/metrics"
)

// pollEvery is how often the files are read. Reading them, unlike asking the
// kernel for events, also sees a Kubernetes volume swap its symbolic links.
const pollEvery = 500 * time.Millisecond

// contents maps the path of each file to the hash of what it held, or to zero
// if it could not be read.
type contents map[string][sha256.Size]byte

func (c contents) read(path string) ([]byte, error) {
	data, err := config.Read(path)
	c[path] = [sha256.Size]byte{}
	if err == nil {
		c[path] = sha256.Sum256(data)
	}
	return data, err
}

// A reloader follows the configuration file, and the files that it names.
type reloader struct {
	path      string
	metrics   *metrics.Metrics
	log       *slog.Logger
	requested chan struct{}
	tried     contents // as of the last load, whether that was good or not

	first *config.File
	// looser lists the later files that ask less of Envoy than the first. Envoy may have
	// been set up anew for any of them.
	looser  []*config.File
	refused atomic.Bool // the files on disk are not the ones in force
	// envoyOutdated says that the file in force asks less of Envoy than the first did, or has other cors.origins.
	envoyOutdated atomic.Bool
}

func newReloader(path string, m *metrics.Metrics, log *slog.Logger) *reloader {
	m.ConfigOK.Set(1)
	return &reloader{path: path, metrics: m, log: log, requested: make(chan struct{}, 1)}
}

// loadFirst loads the configuration with which the process starts.
func (r *reloader) loadFirst() (_ *config.File, err error) {
	r.first, err = r.load()
	return r.first, err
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
			current := contents{}
			for path := range r.tried {
				_, _ = current.read(path) // a file that has gone is a change too
			}
			if !maps.Equal(current, r.tried) && maps.Equal(current, previous) {
				r.reload(apply)
			}
			previous = current
		}
	}
}

func (r *reloader) reload(apply func(*config.File) error) {
	next, err := r.load()
	envoyFits := false
	if err == nil {
		envoyFits, err = r.checkChanges(next)
	}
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
	r.envoyOutdated.Store(!envoyFits)
	if !envoyFits {
		r.log.Warn(envoyOutdatedText)
	}
	r.metrics.ConfigOK.Set(1)
	r.metrics.Reloads.WithLabelValues("ok").Inc()
	r.log.Info("reloaded", "routes", len(next.Routes))
}

const envoyOutdatedText = "Envoy still needs the sidecar for requests that the file would let pass without it, " +
	"or has other cors.origins for its own errors; " +
	"give Envoy the output of envoy-config, and then restart the sidecar"

// checkChanges refuses a file that could not take effect as a whole. Envoy cannot be
// asked for its settings, so the file must suit all that Envoy may have been given.
func (r *reloader) checkChanges(next *config.File) (envoyFits bool, err error) {
	was, listen := r.first, next.Listen
	listen.Drain = was.Listen.Drain // it is another process's
	if (next.GRPCTLS == nil) == (was.GRPCTLS == nil) {
		listen.TLS = was.Listen.TLS
	}
	for _, setting := range []struct {
		key     string
		changed bool
	}{
		{"listen", listen != was.Listen},
		{"redis", next.Redis.Fingerprint() != was.Redis.Fingerprint()},
		{"cache.redis", next.Cache.Redis.Fingerprint() != was.Cache.Redis.Fingerprint()},
		{"kafka", next.Kafka.Fingerprint() != was.Kafka.Fingerprint()},
		{"state_dir", next.StateDir != was.StateDir},
	} {
		if setting.changed {
			return false, fmt.Errorf("%s has changed, which takes a restart", setting.key)
		}
	}
	known := false
	for i, earlier := range append([]*config.File{was}, r.looser...) {
		exact, err := envoy.Fit(earlier, next)
		if err != nil {
			return false, fmt.Errorf("%w; give Envoy the output of envoy-config, and then restart the sidecar", err)
		}
		envoyFits, known = envoyFits || exact && i == 0, known || exact
	}
	if !known {
		r.looser = append(r.looser, next)
	}
	return envoyFits, nil
}
