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
	errNotPassed   = errors.New("a check or a threshold did not pass")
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
	case errors.Is(err, errNotPassed):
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
	var guard *guardProbe
	if o.scenario.queues {
		guard = &guardProbe{sender: newSender(o, transport), target: t}
		if guard.round(ctx, transport); guard.entered != nil {
			fmt.Fprintln(stderr, guard.check().Message)
		}
	}
	if local != nil {
		local.shop.fetches.Store(0) // Only the load's fetches count.
	}
	r := play(ctx, o, t, transport, stderr)
	if local != nil {
		r.Origin = countedOrigin(int(local.shop.fetches.Load()))
	}
	if guard != nil {
		guard.round(ctx, transport) // The room may have stopped guarding under the load.
		r.Interrupted = ctx.Err() != nil
	}
	r.judge(o.thresholds, guard)

	if err := errors.Join(r.summarize(stdout), out.write(r)); err != nil {
		return err
	}
	fmt.Fprintf(stdout, "\nWrote %[1]s.json and %[1]s.html.\n", o.out)
	switch {
	case r.Interrupted:
		return errInterrupted
	case r.Verdict != pass:
		return errNotPassed
	}
	return nil
}
