package drain

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"seawall/buffer/internal/receiptstore"
	"seawall/buffer/internal/response"
)

const (
	// These bound the outcomes and the responses that wait for Redis.
	maxPending, maxPendingBytes = 50_000, 24 << 20

	// A drain keeps at most largeBudget bytes of large responses for their full life. Beyond that, one lasts only
	// long enough for a sender who is waiting, so that pages cannot fill the Redis that the line needs.
	largeResponse, largeBudget, shortLife = 2 << 10, 256 << 20, 2 * time.Minute
)

// A recording says what became of an outcome.
type recording int

const (
	recorded recording = iota // Redis has it, or there is no Redis
	deferred                  // it waits in memory
	dropped                   // there was no room for it
)

// outcomes records how writes ended. It keeps what Redis does not take now, for flush to try again.
type outcomes struct {
	store    *receiptstore.Store
	hasRedis bool
	large    *rate.Limiter

	mu      sync.Mutex // guards pending and bytes
	pending map[string]*pending
	bytes   int
}

// A pending is what Redis is to have for one receipt.
type pending struct {
	outcome  receiptstore.Outcome
	response []byte // sealed, or nil
	// replaces says that Redis may have the response to an earlier delivery.
	replaces bool
	life     time.Duration
}

func newOutcomes(opts receiptstore.Options) *outcomes {
	return &outcomes{
		store: receiptstore.New(opts), hasRedis: opts.Redis != nil, pending: map[string]*pending{},
		large: rate.NewLimiter(rate.Limit(largeBudget/response.Life.Seconds()), largeBudget),
	}
}

func (o *outcomes) close() { o.store.Close() }

func (o *outcomes) lookup(receipt string) receiptstore.Outcome { return o.store.Lookup(receipt) }

func (o *outcomes) isPending(receipt string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.pending[receipt] != nil
}

func (o *outcomes) record(receipt string, p pending) recording {
	if !o.hasRedis || receipt == "" {
		return recorded
	}
	p.life = response.Life
	if size := len(p.response); size > largeResponse && !o.large.AllowN(time.Now(), size) {
		p.life = shortLife
	}
	err := o.send(receipt, &p)

	o.mu.Lock()
	defer o.mu.Unlock()
	o.removeLocked(receipt)
	switch {
	case err == nil:
		return recorded
	case len(o.pending) >= maxPending:
		return dropped
	case o.bytes+len(p.response) > maxPendingBytes:
		p.response = nil
	}
	o.pending[receipt], o.bytes = &p, o.bytes+len(p.response)
	return deferred
}

// send stores the response first, so that whoever finds the outcome finds that too.
func (o *outcomes) send(receipt string, p *pending) error {
	if p.response != nil || p.replaces {
		if err := o.store.KeepResponse(receipt, p.response, p.life); err != nil {
			return err
		}
	}
	return o.store.Record(map[string]receiptstore.Outcome{receipt: p.outcome})
}

func (o *outcomes) removeLocked(receipt string) {
	if p := o.pending[receipt]; p != nil {
		o.bytes -= len(p.response)
		delete(o.pending, receipt)
	}
}

// flush records the outcomes that are pending now, and reports whether it has recorded them all.
func (o *outcomes) flush(ctx context.Context) bool {
	o.mu.Lock()
	all := maps.Clone(o.pending)
	o.mu.Unlock()

	sending, failed := errgroup.WithContext(ctx)
	sending.SetLimit(32) // They share round trips.
	for receipt, p := range all {
		if failed.Err() != nil {
			break
		}
		sending.Go(func() error {
			err := o.send(receipt, p)
			o.mu.Lock()
			defer o.mu.Unlock()
			if err == nil && o.pending[receipt] == p {
				o.removeLocked(receipt)
			}
			return err
		})
	}
	return sending.Wait() == nil && ctx.Err() == nil
}
