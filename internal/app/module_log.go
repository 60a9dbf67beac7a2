package app

import (
	"fmt"
	"io"
	"sync"
	"time"

	"seawall/internal/loop"
)

// maxQueuedLog bounds the lines that wait to be written.
const maxQueuedLog = 4 << 20

// A logQueue writes lines on a goroutine of its own. Envoy's workers log, and must not wait
// for a pipe that nobody reads. When it is full, it drops lines and says how many.
type logQueue struct {
	wake chan struct{}

	mu      sync.Mutex // guards the fields below
	queued  []byte
	dropped int
	writing bool
}

// newLogQueue returns a queue that runs for as long as the process.
func newLogQueue(out io.Writer) *logQueue {
	q := &logQueue{wake: make(chan struct{}, 1)}
	go func() {
		defer func() { _ = recover() }() // There would be nowhere to report it.
		for range q.wake {
			for lines := q.take(); len(lines) > 0; lines = q.take() {
				_, _ = out.Write(lines) // Nor is there for this.
			}
		}
	}()
	return q
}

func (q *logQueue) Write(line []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.queued)+len(line) > maxQueuedLog {
		q.dropped++
	} else {
		q.queued = append(q.queued, line...)
	}
	loop.Wake(q.wake)
	return len(line), nil
}

func (q *logQueue) take() (lines []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if lines = q.queued; q.dropped > 0 {
		lines = fmt.Appendf(lines, "seawall: %d lines of the log were dropped, since they came faster than they were read\n", q.dropped)
	}
	q.queued, q.dropped, q.writing = nil, 0, len(lines) > 0
	return lines
}

// flush waits a second at most for what has been queued. q may be nil.
func (q *logQueue) flush() {
	for deadline := time.Now().Add(time.Second); q != nil && !q.isEmpty() && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}

func (q *logQueue) isEmpty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.queued) == 0 && !q.writing
}
