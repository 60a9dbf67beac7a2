package chaos

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"

	"seawall/internal/test/rig"
)

// What a process may gain without counting as growth. Pools of connections vary,
// and the tables of tokens, renewals and idempotency keys fill towards their caps.
const (
	spareGoroutines = 10
	spareHeap       = 4 << 20
	spareStreams    = 10
	// Neither allocator gives back at once what is free, and Go counts some memory that it has never touched.
	spareResident = 16 << 20
)

// A gauge follows one level of one process through a soak.
type gauge struct {
	name     string
	spare    float64
	read     func() float64
	readings []float64
	// canBeZero is unset for a level at which 0 means that it was not measured.
	canBeZero bool
}

func gaugesOf(sidecar, drain rig.AdminPort) []*gauge {
	const goroutines, heap = "go_goroutines", "go_gc_heap_live_bytes"
	return []*gauge{
		{name: "the replica's goroutines", spare: spareGoroutines, read: func() float64 { return sidecar.Metric(goroutines) }},
		{name: "the replica's live bytes", spare: spareHeap, read: func() float64 {
			sidecar.AdminGet("/debug/pprof/heap?gc=1") // left alone, it seldom collects
			return sidecar.Metric(heap)
		}},
		{name: "the drain's goroutines", spare: spareGoroutines, read: func() float64 { return drain.Metric(goroutines) }},
		{name: "the drain's live bytes", spare: spareHeap, read: func() float64 { return drain.Metric(heap) }},
	}
}

// moduleGauges watch the C side of a module, of which Go's figures know nothing.
func moduleGauges(t *testing.T, s *slot) []*gauge {
	return []*gauge{
		{name: "the module's streams", spare: spareStreams, canBeZero: true, read: func() float64 { return s.Metric("seawall_module_streams") }},
		{name: "Envoy's allocated bytes", spare: spareHeap, read: func() float64 {
			allocated, err := strconv.ParseFloat(fmt.Sprint(rig.ClientOf(t, s.envoyAdmin).Get("/memory").JSON()["allocated"]), 64)
			rig.Must(t, err)
			return allocated // as in server.memory_allocated, which lags by up to five seconds
		}},
		{name: "the resident bytes outside Go", spare: spareResident, read: func() float64 {
			return s.Metric("process_resident_memory_bytes") - s.Metric("go_memstats_sys_bytes") + s.Metric("go_memstats_heap_released_bytes")
		}},
	}
}

// floors returns the lowest reading of the first third, and of the last. Work
// under way lifts single readings, and only a leak lifts the lowest.
func (g *gauge) floors() (first, last float64) {
	third := int(math.Ceil(float64(len(g.readings)) / 3))
	return slices.Min(g.readings[:third]), slices.Min(g.readings[len(g.readings)-third:])
}

func (g *gauge) grew() bool {
	first, last := g.floors()
	return last > first+g.spare
}

func (g *gauge) judge(t *testing.T) {
	first, last := g.floors()
	t.Logf("%s: %.0f at first and %.0f at last, of %d readings", g.name, first, last, len(g.readings))
	if first == 0 && !g.canBeZero {
		t.Errorf("%s were not measured", g.name)
	} else if g.grew() {
		t.Errorf("%s grew by more than %.0f: %.0f", g.name, g.spare, g.readings)
	}
}

func TestGaugeTellsLeaksFromSpikes(t *testing.T) {
	if g := (gauge{spare: 10, readings: []float64{40, 90, 42, 41, 95, 43}}); g.grew() {
		t.Errorf("%v counts as growth", g.readings)
	}
	if g := (gauge{spare: 10, readings: []float64{40, 90, 46, 49, 52, 55}}); !g.grew() {
		t.Errorf("%v counts as no growth", g.readings)
	}
}
