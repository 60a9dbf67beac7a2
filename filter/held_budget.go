package filter

import (
	"sync"

	"seawall/internal/config"
)

const (
	// streamSize is what a held request takes beside its head: a goroutine's stack and a gRPC stream.
	streamSize = 24 << 10
	// usualHead is the size of a head for which the budget has room in every place.
	usualHead = 4 << 10
	// leastPlaces keeps a low cache.max_waiters from bounding the other kinds of held requests,
	// and sparePlaces is for the kinds that have no setting.
	leastPlaces, sparePlaces = 10_000, 1000
	// writeSize is the least that one write counts against kafka.memory.
	writeSize = 16 << 10

	// A head may take only 1/freeShare of the bytes that are free, so large heads are
	// refused while there is still room for thousands of usual ones.
	freeShare = 512
	// Each kind may hold this much even if the others have used up the budget.
	reservedPlaces, reservedBytes = 250, 1 << 20

	// ownMemory is what held requests may take of the sidecar's margin. They borrow the
	// rest from the cache, in steps of loanStep.
	ownMemory, loanStep = 64 << 20, 4 << 20
)

// A holdKind says what a held request is waiting for.
type holdKind int

const (
	notHeld         holdKind = iota
	heldForFetch             // It waits for a fetch of the cache, or leads one.
	heldForPod               // Its workload has no pod.
	heldForWrite             // Its body is to go into Kafka.
	heldForRedis             // It joins a line, claims a seat or reads a receipt.
	heldForResponse          // A stage needs to see its response, though not to store it.
	heldForCPU               // It gives way to those with a session.
	holdKinds
)

// A holdCharge is what one request has taken from a HoldBudget.
type holdCharge struct {
	kind  holdKind
	bytes int64
}

// A holding is an amount of held requests: their number, and the bytes of their heads.
type holding struct{ places, bytes int64 }

// A HoldBudget bounds the memory of all the requests that one sidecar holds. The settings bound
// some kinds by their number, but a client chooses the size of its request.
type HoldBudget struct {
	lend func(bytes int64)

	mu     sync.Mutex // guards the fields below
	file   *config.File
	limit  holding // under that file
	total  holding
	byKind [holdKinds]holding
	loan   int64
}

// NewHoldBudget returns a budget for all of a filter's exchanges, whichever protocol begins them.
func (f *Filter) NewHoldBudget() *HoldBudget { return &HoldBudget{lend: f.services.Cache.Lend} }

// holdLimit returns a limit with a place for each request that the file's settings let wait.
func holdLimit(file *config.File) holding {
	places := max(int64(file.Cache.MaxWaiters), leastPlaces) + file.MostHeld() + sparePlaces
	for _, r := range file.Routes {
		if r.Cache != nil && r.Cache.MaxFills > sparePlaces {
			places += int64(r.Cache.MaxFills)
		}
	}
	if file.Kafka != nil {
		places += int64(file.Kafka.Memory) / writeSize
	}
	return holding{places, places * usualHead}
}

// take charges a request in place of its earlier charge, and reports false if there is no room.
// A request that is held for the same reason as before keeps its charge.
func (b *HoldBudget) take(charge *holdCharge, kind holdKind, bytes int64, file *config.File) bool {
	if charge.kind == kind {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.file != file {
		b.file, b.limit = file, holdLimit(file)
	}
	b.countLocked(*charge, -1)
	*charge = holdCharge{}
	fits := b.total.places < b.limit.places && bytes*freeShare <= b.limit.bytes-b.total.bytes
	if kind == heldForCPU { // these must leave room for the requests that they give way to
		fits = fits && b.total.places < b.limit.places*3/4 && b.total.bytes < b.limit.bytes*3/4
	}
	if own := b.byKind[kind]; fits || own.places < reservedPlaces && own.bytes+bytes <= reservedBytes {
		*charge = holdCharge{kind, bytes}
		b.countLocked(*charge, 1)
	}
	return charge.kind != notHeld
}

// release gives back a request's charge, if it has one.
func (b *HoldBudget) release(charge *holdCharge) {
	if charge.kind == notHeld {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.countLocked(*charge, -1)
	*charge = holdCharge{}
}

func (b *HoldBudget) countLocked(charge holdCharge, sign int64) {
	if charge.kind == notHeld {
		return
	}
	for _, h := range [...]*holding{&b.total, &b.byKind[charge.kind]} {
		h.places, h.bytes = h.places+sign, h.bytes+sign*charge.bytes
	}
	if loan := max(b.total.memory()-ownMemory, 0) / loanStep * loanStep; loan != b.loan {
		b.loan = loan
		b.lend(loan)
	}
}

func (h holding) memory() int64 { return h.places*streamSize + h.bytes }

// Bytes returns about how much memory the held requests take now.
func (b *HoldBudget) Bytes() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.total.memory()
}
