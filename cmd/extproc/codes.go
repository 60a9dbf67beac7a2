package main

import (
	"bufio"
	"fmt"

	"github.com/spf13/cobra"

	"seawall/internal/codes"
)

func codesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "codes", Short: "Print random presale codes, as a lane's codes_file", Args: cobra.NoArgs}
	count := cmd.Flags().IntP("count", "n", 0, "how many codes to make")
	require(cmd, "count")
	cmd.RunE = func(*cobra.Command, []string) error {
		if *count < 1 || *count > codes.MaxCodes {
			return fmt.Errorf("--count: expected from 1 to %d", codes.MaxCodes)
		}
		out := bufio.NewWriter(cmd.OutOrStdout())
		fmt.Fprintln(out, "code")
		for range *count {
			fmt.Fprintln(out, codes.Random())
		}
		return out.Flush()
	}
	return cmd
}
