package room

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"seawall/internal/loop"
	"seawall/internal/redisbatch"
	"seawall/room/internal/linestate"
)

const (
	// syncEvery is how often a line that is awake reads its store, and one whose store is down tries it.
	syncEvery = 500 * time.Millisecond
	// maxStarting leaves most of the connections to Redis for requests, while a thousand rooms start.
	maxStarting = 8
)

var errStartedLate = errors.New("too many lines were waiting for their first batch")

// A Syncer sends the batches of all of a replica's lines. It needs no closing, since
// its goroutines end when its lines are closed.
//
// The lines on one Redis server form a group, which has one goroutine and shares each
// round trip. On a Cluster there is a group for each shard: a pipeline waits for its
// slowest shard and then fails as a whole, so one frozen shard would stop every room.
// A line with a state file is a group by itself, since it waits for the disk.
type Syncer struct {
	redis  redis.Cmdable
	prefix string

	// count is the number of lines, and starting has a place for each that may be reading its store for the first time.
	count    atomic.Int64
	starting chan struct{}
	// failing says that the last batch of any line has failed.
	failing atomic.Bool
	// These are shared with the Board.
	news    news
	hearing atomic.Pointer[hearing]

	mu     sync.Mutex            // guards groups, and the lines of each
	groups map[string]*syncGroup // by destination
}

type syncGroup struct {
	destination string
	lines       []*Line
	worker      *redisbatch.Worker
	stop        context.CancelFunc
}

// NewSyncer returns a Syncer that keeps its lines in Redis, under keys that begin with
// prefix. If client is nil, they are in this process's memory.
func NewSyncer(client redis.Cmdable, prefix string) *Syncer {
	s := &Syncer{redis: client, prefix: prefix, groups: map[string]*syncGroup{}, starting: make(chan struct{}, maxStarting)}
	s.news.rooms, s.news.added = map[string]bool{}, make(chan struct{}, 1)
	s.hearing.Store(new(hearing))
	return s
}

func (s *Syncer) newStore(room string) linestate.Store {
	if s.redis == nil {
		return new(linestate.Memory)
	}
	return linestate.NewRedis(s.redis, s.prefix, room)
}

// destinationOf names what a line's batches wait for. ok is false if that is not known yet.
func destinationOf(l *Line) (destination string, ok bool) {
	store, inRedis := l.store.(*linestate.Redis)
	switch {
	case l.file != nil:
		return l.file.path, true
	case !inRedis:
		return "", true
	case !l.view.Load().known():
		// The client may have no map of slots, and would wait for one. The line is alone
		// meanwhile, since the others that are not known may be on a frozen shard.
		return "unknown " + l.name, false
	}
	server, err := store.Server(context.Background())
	return server, err == nil
}

// start reads a line's store, and goes on syncing it.
func (s *Syncer) start(l *Line) {
	s.count.Add(1)
	if s.redis == nil {
		l.catchUp()
	} else {
		s.catchUpInTurn(l)
	}
	destination, _ := destinationOf(l) // if it is not known, a later tick moves the line
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addLocked(l, destination)
}

func (s *Syncer) catchUpInTurn(l *Line) {
	select {
	case s.starting <- struct{}{}:
		defer func() { <-s.starting }()
		l.catchUp()
	case <-time.After(catchUpTimeout):
		l.calls.Fail(errStartedLate) // a tick will read it
	}
}

// lines returns all that are being synced.
func (s *Syncer) lines() (all []*Line) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.groups {
		all = append(all, g.lines...)
	}
	return all
}

// remove stops syncing a line. A round trip that has begun may still include it.
func (s *Syncer) remove(l *Line) {
	s.count.Add(-1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.removeLocked(l)
}

// regroup moves a line out of g if its slot is now on another server.
func (s *Syncer) regroup(g *syncGroup, l *Line) {
	destination, ok := destinationOf(l)
	if !ok || destination == g.destination {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if l.sync.group.Load() == g { // or else it has been closed
		s.removeLocked(l)
		s.addLocked(l, destination)
	}
}

func (s *Syncer) addLocked(l *Line, destination string) {
	g := s.groups[destination]
	if g == nil {
		g = s.startGroup(destination, l.log)
		s.groups[destination] = g
	}
	g.lines = append(g.lines, l)
	l.sync.group.Store(g)
	g.worker.Wake() // the line may have become due while it had no group
}

func (s *Syncer) removeLocked(l *Line) {
	g := l.sync.group.Swap(nil)
	g.lines = slices.DeleteFunc(g.lines, func(other *Line) bool { return other == l })
	if len(g.lines) == 0 {
		g.stop()
		delete(s.groups, g.destination)
	}
}

func (s *Syncer) startGroup(destination string, log *slog.Logger) *syncGroup {
	ctx, stop := context.WithCancel(context.Background())
	g := &syncGroup{destination: destination, worker: redisbatch.NewWorker(), stop: stop}
	jobs := redisbatch.Jobs{
		Flush:     func() bool { return s.flush(g) },
		Tick:      func() { s.tick(g) },
		TickEvery: syncEvery,
		Fail:      func(cause error) { s.fail(g, cause) },
		Log:       log,
	}
	go loop.Run(ctx, log, func(ctx context.Context) { g.worker.Run(ctx, jobs) })
	return g
}

// fail makes each line of a group take its store for down, until a tick succeeds.
func (s *Syncer) fail(g *syncGroup, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range g.lines {
		l.calls.Fail(cause)
	}
}

// flush syncs the lines that have something to send. Those whose store is down wait for a tick.
func (s *Syncer) flush(g *syncGroup) (more bool) {
	lines := s.lockLines(g, func(all []*Line) (due []*Line) {
		for _, l := range all {
			if l.sync.due.Load() && !l.breaker.Down() {
				due = append(due, l)
			}
		}
		return due
	})
	defer unlockLines(lines)
	return syncLines(lines)
}

// tick syncs the lines of a group that need it, and then moves out those that belong in another.
func (s *Syncer) tick(g *syncGroup) {
	for _, l := range s.syncAll(g) {
		l.record()
		s.regroup(g, l)
	}
}

func (s *Syncer) syncAll(g *syncGroup) []*Line {
	lines := s.lockLines(g, chooseLines)
	defer unlockLines(lines)
	for _, l := range lines {
		l.housekeep()
	}
	if syncLines(lines) {
		g.worker.Wake()
	}
	return lines
}

// lockLines returns the chosen lines of a group, each with its sync.mu held. It never
// waits for one, since a line leaves its group before anyone else takes that lock.
func (s *Syncer) lockLines(g *syncGroup, choose func([]*Line) []*Line) []*Line {
	s.mu.Lock()
	defer s.mu.Unlock()
	locked := choose(g.lines)
	for _, l := range locked {
		l.sync.mu.Lock()
	}
	return locked
}

func unlockLines(lines []*Line) {
	for _, l := range lines {
		l.sync.mu.Unlock()
	}
}
