package room

import (
	"context"
	"errors"

	"seawall/internal/redisbatch"
	"seawall/room/internal/linestate"
)

const (
	// maxBatch bounds the calls in one batch, and also the operations from the outbox.
	// So it bounds the time for which one script holds Redis.
	maxBatch = 256
	// maxCalls bounds the requests that wait for the store.
	maxCalls = 16_384
)

// A call is an operation whose request is waiting for the outcome.
type call struct {
	op    linestate.Op
	reply reply
}

type reply struct {
	linestate.Outcome
	view *view // the one that came with the outcome
}

// call sends an operation in the next batch, and waits for its outcome. While the
// store is down, or too many are waiting, it fails at once with ErrUnavailable.
func (l *Line) call(ctx context.Context, op linestate.Op) (reply, error) {
	answered, err := l.calls.Do(ctx, call{op: op})
	switch {
	case errors.Is(err, redisbatch.ErrDown), errors.Is(err, redisbatch.ErrFull):
		return reply{}, ErrUnavailable
	case err != nil:
		return reply{}, err
	case answered[0].reply.Code == linestate.Failed:
		return reply{}, ErrUnavailable
	}
	return answered[0].reply, nil
}
