package main

import (
	"time"

	"github.com/spf13/cobra"

	"seawall/internal/app"
)

func drainCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "drain", Short: "Deliver buffered writes from Kafka to their origin", Args: cobra.NoArgs}
	var opts app.DrainOptions
	path := configFlag(cmd)
	cmd.Flags().StringSliceVar(&opts.Topics, "topic", nil, "drain only this `topic` of those under drains")
	cmd.Flags().DurationVar(&opts.Grace, "drain-timeout", 25*time.Second, "how long after SIGTERM the writes under way may take")
	newLogger := logFlags(cmd)
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		if opts.Log, err = newLogger(); err != nil {
			return err
		}
		opts.Path = *path
		var drains *app.Drains
		start := func() (_ service, err error) {
			drains, err = app.StartDrains(cmd.Context(), opts)
			return drains, err
		}
		if err := serve(cmd.Context(), start); err != nil {
			return err
		}
		select {
		case err = <-drains.Failed(): // the last commit has failed
		default:
		}
		return err
	}
	return cmd
}
