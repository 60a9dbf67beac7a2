package drain

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"seawall/buffer/internal/checkpoint"
	"seawall/internal/loop"
)

const (
	// maxBytes bounds the records that are in memory and not being sent.
	maxBytes = 24 << 20
	// readAhead is how many records of a partition are read before their turn. More are read while
	// too few lanes can send, up to maxUnfinished in all. Such a record takes only the room of its offset.
	readAhead     = 512
	maxUnfinished = 2 << 20
)

// A queue holds the partitions of a drain, and says which write goes next.
type queue struct {
	clientOf func(*kgo.Record) string
	log      *slog.Logger
	// Each of these wakes the goroutine that does the job.
	mayDispatch, mayRead, mustLoad, mustCommit chan struct{}

	mu         sync.Mutex // guards the fields below, and those of partitions and lanes
	idle       sync.Cond  // signals that a job has ended
	partitions map[int32]*partition
	ofTopic    int // how many partitions the topic has
	settings   Settings
	control    *Control // nil until the drain is steered
	pace       *rate.Limiter
	breaker    breaker
	running    int
	// lettersStuck counts the workers whose record the dead-letter topic does not take.
	lettersStuck int
}

// A job is one try of a lane's first write.
type job struct {
	*kgo.Record
	from *partition
	lane *lane
	// sentBefore says that an earlier try may have reached the origin.
	sentBefore bool
}

func newQueue(clientOf func(*kgo.Record) string, log *slog.Logger) *queue {
	wake := func() chan struct{} { return make(chan struct{}, 1) }
	q := &queue{
		clientOf: clientOf, log: log, partitions: map[int32]*partition{}, pace: rate.NewLimiter(1, 1),
		mayDispatch: wake(), mayRead: wake(), mustLoad: wake(), mustCommit: wake(),
	}
	q.idle.L = &q.mu
	return q
}

// change runs f with the lock held, and then lets the drain act on what f has done.
func (q *queue) change(f func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	f()
	loop.Wake(q.mayDispatch)
	loop.Wake(q.mayRead)
}

func (q *queue) configure(s Settings) {
	q.change(func() {
		if q.settings.URL != s.URL {
			q.breaker.probeAt = time.Time{} // the old one may have been the fault
		}
		q.settings, q.breaker.concurrency = s, s.Concurrency
		q.setPaceLocked()
	})
}

func (q *queue) steer(c Control) {
	q.change(func() {
		if q.control == nil || *q.control != c {
			q.control, q.breaker.despite, q.breaker.probeAt = &c, c.Despite, time.Time{}
			q.setPaceLocked()
		}
	})
}

func (q *queue) setPaceLocked() {
	perSecond := q.settings.Rate
	if q.control != nil && q.control.Rate > 0 {
		perSecond = q.control.Rate * float64(max(len(q.partitions), 1)) / float64(max(q.ofTopic, 1))
	}
	q.pace.SetLimit(rate.Limit(perSecond))
	q.pace.SetBurst(1 + int(perSecond/50)) // A burst of 20 ms makes up for timers that fire late.
}

func (q *queue) assign(p *partition, ofTopic int) {
	q.change(func() {
		q.partitions[p.number], q.ofTopic = p, ofTopic
		q.setPaceLocked()
	})
	loop.Wake(q.mustCommit)
}

func (q *queue) roomLocked() int { return maxBytes / max(len(q.partitions), 1) }

// add takes in fetched records, and shows skip those that were finished before.
func (q *queue) add(records []*kgo.Record, skip func(*kgo.Record)) {
	q.change(func() {
		for _, r := range records {
			if p := q.partitions[r.Partition]; p != nil && r.Offset >= p.next && !p.add(r, q.roomLocked()) {
				skip(r)
			}
		}
	})
	loop.Wake(q.mustCommit) // a partition may have been restored
}

// wantsRecords reports, for each partition, whether more of it should be read.
func (q *queue) wantsRecords() map[int32]bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	var unfinished int
	for _, p := range q.partitions {
		unfinished += p.unfinished
	}
	wants := map[int32]bool{}
	for number, p := range q.partitions {
		// A halted drain looks further, for a write that is unlike those that fail.
		starved := q.breaker.halted() || untried(p.heads) < 2*q.settings.Concurrency
		wants[number] = p.restoring() || len(p.heads) < checkpoint.MaxHeads &&
			(p.unfinished < readAhead && p.bytes < q.roomLocked() || unfinished < maxUnfinished && starved)
	}
	return wants
}

func untried(lanes []*lane) (n int) {
	for _, l := range lanes {
		if l.first.failures == 0 && !l.isPool() {
			n++
		}
	}
	return n
}

// end frees a job's worker.
func (q *queue) end(j *job, e ending) {
	q.change(func() {
		p, l := j.from, j.lane
		p.running--
		q.running--
		l.first.running, p.changed = false, true
		switch {
		case e.finished:
			if e.redis != recorded {
				p.noteUnrecorded(j.Offset, e.doneStatus)
				p.needsRepair = p.needsRepair || e.redis == dropped
			}
			p.finish(l)
		default:
			l.first.sent = e.sent
			p.shed(l, q.roomLocked())
		}
		q.idle.Broadcast()
	})
	loop.Wake(q.mustCommit)
}

// leave starts no more writes of some partitions, and returns once those under way have ended. After
// grace, it cuts them off.
func (q *queue) leave(numbers []int32, grace time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var parts []*partition
	for _, number := range numbers {
		if p := q.partitions[number]; p != nil {
			p.leave()
			defer time.AfterFunc(grace, p.abort).Stop()
			parts = append(parts, p)
		}
	}
	for slices.ContainsFunc(parts, func(p *partition) bool { return p.running > 0 }) {
		q.idle.Wait()
	}
}

// remove forgets partitions that have been left.
func (q *queue) remove(numbers []int32) {
	q.change(func() {
		for _, number := range numbers {
			if p := q.partitions[number]; p != nil {
				p.abort()
				delete(q.partitions, number)
			}
		}
		q.setPaceLocked()
	})
}

// each calls f for every partition, with the lock held.
func (q *queue) each(f func(*partition)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, p := range q.partitions {
		f(p)
	}
}

func (q *queue) numbers() (numbers []int32) {
	q.each(func(p *partition) { numbers = append(numbers, p.number) })
	return numbers
}

// announce returns once Kafka has a checkpoint which says that a job's write is being sent. It returns
// false if the partition is given up first, and the write must then not be sent.
func (q *queue) announce(ctx context.Context, j *job) bool {
	committed := make(chan struct{})
	q.mu.Lock()
	j.lane.first.sent, j.from.changed, j.from.awaited = true, true, append(j.from.awaited, committed)
	q.mu.Unlock()
	loop.Wake(q.mustCommit)
	select {
	case <-committed:
		return true
	case <-ctx.Done():
		return false
	}
}

// haltLocked says why writes are not getting through. A drain with nothing to send has no write to
// probe with, so it is not called halted. Its next write is still sent alone.
func (q *queue) haltLocked() checkpoint.Halt {
	if q.lettersStuck > 0 {
		return checkpoint.Halt{Cause: checkpoint.NoDeadLetter}
	}
	for _, p := range q.partitions {
		if p.unfinished > 0 {
			return q.breaker.halt
		}
	}
	return checkpoint.Halt{}
}

func (q *queue) levels() (inFlight, waiting int, halt string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, p := range q.partitions {
		for _, l := range p.heads {
			if l.first.failures > 0 && !l.first.running {
				waiting++
			}
		}
	}
	return q.running, waiting, q.haltLocked().String()
}
