package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"seawall/envoy"
	"seawall/internal/config"
	"seawall/internal/keyring"
	"seawall/room"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "check", Short: "Report every mistake in a configuration file", Args: cobra.NoArgs}
	return withConfig(cmd, func(file *config.File, _ []string) error {
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "ok: routes %d, limits %d, rooms %d\n", len(file.Routes), len(file.Limits), len(file.Rooms))
		return err
	})
}

func envoyConfigCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "envoy-config", Short: "Print an Envoy bootstrap that fits a configuration file", Args: cobra.NoArgs}
	var opts envoy.Options
	flags := cmd.Flags()
	flags.Var(addressFlag{&opts.Listen}, "listen", "where Envoy listens for clients")
	flags.Var(addressFlag{&opts.Upstream}, "upstream", "the origin")
	flags.Var(addressFlag{&opts.Sidecar}, "sidecar", "where Envoy finds the sidecar (default listen.grpc)")
	flags.Var(addressFlag{&opts.Admin}, "admin", "where Envoy's admin interface listens (default off)")
	flags.UintVar(&opts.TrustedHops, "trusted-hops", 0, "the number of proxies in front of Envoy that append to X-Forwarded-For")
	flags.DurationVar(&opts.UpstreamTimeout, "upstream-timeout", time.Minute, "how long the origin has for a whole response")
	flags.StringVar(&opts.Version, "envoy-version", "", "Envoy's version; 1.36 needs a setting that later ones refuse")
	protocol := flags.String("filter", "extproc", "the Envoy filter that calls the sidecar: extproc or extauthz")
	require(cmd, "listen", "upstream")
	return withConfig(cmd, func(file *config.File, _ []string) error {
		if opts.ExtAuthz = *protocol == "extauthz"; !opts.ExtAuthz && *protocol != "extproc" {
			return fmt.Errorf("--filter: expected extproc or extauthz, but found %q", *protocol)
		}
		if opts.UpstreamTimeout < time.Millisecond {
			return errors.New("--upstream-timeout: expected at least 1ms")
		}
		bootstrap, err := envoy.Bootstrap(file, opts)
		if err != nil {
			return err
		}
		_, err = cmd.OutOrStdout().Write(bootstrap)
		return err
	})
}

func keygenCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "keygen", Short: "Print a new JWK Set for keys_file", Args: cobra.NoArgs}
	algorithm := cmd.Flags().String("alg", "HS256", "the key's algorithm: HS256, EdDSA, ES256 or RS256")
	cmd.RunE = func(*cobra.Command, []string) error {
		set, err := keyring.Generate(*algorithm)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", set)
		return err
	}
	return cmd
}

func tokenCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "token", Short: "Print a pass that admits a visitor to a room", Args: cobra.NoArgs}
	name := cmd.Flags().String("room", "", "the room")
	visitor := cmd.Flags().String("visitor", "", "the name that the origin will see in Seawall-Visitor")
	ttl := cmd.Flags().Duration("ttl", time.Hour, "how long the pass is good for")
	require(cmd, "room", "visitor")
	return withConfig(cmd, func(file *config.File, _ []string) error {
		if err := knownRoom(file, *name); err != nil {
			return err
		}
		if *ttl <= 0 {
			return errors.New("--ttl: expected a duration above 0")
		}
		token, err := room.Pass(file.Keys, *name, *visitor, *ttl)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), token)
		return err
	})
}

func knownRoom(file *config.File, name string) error {
	if file.Rooms[name] == nil {
		return fmt.Errorf("there is no room %q; the file has %v", name, slices.Sorted(maps.Keys(file.Rooms)))
	}
	return nil
}
