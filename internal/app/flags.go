package app

import (
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/spf13/pflag"
)

// AddFlags adds the flags that the sidecar and the module share, apart from those of the log.
func (opts *Options) AddFlags(flags *pflag.FlagSet) {
	flags.DurationVar(&opts.DrainDelay, "drain-delay", 0, "how long to go on serving after SIGTERM, while Envoy drains")
	flags.DurationVar(&opts.DrainTimeout, "drain-timeout", 10*time.Second, "how long after that held requests may go on waiting")
	flags.BoolVar(&opts.Pprof, "pprof", false, "serve Go's profiles on the admin port")
}

// AddLogFlags adds the flags of a program that logs, and returns what makes its log.
func AddLogFlags(flags *pflag.FlagSet) func(io.Writer) (*slog.Logger, error) {
	var level slog.Level
	flags.TextVar(&level, "log-level", slog.LevelInfo, "debug (a line a request), info, warn or error")
	format := flags.String("log-format", "json", "json or text")
	return func(w io.Writer) (*slog.Logger, error) {
		switch opts := (&slog.HandlerOptions{Level: level}); *format {
		case "json":
			return slog.New(slog.NewJSONHandler(w, opts)), nil
		case "text":
			return slog.New(slog.NewTextHandler(w, opts)), nil
		}
		return nil, fmt.Errorf("--log-format: expected json or text, but found %q", *format)
	}
}

// Version returns the release that a program was built as, or else what Go knows of its source.
func Version(release string) string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}
