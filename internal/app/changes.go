package app

import (
	"fmt"
	"sync/atomic"

	"seawall/envoy"
	"seawall/internal/config"
)

// changes decides which files the sidecar can reload.
type changes struct {
	first    *config.File
	inModule bool
	// looser lists the later files that ask less of Envoy than the first. Envoy may have
	// been set up anew for any of them.
	looser []*config.File
	// envoyOutdated says that the file in force asks less of Envoy than the first did, or has other cors.origins.
	envoyOutdated atomic.Bool
}

const envoyOutdatedText = "Envoy still needs the sidecar for requests that the file would let pass without it, " +
	"or has other cors.origins for its own errors; " + renewEnvoy

const renewEnvoy = "give Envoy the output of envoy-config, and then restart the sidecar"

// check refuses a file that could not take effect as a whole. Envoy cannot be
// asked for its settings, so the file must suit all that Envoy may have been given.
func (c *changes) check(next *config.File) (envoyFits bool, err error) {
	was, listen := c.first, next.Listen
	listen.Drain = was.Listen.Drain // it is another process's
	if (next.GRPCTLS == nil) == (was.GRPCTLS == nil) {
		listen.TLS = was.Listen.TLS
	}
	if err := refuseChanges(
		fixedSetting{"listen", listen != was.Listen},
		fixedSetting{"redis", next.Redis.Fingerprint() != was.Redis.Fingerprint()},
		fixedSetting{"cache.redis", next.Cache.Redis.Fingerprint() != was.Cache.Redis.Fingerprint()},
		fixedSetting{"kafka", next.Kafka.Fingerprint() != was.Kafka.Fingerprint()},
		fixedSetting{"state_dir", next.StateDir != was.StateDir},
	); err != nil {
		return false, err
	}
	known, remedy := false, renewEnvoy
	if c.inModule {
		remedy = "restart Envoy on the output of envoy-config"
	}
	for i, earlier := range append([]*config.File{was}, c.looser...) {
		exact, err := envoy.Fit(earlier, next, c.inModule)
		if err != nil {
			return false, fmt.Errorf("%w; %s", err, remedy)
		}
		envoyFits, known = envoyFits || exact && i == 0, known || exact
	}
	if !known {
		c.looser = append(c.looser, next)
	}
	return envoyFits, nil
}
