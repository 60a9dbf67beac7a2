package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"seawall/internal/app"
	"seawall/internal/config"
	"seawall/internal/keyring"
	"seawall/room"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "check", Short: "Report every mistake in a configuration file", Args: cobra.NoArgs}
	return withConfig(cmd, func(file *config.File, _ []string) error {
		for _, warning := range file.Warnings {
			cmd.PrintErrln("warning:", warning)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "ok: routes %d, limits %d, rooms %d\n", len(file.Routes), len(file.Limits), len(file.Rooms))
		return err
	})
}

func keygenCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "keygen", Short: "Print a new JWK Set for keys_file", Args: cobra.NoArgs}
	algorithm := cmd.Flags().String("alg", "HS256", "the key's algorithm: HS256, EdDSA, ES256 or RS256")
	output := cmd.Flags().StringP("output", "o", "", "write the set to this `file`, for its owner alone, unless it exists")
	cmd.RunE = func(*cobra.Command, []string) error {
		set, err := keyring.Generate(*algorithm)
		if err != nil {
			return err
		}
		if *output == "" {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", set)
			return err
		}
		file, err := os.OpenFile(*output, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			cmd.PrintErrln(*output, "exists, and is left as it is")
			return nil
		} else if err != nil {
			return err
		}
		_, err = fmt.Fprintf(file, "%s\n", set)
		return errors.Join(err, file.Close())
	}
	return cmd
}

// release is set by the Makefile.
var release string

func version() string { return app.Version(release) }

func versionCommand() *cobra.Command {
	return &cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "seawall %s (%s, %s/%s)\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		return err
	}}
}

// pauseCommand is what the chart's placeholder pods run, so that they need no image of their
// own.
func pauseCommand() *cobra.Command {
	return &cobra.Command{Use: "pause", Short: "Do nothing until SIGTERM", Args: cobra.NoArgs, Hidden: true, Run: func(cmd *cobra.Command, _ []string) {
		<-cmd.Context().Done()
	}}
}

func tokenCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "token", Short: "Print a pass that admits a visitor to a room", Args: cobra.NoArgs}
	name := cmd.Flags().String("room", "", "the room")
	visitor := cmd.Flags().String("visitor", "", "the name that the origin will see in Seawall-Visitor")
	ttl := cmd.Flags().Duration("ttl", time.Hour, "how long the pass is good for")
	require(cmd, "room", "visitor")
	return withConfig(cmd, func(file *config.File, _ []string) error {
		if file.Rooms[*name] == nil && len(file.RoomTemplates) > 0 {
			*name = config.RoomName(*name)
		} else if file.Rooms[*name] == nil {
			return fmt.Errorf("there is no room %q; the file has %v", *name, slices.Sorted(maps.Keys(file.Rooms)))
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
