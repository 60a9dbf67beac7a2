package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"text/tabwriter"
	"time"
)

const (
	// drainMemory is the chart's limit for a drain, in MiB.
	drainMemory = 192
	// stragglers is how many writes of others follow the stuck account's, which is enough for each partition to have some.
	stragglers = 200
)

// A burden is one run of the suite backlog.
type burden struct {
	name string
	// backlog is all the stuck account's, if stuck is set.
	backlog     backlog
	stuck, down bool
}

// backlogSuite reports the most memory that a new drain ever has resident, in front of a large backlog.
func backlogSuite(ctx context.Context, base *lab) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l, err := newDrainLab(ctx, base)
	if err != nil {
		return err
	}
	const smallBody, largeBody = 256, 255 << 10
	stuck := func(int64) string { return stuckAccount }
	small, large := backlog{"small", l.backlog, smallBody, anonymous}, backlog{"large", l.backlog / 500, largeBody, anonymous}

	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "\nbacklog\twrites\tbody bytes\tseconds\tdelivered\tretries\tpeak resident MiB\tbound MiB")
	filled := map[string]bool{}
	for _, b := range []burden{
		{name: "small, no credentials", backlog: small},
		{name: "small, the origin down", backlog: small, down: true},
		{name: "small, one stuck account", backlog: backlog{"small-stuck", small.count, smallBody, stuck}, stuck: true},
		{name: "large, no credentials", backlog: large},
		{name: "large, the origin down", backlog: large, down: true},
		{name: "large, one stuck account", backlog: backlog{"large-stuck", large.count, largeBody, stuck}, stuck: true},
	} {
		if !strings.Contains(b.name, l.only) {
			continue
		}
		if !filled[b.backlog.topic] {
			filled[b.backlog.topic], err = true, l.fill(ctx, b.backlog)
		}
		if err == nil && b.stuck {
			err = l.fill(ctx, backlog{b.backlog.topic, stragglers, smallBody, anonymous})
		}
		var row string
		if err == nil {
			row, err = l.measureMemory(ctx, b)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
		fmt.Fprintln(out, row)
	}
	return out.Flush()
}

// measureMemory lets the drain go as fast as it can, so that its tables fill. Behind a stuck account it
// runs until the stragglers have arrived, which shows that it has read the whole backlog.
func (l *drainLab) measureMemory(ctx context.Context, b burden) (row string, err error) {
	origin := &drainOrigin{stuckStatus: http.StatusTooManyRequests}
	listening := origin
	if b.down {
		listening = nil
	}
	drain, err := l.startDrain(ctx, b.backlog.topic, "rate: 1000000/s", listening)
	if err != nil {
		return "", err
	}
	defer drain.stop()
	began := time.Now()
	err = drain.await(ctx, "the writes behind the stuck account's have arrived", func() bool {
		if b.stuck {
			return origin.taken.Load() >= stragglers && time.Since(began) >= 2*l.duration
		}
		return origin.taken.Load() >= b.backlog.count || time.Since(began) >= 8*l.duration
	})
	retries, retriesErr := drain.retries(ctx)
	_, peak, usageErr := usage(drain.Process)
	if err := errors.Join(err, retriesErr, usageErr); err != nil {
		return "", err
	}
	taken := origin.taken.Load()
	if repeats := origin.repeats.Load(); repeats > 0 || !b.down && taken == 0 || (b.down || b.stuck) && retries == 0 {
		return "", fmt.Errorf("the drain delivered %d writes, %d of them twice, and tried %d again", taken, repeats, retries)
	}
	return fmt.Sprintf("%s\t%d\t%d\t%.0f\t%d\t%d\t%d\t%d",
		b.name, b.backlog.count, b.backlog.size, time.Since(began).Seconds(), taken, retries, peak/mib, drainMemory), nil
}
