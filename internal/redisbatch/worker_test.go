package redisbatch

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

// While Redis is frozen, each job outlasts a tick, so another is always due when it ends.
// A select would choose between that job and the stop by chance, hence the many runs.
func TestWorkerBeginsNoJobOnceStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for range 100 {
			w, begun := NewWorker(), 0
			job := func() {
				begun++
				w.Wake()
				time.Sleep(time.Second)
			}
			ctx, stop := context.WithTimeout(t.Context(), 3*time.Second)
			w.Run(ctx, Jobs{Flush: func() bool { job(); return true }, Tick: job, TickEvery: 500 * time.Millisecond})
			stop()
			if begun != 3 {
				t.Fatalf("%d jobs were begun, want only the 3 that began before the stop", begun)
			}
		}
	})
}
