package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"text/tabwriter"
	"time"
)

const (
	// defaultRate is that of a drain, in writes a second.
	defaultRate = 100
	// stuckAhead is how many of the stuck account's writes come before anyone else's.
	stuckAhead = 5000
)

// A pace is one run of the suite draining.
type pace struct {
	name, settings string
	backlog        backlog
	delay          time.Duration
	stuckStatus    int
	unlimited      bool // its rate is out of reach
}

// drainingSuite measures how many writes a second one drain delivers.
func drainingSuite(ctx context.Context, base *lab) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l, err := newDrainLab(ctx, base)
	if err != nil {
		return err
	}
	const slow = 50 * time.Millisecond
	window := 4 * l.duration
	enough := 2 * defaultRate * int64(window/time.Second+1)
	accounts := func(n int64) string { return fmt.Sprint("account-", n%50) }
	mixed := backlog{"mixed", stuckAhead + 2*enough, bodyBytes, func(n int64) string {
		if n <= stuckAhead || n%2 == 0 {
			return stuckAccount
		}
		return accounts(n / 2)
	}}
	many := backlog{"many", l.backlog / 10, bodyBytes, anonymous}

	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "\nbacklog\twrites a second\tshare of the rate\ttries of the stuck account\tdrain CPU µs a write")
	filled := map[string]bool{}
	for _, p := range []pace{
		{name: "one address, no credentials", backlog: backlog{"anonymous", enough, bodyBytes, anonymous}, delay: slow},
		{name: "one address, 50 accounts", backlog: backlog{"accounts", enough, bodyBytes, accounts}, delay: slow},
		{name: "beside a stuck account, 429", backlog: mixed, delay: slow, stuckStatus: http.StatusTooManyRequests},
		{name: "beside a stuck account, 504", backlog: mixed, delay: slow, stuckStatus: http.StatusGatewayTimeout, settings: "idempotent: true"},
		{name: "highest, concurrency 8", backlog: many, unlimited: true, settings: "rate: 1000000/s"},
		{name: "highest, concurrency 256", backlog: many, unlimited: true, settings: "rate: 1000000/s, concurrency: 256"},
	} {
		if !strings.Contains(p.name, l.only) {
			continue
		}
		if !filled[p.backlog.topic] {
			filled[p.backlog.topic], err = true, l.fill(ctx, p.backlog)
		}
		var row string
		if err == nil {
			row, err = l.measurePace(ctx, p, window)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		fmt.Fprintln(out, row)
	}
	return out.Flush()
}

// measurePace counts at the origin from the drain's first request, until the window or the backlog ends.
func (l *drainLab) measurePace(ctx context.Context, p pace, window time.Duration) (row string, err error) {
	origin := &drainOrigin{delay: p.delay, stuckStatus: p.stuckStatus}
	drain, err := l.startDrain(ctx, p.backlog.topic, p.settings, origin)
	if err != nil {
		return "", err
	}
	defer drain.stop()
	stopMeter := meter(drain.Process)
	err = drain.await(ctx, "the drain has sent a write", func() bool {
		first := origin.first.Load()
		return first != nil && time.Since(*first) >= window || origin.taken.Load() >= p.backlog.count
	})
	if err != nil {
		return "", err
	}
	taken := float64(origin.taken.Load())
	perSecond := taken / time.Since(*origin.first.Load()).Seconds()
	if repeats, refused := origin.repeats.Load(), origin.refused.Load(); repeats > 0 || p.stuckStatus != 0 && refused == 0 {
		return "", fmt.Errorf("the origin took %d writes twice, and saw the stuck account %d times", repeats, refused)
	}
	share := fmt.Sprintf("%.2f", perSecond/defaultRate)
	if p.unlimited {
		share = "-"
	}
	cpu, err := stopMeter()
	return fmt.Sprintf("%s\t%.0f\t%s\t%d\t%.0f", p.name, perSecond, share, origin.refused.Load(), float64(cpu.Microseconds())/taken), err
}
