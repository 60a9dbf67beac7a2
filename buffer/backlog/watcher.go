package backlog

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"seawall/internal/loop"
)

const measureEvery = 2 * time.Second

var errNotYet = errors.New("it has not been measured yet")

// A Watcher measures one queue every few seconds, and logs what is lost.
type Watcher struct {
	log  *slog.Logger
	last atomic.Pointer[Reading]
	// deleted counts the writes that were lost with earlier topics of this name. Kafka deletes
	// a topic's commits with it, so only a process that saw them can tell.
	// lastBacklog is what the latest of them held when it was last measured.
	deleted, lastBacklog int64
	pace                 paceMeter

	stop    context.CancelFunc
	stopped sync.WaitGroup
}

// Watch starts a Watcher, which must be closed.
func (c *Client) Watch(q Queue, log *slog.Logger) *Watcher {
	ctx, stop := context.WithCancel(context.Background())
	w := &Watcher{log: log.With("topic", q.Topic), stop: stop}
	w.last.Store(&Reading{Queue: q, Err: errNotYet})
	measure := func(ctx context.Context) {
		m := &meter{client: c.kafka, queue: q}
		for ok := true; ok; ok = loop.Sleep(ctx, measureEvery) {
			if next := c.read(ctx, m); ctx.Err() == nil {
				w.note(next)
			}
		}
	}
	w.stopped.Go(func() { loop.Run(ctx, w.log, measure) })
	return w
}

// Last returns the latest reading.
func (w *Watcher) Last() Reading { return *w.last.Load() }

// Close ends the measurements.
func (w *Watcher) Close() {
	w.stop()
	w.stopped.Wait()
}

func (w *Watcher) note(next Reading) {
	last := w.Last()
	if next.Err != nil {
		if (last.Err == nil || errors.Is(last.Err, errNotYet)) && !errors.Is(next.Err, ErrOtherConsumer) {
			w.log.Warn("cannot measure the backlog", "error", next.Err)
		}
		w.pace.restart()
		last.Err, last.Pace = next.Err, nil
		w.last.Store(&last)
		return
	}
	if last.Paused() && next.Control != nil && !next.controlStored {
		w.log.Warn("Kafka has lost the operator's pause; it ends unless a running drain stores it again")
	}
	var lostBefore int64
	if was := last.Backlog; was != nil {
		if lostBefore = was.Lost; was.topicID != next.Backlog.topicID {
			w.deleted, w.lastBacklog = was.Lost, was.Records
		}
	}
	// A drain that ran all along puts its own count of that backlog in the new checkpoints.
	next.Backlog.Lost = w.deleted + max(next.Backlog.Lost, w.lastBacklog)
	if next.Backlog.Lost > lostBefore && last.Backlog != nil {
		w.log.Error("Kafka has removed writes that were not delivered, by its retention or with the topic", "writes", next.Backlog.Lost-lostBefore)
	} else if next.Backlog.Lost > lostBefore {
		w.log.Warn("before this process started, Kafka removed writes that were not delivered", "writes", next.Backlog.Lost)
	}
	next.Pace = w.pace.add(next.Time, *next.Backlog)
	w.last.Store(&next)
}
