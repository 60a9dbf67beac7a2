// Rehearse plays a scenario of load against an edge, and reports what the
// visitors saw. The manual is docs/rehearsal.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
)

var (
	errThreshold   = errors.New("a threshold failed")
	errInterrupted = errors.New("interrupted")
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

// run returns the exit code.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	cmd := command(func(o *options) error { return rehearse(ctx, o, stdout, stderr) })
	cmd.SetArgs(args)
	cmd.SetOut(stdout)
	err := cmd.Execute()
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "rehearse:", err)
	switch {
	case ctx.Err() != nil:
		return 130
	case errors.Is(err, errThreshold):
		return 1
	}
	return 2
}

func rehearse(ctx context.Context, o *options, stdout, stderr io.Writer) error {
	t, err := newTarget(o)
	if err != nil {
		return err
	}
	var local *stack
	if o.url == "" {
		if local, err = startStack(ctx, o); err != nil {
			return fmt.Errorf("start the local stack: %w", err)
		}
		defer local.Close()
		t.url.Host = local.address
	}
	out, err := createReports(o.out)
	if err != nil {
		return fmt.Errorf("--out: %w", err)
	}

	fmt.Fprintf(stderr, "%s %s: %s\n", t.method, t, o.scenario.describe(o))
	transport := &sources{Transport: newTransport(o, t)}
	defer transport.CloseIdleConnections()
	r := play(ctx, o, t, transport, stderr)
	if local != nil {
		r.Origin = origin{Fetches: int(local.shop.fetches.Load()), Counted: true}
	}
	r.Thresholds = o.thresholds.judge(r)

	if err := errors.Join(r.summarize(stdout), out.write(r)); err != nil {
		return err
	}
	fmt.Fprintf(stdout, "\nWrote %[1]s.json and %[1]s.html.\n", o.out)
	switch {
	case r.Interrupted:
		return errInterrupted
	case r.Failed():
		return errThreshold
	}
	return nil
}
