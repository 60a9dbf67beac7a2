package main

import (
	"github.com/spf13/cobra"

	"seawall/internal/app/handover"
	"seawall/internal/app/secrets"
)

// handOverCommand is what the chart's Job runs before Argo CD applies a Deployment that KEDA scales.
func handOverCommand() *cobra.Command {
	return &cobra.Command{
		Use: "hand-over NAMESPACE/DEPLOYMENT", Short: "Let a Deployment keep its pods when their number leaves its manifest",
		Args: cobra.ExactArgs(1), Hidden: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			cluster, err := secrets.Connect()
			if err != nil {
				return err
			}
			return handover.Replicas(cmd.Context(), cluster.Client(), args[0])
		},
	}
}
