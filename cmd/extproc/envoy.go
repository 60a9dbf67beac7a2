package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"seawall/envoy"
	"seawall/internal/app"
	"seawall/internal/config"
)

func envoyConfigCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "envoy-config [flags] [-- the module's flags]", Short: "Print an Envoy bootstrap that fits a configuration file"}
	opts := envoy.Options{TraceShare: 1}
	flags := cmd.Flags()
	flags.Var(addressFlag{&opts.Listen}, "listen", "where Envoy listens for clients")
	flags.Var(addressFlag{&opts.Upstream}, "upstream", "the origin")
	flags.BoolVar(&opts.UpstreamTLS, "upstream-tls", false, "speak TLS to the origin, and check its certificate")
	flags.StringVar(&opts.UpstreamName, "upstream-name", "", "the `name` that its certificate must be for (default the host of --upstream)")
	flags.StringVar(&opts.UpstreamCA, "upstream-ca", "", "the `file` of the authorities that may have signed it (default the system's)")
	flags.Var(addressFlag{&opts.RedirectHTTP}, "redirect-http", "where Envoy listens for plain HTTP, to redirect it to HTTPS (default off)")
	flags.BoolVar(&opts.ProxyProtocol, "proxy-protocol", false, "take the client's address from a network load balancer's PROXY header")
	flags.StringVar(&opts.AccessLog, "access-log", "", "write a line of JSON for each request to this `file`, such as /dev/stdout")
	flags.Var(addressFlag{&opts.OTLP}, "otlp", "send OpenTelemetry traces to this collector, by gRPC (default off)")
	flags.Func("trace-share", "the `share` of requests that begin a trace (default 100%)", flagParser(&opts.TraceShare, config.ParsePercentage))
	flags.Var(addressFlag{&opts.Sidecar}, "sidecar", "where Envoy finds the sidecar (default listen.grpc)")
	flags.Var(addressFlag{&opts.Admin}, "admin", "where Envoy's admin interface listens (default off)")
	flags.Var(addressFlag{&opts.Stats}, "stats", "where Envoy serves /ready and /stats/prometheus, and nothing else of --admin (default off)")
	flags.StringVar(&opts.TLSCert, "tls-cert", "", "the `file` of the certificate that clients see")
	flags.StringVar(&opts.TLSKey, "tls-key", "", "the `file` of its key")
	flags.StringVar(&opts.TLSSecret, "tls-sds", "", `in their place, a `+"`file`"+` with the SDS secret "edge", which Envoy can renew`)
	flags.StringVar(&opts.SidecarCA, "sidecar-ca", "", "the `file` of the authority that signed the certificate of listen.tls")
	flags.StringVar(&opts.SidecarCert, "sidecar-cert", "", "the `file` of the certificate that Envoy shows the sidecar")
	flags.StringVar(&opts.SidecarKey, "sidecar-key", "", "the `file` of its key")
	flags.UintVar(&opts.TrustedHops, "trusted-hops", 0, "the number of proxies in front of Envoy that append to X-Forwarded-For")
	flags.DurationVar(&opts.UpstreamTimeout, "upstream-timeout", time.Minute,
		"how long the origin may be silent, before a response or in the middle of one")
	flags.Func("max-rate", "the `rate` of requests, such as 2000/s, beyond which this Envoy answers 503 itself (default none)",
		flagParser(&opts.MaxRate, config.ParseRate))
	flags.Func("max-memory", "the `size` of Envoy's memory, such as 1GiB, near which it answers 503 itself (default none)",
		flagParser(&opts.MaxMemory, config.ParseSize))
	flags.StringVar(&opts.Version, "envoy-version", "", "Envoy's version; 1.36 needs a setting that later ones refuse")
	protocol := flags.String("filter", "extproc", "extproc or extauthz to call the sidecar, or module to run Seawall inside Envoy")
	library := flags.String("module", "", "the `file` of libseawall.so, as Envoy sees it, for --filter module")
	pieces := flags.Bool("pieces", false, "print only what an existing Envoy needs, without --listen and --upstream")
	output := flags.StringP("output", "o", "", "write to this `file`")
	cmd.MarkFlagsOneRequired("listen", "pieces")
	cmd.MarkFlagsRequiredTogether("listen", "upstream")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	cmd.MarkFlagsRequiredTogether("sidecar-cert", "sidecar-key")
	cmd.MarkFlagsMutuallyExclusive("tls-cert", "tls-sds")
	for _, ofOurEnvoy := range []string{"max-rate", "max-memory", "upstream-tls", "redirect-http", "proxy-protocol", "access-log", "otlp"} {
		cmd.MarkFlagsMutuallyExclusive("pieces", ofOurEnvoy)
	}
	return withConfig(cmd, func(file *config.File, args []string) (err error) {
		switch opts.ExtAuthz = *protocol == "extauthz"; {
		case *protocol == "module":
			if opts.Module, err = moduleFor(*library, flags.Lookup("config").Value.String(), args); err != nil {
				return err
			}
		case *protocol != "extproc" && !opts.ExtAuthz:
			return fmt.Errorf("--filter: expected extproc, extauthz or module, but found %q", *protocol)
		case *library != "":
			return errors.New("--module needs --filter module")
		case len(args) > 0:
			return fmt.Errorf("only --filter module takes further arguments, but found %q", args[0])
		}
		if opts.UpstreamTimeout < time.Millisecond {
			return errors.New("--upstream-timeout: expected at least 1ms")
		}
		write := envoy.Bootstrap
		if *pieces {
			write = envoy.Pieces
		}
		text, err := write(file, opts)
		if err != nil {
			return err
		}
		if *output != "" {
			return os.WriteFile(*output, text, 0o644)
		}
		_, err = cmd.OutOrStdout().Write(text)
		return err
	})
}

// moduleFor returns the module that runs the file at path, with some flags of extproc serve. Its
// paths are absolute, since Envoy may be started in another folder.
func moduleFor(library, path string, serveFlags []string) (*envoy.Module, error) {
	if library == "" {
		return nil, errors.New("--filter module needs --module, the file of libseawall.so")
	}
	library, libraryErr := filepath.Abs(library)
	path, pathErr := filepath.Abs(path)
	settings := envoy.ModuleSettings{Config: path, Flags: serveFlags}
	_, flagsErr := app.ModuleOptions(settings, io.Discard)
	return &envoy.Module{Library: library, ModuleSettings: settings}, errors.Join(libraryErr, pathErr, flagsErr)
}

// flagParser makes a flag of a value that is written as in the file.
func flagParser[T any](value *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		if *value, err = parse(text); err != nil {
			return fmt.Errorf("expected %w", err)
		}
		return nil
	}
}

// envoyDrainCommand is a hook for pods whose images hold no HTTP client.
func envoyDrainCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "envoy-drain", Short: "Make Envoy close each connection after its next response", Args: cobra.NoArgs}
	var admin config.Address
	cmd.Flags().Var(addressFlag{&admin}, "admin", "Envoy's admin interface")
	require(cmd, "admin")
	cmd.RunE = func(*cobra.Command, []string) error {
		// Unlike /drain_listeners, this leaves the listeners open for those who
		// have not yet heard that the pod is going.
		resp, err := clientOf(admin).Post("http://envoy/healthcheck/fail", "", nil)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("the admin interface answered %s", resp.Status)
		}
		return nil
	}
	return cmd
}
