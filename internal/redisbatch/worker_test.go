package redisbatch

import (
	"context"
	"errors"
	"log/slog"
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

func TestAJobThatPanicsFailsItsRequestsAndTheWorkerGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, log := NewWorker(), slog.New(slog.DiscardHandler)
		breaker := &Breaker{OnDown: func(error) {}, OnUp: func() {}}
		q := NewQueue[int](Options{Breaker: breaker, Log: log, Wake: w.Wake, MaxBatch: 1})
		flush := func() bool {
			b := q.Next()
			b.Items[0] = 6 / b.Items[0]
			return q.Finish(b)
		}
		go w.Run(t.Context(), Jobs{Flush: flush, Tick: breaker.Reset, TickEvery: time.Second, Fail: q.Fail, Log: log})
		if _, err := q.Do(t.Context(), 0); !errors.Is(err, ErrDown) {
			t.Errorf("a request whose job panicked got %v", err)
		}
		time.Sleep(2 * time.Second)
		if answers, err := q.Do(t.Context(), 2); err != nil || answers[0] != 3 {
			t.Errorf("the next request got %v and %v", answers, err)
		}
	})
}
