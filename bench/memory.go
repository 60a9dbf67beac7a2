package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"text/tabwriter"
	"time"
)

const mib = 1 << 20

// The limit refills so slowly that no bucket may be forgotten during the run.
const memoryConfig = `
cache: {memory: %dMiB}
limits: {per-ip: {key: ip, rate: 10/d}}
routes: [{limits: [per-ip], cache: {ttl: 1h}}]
`

// memorySuite floods a fresh sidecar and a fresh module in each of several ways, and reports the
// most memory that each ever had resident. The module's is that of its Envoy, less a bare Envoy's
// under the same flood.
func memorySuite(ctx context.Context, l *lab) error {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "\nflood\tcache.memory MiB\tcacheable MiB\tsidecar's peak MiB\tmodule's peak MiB\tbound MiB")
	for _, flood := range []struct {
		name          string
		memory        int64 // MiB
		clients, urls int64
		size          int64
	}{
		{"1,000,000 addresses", 16, 1_000_000, 1, bodyBytes},
		{"bodies of 1 MiB", 256, 2560, 2560, mib},
		{"bodies of 64 KiB", 256, 40_960, 40_960, 64 << 10},
		{"1,000,000 addresses, each with a URL of 3 KiB", 256, 1_000_000, 1_000_000, 3 << 10},
	} {
		if !strings.Contains(flood.name, l.only) {
			continue
		}
		text := fmt.Sprintf(memoryConfig, flood.memory)
		work := load{
			connections: l.connections, count: flood.clients, duration: 20 * time.Minute, status: http.StatusOK,
			request: func(n int64) string {
				return get(fmt.Sprintf("/%d?size=%d", n%flood.urls, flood.size), forwardedFor(n))
			},
		}
		peakOf := func(e *edge, err error) (int64, error) {
			defer l.KillAll()
			if err != nil {
				return 0, err
			}
			work.address = e.address
			_, err = work.run(ctx)
			_, peak, usageErr := usage(cmp.Or(e.service, e.envoy))
			return int64(peak / mib), errors.Join(err, usageErr)
		}
		sidecar, err1 := peakOf(l.seawall(ctx, text))
		module, err2 := peakOf(l.module(ctx, text, 1))
		work.count = min(work.count, 50_000) // It keeps nothing of a request.
		bare, err3 := peakOf(l.bare(ctx))
		if err := errors.Join(err1, err2, err3); err != nil {
			return fmt.Errorf("%s: %w", flood.name, err)
		}
		fmt.Fprintf(out, "%s\t%d\t%d\t%d\t%d\t%d\n", flood.name, flood.memory, flood.urls*flood.size/mib, sidecar, module-bare, flood.memory+256)
	}
	return out.Flush()
}
