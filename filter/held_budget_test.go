package filter

import (
	"math/rand/v2"
	"testing"

	"seawall/internal/config"
)

// fillBudget charges requests of one size until the budget refuses, and returns how many it took.
func fillBudget(b *HoldBudget, file *config.File, kind holdKind, size int64) (n int) {
	for b.take(new(holdCharge), kind, size, file) {
		n++
	}
	return n
}

func TestLargeHeadsLeaveRoomForUsualOnes(t *testing.T) {
	b, file := &HoldBudget{lend: func(int64) {}}, new(config.File)
	if n := fillBudget(b, file, heldForFetch, 56<<10); n < 200 || n > 400 {
		t.Errorf("%d heads of 56 KiB are held", n)
	}
	if n := fillBudget(b, file, heldForFetch, 2<<10); n < 10_000 {
		t.Errorf("only %d heads of 2 KiB are held beside them", n)
	}
	if n := fillBudget(b, file, heldForRedis, 2<<10); n != reservedPlaces {
		t.Errorf("beside a full cache, %d joins are held", n)
	}
}

func TestTheBudgetHasAPlaceForAllThatTheFileLetsWait(t *testing.T) {
	b, file := &HoldBudget{lend: func(int64) {}}, &config.File{Cache: config.Cache{MaxWaiters: 50_000}}
	if n := fillBudget(b, file, heldForFetch, usualHead); n < 50_000 {
		t.Errorf("only %d waiters are held", n)
	}
}

// Whatever is held, for whatever reasons, the budget keeps its bounds, the cache has lent what
// the margin does not cover, and all is given back in the end.
func TestHeldRequestsStayWithinTheBudget(t *testing.T) {
	for seed := range uint64(4) {
		var lent int64
		b, file, random := &HoldBudget{lend: func(n int64) { lent = n }}, new(config.File), rand.New(rand.NewPCG(seed, 17))
		limit, charges, refused := holdLimit(file), make([]holdCharge, 20_000), 0
		for range 100_000 {
			charge := &charges[random.IntN(len(charges))]
			if random.IntN(10) == 0 {
				b.release(charge)
			} else if !b.take(charge, 1+holdKind(random.IntN(int(holdKinds)-1)), random.Int64N(1<<(10+2*seed)), file) {
				refused++
			}
			if b.total.places > limit.places+int64(holdKinds)*reservedPlaces || b.total.bytes > limit.bytes+int64(holdKinds)*reservedBytes {
				t.Fatalf("seed %d: %+v are held, under a limit of %+v", seed, b.total, limit)
			}
			if b.Bytes()-lent >= ownMemory+loanStep {
				t.Fatalf("seed %d: %d bytes are held, and the cache has lent %d", seed, b.Bytes(), lent)
			}
		}
		for i := range charges {
			b.release(&charges[i])
		}
		if refused == 0 || b.Bytes() != 0 || lent != 0 || b.byKind != [holdKinds]holding{} {
			t.Errorf("seed %d: %d were refused; %+v and a loan of %d are left", seed, refused, b.byKind, lent)
		}
	}
}
