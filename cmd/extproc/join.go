package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"seawall/internal/app/join"
)

// joinGatewayCommand is what the chart's Job runs, to have a gateway fail closed once Seawall serves.
func joinGatewayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "join-gateway PATH[=PATCH]...", Short: "Wait for each of the chart's objects in turn, or patch it",
		Args: cobra.MinimumNArgs(1), Hidden: true,
	}
	patience := cmd.Flags().Duration("patience", 2*time.Minute, "how long to try each step")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		cluster, err := join.Connect()
		if err != nil {
			return err
		}
		for _, arg := range args {
			path, patch, _ := strings.Cut(arg, "=")
			if err := cluster.Take(cmd.Context(), join.Step{Path: path, Patch: patch}, *patience); err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}
