package redisbatch

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

// However pauses fall, Redis gets about the whole timeout while the process runs, and not much more.
func TestPausesDoNotCountTowardsATimeout(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 17))
	for range 2000 {
		timeout := time.Duration(1+random.IntN(1000)) * time.Millisecond
		b, pauses, ran := newBudget(timeout), random.IntN(maxPauses+1), time.Duration(0)
		for left, more := pauses, true; more; {
			took := b.next()
			if left > 0 && random.IntN(3) == 0 {
				left--
				took += PauseThreshold + 1 + time.Duration(random.Int64N(int64(2*time.Second)))
			} else {
				ran += took
			}
			more = b.spend(took)
		}
		if ran != timeout {
			t.Fatalf("with %d pauses, a timeout of %v came after %v of running", pauses, timeout, ran)
		}
	}
}

func TestStarvedProcessStillTimesOut(t *testing.T) {
	b, slices := newBudget(50*time.Millisecond), 1
	for b.spend(100*time.Millisecond) && slices < 1000 {
		slices++
	}
	if slices != maxPauses+1 {
		t.Errorf("it gave up after %d late slices", slices)
	}
}

func TestContextEndsOnTimeWithoutAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, cancel := WithTimeout(t.Context(), 255*time.Millisecond)
		defer cancel()
		<-ctx.Done()
		if deadline, _ := ctx.Deadline(); !errors.Is(ctx.Err(), context.DeadlineExceeded) || time.Since(began) != 255*time.Millisecond || !deadline.Equal(time.Now()) {
			t.Errorf("it ended after %v with %v", time.Since(began), ctx.Err())
		}
		ctx, cancel = WithTimeout(t.Context(), time.Second)
		cancel()
		if !errors.Is(ctx.Err(), context.Canceled) {
			t.Errorf("a cancelled context says %v", ctx.Err())
		}
	})
}
