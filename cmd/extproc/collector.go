package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"seawall/internal/config"
)

const (
	// gcPercent trades memory for CPU while the heap is small. Nearly all that
	// a request allocates is garbage at once.
	gcPercent = 800

	// headroom is what the runtime may hold beyond the file's budget. The program's
	// own pages come on top.
	headroom = 192 << 20
)

// governCollector sets the garbage collector for a sidecar, unless the operator
// has set GOGC or GOMEMLIMIT. If more than the budget is really in use, as when
// ten thousand requests are held, the limit gives way: one below the live heap
// would only make the collector run without pause.
func governCollector(ctx context.Context, current func() *config.File) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for {
		metrics.Read(inUse)
		live := int64(inUse[0].Value.Uint64() + inUse[1].Value.Uint64())
		debug.SetMemoryLimit(max(current().Budget()+headroom, live+live/8+32<<20))
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}
