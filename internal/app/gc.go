package app

import (
	"context"
	"log/slog"
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"seawall/internal/config"
	"seawall/internal/loop"
)

const (
	// gcPercent trades memory for CPU while the heap is small. Nearly all that
	// a request allocates is garbage at once.
	gcPercent = 800

	// headroom is what the runtime may hold beyond the file's budget.
	headroom = 192 << 20
	// unmanaged is for what the runtime does not count, such as the program's own pages.
	unmanaged = 64 << 20
)

// tuneGC sets the garbage collector, unless the operator has set GOGC or GOMEMLIMIT. share is
// the memory that Envoy leaves to a module, or else 0.
func tuneGC(ctx context.Context, current func() *config.File, share int64, log *slog.Logger) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	container := int64(math.MaxInt64)
	if limit, err := memlimit.FromCgroup(); err == nil { // an error means that there is none
		container = int64(min(limit, math.MaxInt64))
	}
	shortage := "the container may run out of memory; raise its limit, or lower cache.memory or kafka.memory"
	if share > 0 && share < container {
		container = share + 1<<20 // it was rounded down
		shortage = "the module may take more than its share of Envoy's --max-memory; give Envoy the output of envoy-config, and restart it"
	}
	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	for budget := int64(0); ; {
		if next := current().MemoryBudget(); next != budget {
			budget = next
			if budget+headroom+unmanaged > container {
				log.Warn(shortage, "limit_mib", container>>20, "needed_mib", (budget+headroom+unmanaged)>>20)
			}
		}
		debug.SetMemoryLimit(memoryLimit(budget, container, liveBytes()))
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// tuneDrainGC keeps a drain's garbage within its container's limit, unless the operator has set GOMEMLIMIT.
func tuneDrainGC(ctx context.Context) {
	limit, err := memlimit.FromCgroup()
	if err != nil || limit > math.MaxInt64-headroom || os.Getenv("GOMEMLIMIT") != "" { // an error means that there is none
		return
	}
	for ok := true; ok; ok = loop.Sleep(ctx, 250*time.Millisecond) {
		debug.SetMemoryLimit(memoryLimit(int64(limit), int64(limit), liveBytes()))
	}
}

func liveBytes() int64 {
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(inUse)
	return int64(inUse[0].Value.Uint64() + inUse[1].Value.Uint64())
}

// memoryLimit keeps garbage within the file's budget and the container's limit.
// If more than that is really in use, as when ten thousand requests are held, the
// limit gives way: one below the live heap would only make the collector run
// without pause.
func memoryLimit(budget, container, live int64) int64 {
	return max(min(budget+headroom, container-unmanaged), live+live/8+32<<20)
}
