package redisbatch

import (
	"context"
	"log/slog"
	"time"

	"seawall/internal/loop"
)

// A Worker is the one goroutine that sends some batches, a round trip at a time.
type Worker struct {
	ready chan struct{}
}

// Jobs are what a Worker does. It never runs two at once.
type Jobs struct {
	// Flush makes one round trip, and reports whether another should follow at once.
	// It may be called when there is nothing to send.
	Flush func() (more bool)
	// Tick, if set, is called at every interval of TickEvery, between round trips.
	Tick      func()
	TickEvery time.Duration
	// Fail is called after a job has panicked, which Log is told. It must fail the job's queues,
	// so that their requests are answered. The worker then goes on as it does after an outage.
	Fail func(error)
	Log  *slog.Logger
}

// NewWorker returns a Worker, which does nothing until it is run.
func NewWorker() *Worker { return &Worker{ready: make(chan struct{}, 1)} }

// Wake asks for a flush. It never blocks.
func (w *Worker) Wake() { loop.Wake(w.ready) }

// Run does the jobs until ctx ends. It then finishes the job under way, and begins no other.
func (w *Worker) Run(ctx context.Context, jobs Jobs) {
	var ticks <-chan time.Time
	if jobs.Tick != nil {
		ticker := time.NewTicker(jobs.TickEvery)
		defer ticker.Stop()
		ticks = ticker.C
	}
	do := func(job func()) {
		if err := loop.Try(jobs.Log, job); err != nil {
			jobs.Fail(err)
		}
	}
	flush := func() {
		if jobs.Flush() {
			w.Wake()
		}
	}
	// A select chooses by chance among the cases that are ready. While Redis is frozen each job
	// outlasts a tick, so the select alone could pass over the end of ctx any number of times.
	for ctx.Err() == nil {
		select {
		case <-w.ready:
			do(flush)
		case <-ticks:
			do(jobs.Tick)
		case <-ctx.Done():
		}
	}
}
