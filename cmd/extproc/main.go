// Command extproc is Seawall: the sidecar, and the tools around it.
package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"seawall/internal/app"
	"seawall/internal/config"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "extproc",
		Short:         "Seawall keeps a rush of visitors from reaching pods that are not there yet",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(serveCommand(), drainCommand(), checkCommand(), envoyConfigCommand(), explainCommand(),
		keygenCommand(), tokenCommand(), codesCommand(), roomCommand(), cacheCommand(), bufferCommand(), doctorCommand(), demoCommand(),
		versionCommand(), envoyDrainCommand(), pauseCommand(), copyCommand(), fillSecretsCommand(), handOverCommand(), joinGatewayCommand())
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(stderr, err)
		return 1
	}
	return 0
}

// configFlag adds --config to a command, and returns where its value will be.
func configFlag(cmd *cobra.Command) *string {
	path := cmd.Flags().StringP("config", "c", "", "the configuration `file`")
	require(cmd, "config")
	return path
}

// withConfig gives a command --config, and runs it on the file that was loaded.
func withConfig(cmd *cobra.Command, run func(file *config.File, args []string) error) *cobra.Command {
	path := configFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		file, err := config.Load(*path)
		if err != nil {
			return err
		}
		return run(file, args)
	}
	return cmd
}

// logFlags adds the flags of a command that logs, and returns what makes its log.
func logFlags(cmd *cobra.Command) func() (*slog.Logger, error) {
	newLogger := app.AddLogFlags(cmd.Flags())
	return func() (*slog.Logger, error) { return newLogger(cmd.ErrOrStderr()) }
}

func require(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
}

// addressFlag is a flag that holds host:port or unix:path.
type addressFlag struct{ *config.Address }

func (addressFlag) Type() string { return "address" }

func (f addressFlag) Set(text string) (err error) {
	if *f.Address, err = config.ParseAddress(text); err != nil {
		return fmt.Errorf("expected %w", err)
	}
	return nil
}
