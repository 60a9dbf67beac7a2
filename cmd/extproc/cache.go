package main

import (
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"seawall/internal/app/admin"
)

func cacheCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cache", Short: "Manage the running cache through the admin API", Args: cobra.NoArgs}
	cmd.RunE = func(*cobra.Command, []string) error { return cmd.Help() }
	cmd.AddCommand(purgeCommand())
	return cmd
}

func purgeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "purge", Short: "Drop responses from the cache of every replica", Args: cobra.NoArgs}
	var purge admin.Purge
	cmd.Flags().StringArrayVar(&purge.URLs, "url", nil, "drop every variant of this `URL`")
	cmd.Flags().StringArrayVar(&purge.Prefixes, "prefix", nil, "drop all that begins with this `URL`, or with this path on any host")
	cmd.Flags().StringSliceVar(&purge.Tags, "tag", nil, "drop all that has this `tag` in Surrogate-Key or Cache-Tag")
	cmd.MarkFlagsOneRequired("url", "prefix", "tag")
	return withAdmin(cmd, showPurged, func([]string) (adminRequest, error) {
		return adminRequest{method: http.MethodPost, path: "/cache/purge", body: purge}, nil
	})
}

func showPurged(w io.Writer, purged admin.Purged) error {
	where := "every replica"
	if purged.Local {
		where = "this replica only, since there is no Redis"
	}
	_, err := fmt.Fprintln(w, "purged on", where)
	return err
}
