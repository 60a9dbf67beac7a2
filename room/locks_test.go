package room

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"seawall/internal/loop"
	"seawall/room/internal/linestate"
)

// With one processor, the sweep and the reader take turns whatever the timing.
func TestTokensAreCheckedWhileRevocationsAreSwept(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var ended revocations
	left := 30 * loop.SliceSteps
	for i := range left {
		ended.add(linestate.Revocation{ID: fmt.Sprint(i)})
	}
	if all := ended.all(); len(all) != left {
		t.Fatalf("%d of %d revocations are listed", len(all), left)
	}
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	sweeping.Go(func() { ended.sweep(sweepEvery) })
	for left > 0 {
		runtime.Gosched()
		ended.mu.RLock()
		swept := left - len(ended.byID)
		ended.mu.RUnlock()
		if left -= swept; swept > 6*loop.SliceSteps {
			t.Fatalf("%d revocations were swept at once", swept)
		}
	}
}

func TestEachOperationOfAnOutboxHasItsTurn(t *testing.T) {
	var o outbox
	for i := range 3 * maxBatch {
		o.add(linestate.Op{Kind: linestate.Renew, ID: fmt.Sprint(i)})
	}
	sent := map[string]bool{}
	for range 3 { // The store puts off every one.
		for _, op := range o.peek() {
			sent[op.ID] = true
		}
	}
	if len(sent) != 3*maxBatch {
		t.Errorf("three batches had %d different operations", len(sent))
	}
}

type panickingStore struct {
	linestate.Store
	armed atomic.Bool
}

func (s *panickingStore) Apply(ctx context.Context, b *linestate.Batch) (*linestate.Result, error) {
	if s.armed.Load() {
		panic("broken")
	}
	return s.Store.Apply(ctx, b)
}

func TestALineAnswersThroughPanicsOfItsSyncer(t *testing.T) {
	onBothStores(t, Rules{Capacity: 5}, func(f *fleet) {
		s := &panickingStore{Store: f.store}
		f.lines, f.tolerated = []*Line{f.replicaOn(s)}, "broken"
		s.armed.Store(true)
		v := f.arrive().is(Waiting)
		f.after(2 * time.Second) // Ticks panic too.
		s.armed.Store(false)
		f.after(time.Second)
		v.poll().is(Admitted)
	})
}
