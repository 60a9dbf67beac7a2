package room

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"seawall/internal/redisbatch"
	"seawall/room/internal/linestate"
	"seawall/room/turnstile"
)

// ErrUnavailable says that the line's shared state cannot be reached just now.
var ErrUnavailable = errors.New("the line's state cannot be reached")

// LineOptions configure a Line. Name, Rules, Log and Syncer are required.
type LineOptions struct {
	Name  string
	Rules Rules
	Log   *slog.Logger

	// Syncer says where the line is kept. All of a replica's lines share one.
	Syncer *Syncer
	// Starting says that the process has just started, and so cannot tell a room that is
	// new from one that Redis has lost. Such a line waits a moment for other replicas' reports.
	Starting bool
	// StateFile lets a line in memory outlive the process.
	StateFile string
	// StateOptional lets the line start anew if StateFile cannot be read.
	StateOptional bool
	// StateReadOnly makes a copy of the line in StateFile, which is never saved.
	StateReadOnly bool
	// ArchiveFile is where a line in memory keeps its history and its reports.
	ArchiveFile string
	// Pods, if set, returns the number of the room's pods that are ready and that are wanted, or report.Unknown.
	Pods func() (ready, wanted int64)
}

// A Line admits visitors in order, no faster than its rate and never above its
// capacity. It is one replica's part: it answers polls from its last view of
// the store, and goes there only to join, claim, renew or end.
type Line struct {
	name    string
	replica string
	log     *slog.Logger
	store   linestate.Store
	file    *stateFile // nil if there is none

	setup       atomic.Pointer[setup]
	view        atomic.Pointer[view]
	podCapacity atomic.Pointer[podCapacity]

	revocations revocations
	renewed     *lru.Cache[string, renewal]
	emergency   emergency
	witnessed   witnessed
	codes       codeLog
	// freedAt is when this replica last ended a session.
	freedAt atomic.Int64
	// crowded holds the time until which an address is taken to hold all that it may.
	crowded *lru.Cache[addressKey, int64]
	// turnedAway holds the visitors who have been told so.
	turnedAway *lru.Cache[visitorID, struct{}]
	turnstile  turnstileChecker
	// stockReport is the origin's latest, until the store has it. It is true for sold out.
	stockReport atomic.Pointer[bool]

	// Operations wait in calls or in the outbox until the syncer sends them.
	syncer   *Syncer
	sync     syncState
	breaker  redisbatch.Breaker
	calls    *redisbatch.Queue[call]
	outbox   outbox
	recorder recorder
	closing  sync.Once
	closed   atomic.Bool
}

// setup is the Rules, and what is made from them.
type setup struct {
	Rules
	ticketSigner ticketSigner
	storeLanes   []linestate.LaneRules
}

// NewLine starts a line, which must be closed. It waits a few seconds at most
// for the store, and starts without it if it must.
func NewLine(opts LineOptions) (*Line, error) {
	return newLine(opts, opts.Syncer.newStore(opts.Name))
}

func newLine(opts LineOptions, store linestate.Store) (*Line, error) {
	l := &Line{name: opts.Name, replica: rand.Text(), log: opts.Log.With("room", opts.Name), store: store, syncer: opts.Syncer}
	l.logOutages()
	queue := redisbatch.Options{Breaker: &l.breaker, Log: l.log, Wake: l.requestSync, MaxBatch: maxBatch, MaxQueued: maxCalls}
	if opts.StateFile != "" {
		queue.Timeout = diskTimeout
	}
	l.calls = redisbatch.NewQueue[call](queue)
	l.sync.starting = opts.Starting
	l.renewed, _ = lru.New[string, renewal](renewalsKept) // fails only for a size below 1
	l.crowded, _ = lru.New[addressKey, int64](crowdedKept)
	l.turnedAway, _ = lru.New[visitorID, struct{}](crowdedKept)
	l.turnstile.Checker = turnstile.NewChecker()
	l.Configure(opts.Rules)
	l.view.Store(new(view))
	l.podCapacity.Store(new(podCapacity))

	if opts.StateFile != "" {
		l.file = &stateFile{path: opts.StateFile}
		if err := l.file.load(l); err != nil && !opts.StateOptional {
			return nil, fmt.Errorf("room %s: %w", l.name, err)
		} else if err != nil {
			l.log.Error("cannot read the line's state, so a new line begins", "error", err)
		}
	}
	l.recorder.store, l.recorder.pods = l.syncer.archiveStore(l.name, opts.ArchiveFile), opts.Pods
	if opts.StateReadOnly {
		l.file, l.recorder.store = nil, nil
	}
	l.syncer.start(l)
	l.record()
	l.awaitReports()
	return l, nil
}

// logOutages leaves those of a resting line to the board, which reports them once for all.
func (l *Line) logOutages() {
	var logged atomic.Bool
	l.breaker.OnDown = func(cause error) {
		if v := l.view.Load(); !v.isQuiet() || !l.mayRest(v) {
			logged.Store(true)
			l.log.Error("cannot reach the line's state; the admitted pass, and the line holds", "error", cause)
		}
	}
	l.breaker.OnUp = func() {
		if logged.Swap(false) {
			l.log.Info("the line's state can be reached again")
		}
	}
}

// awaitReports waits for the few seconds in which the store, having found no line or an old one,
// gives other replicas time to report. The first visitors of a new room then need not wait.
func (l *Line) awaitReports() {
	for began := time.Now(); time.Since(began) < firstReportTimeout; time.Sleep(50 * time.Millisecond) {
		if m := l.snapshot(); m.down || !m.Recovering || m.Doubted || m.Reported > 0 {
			return
		}
	}
}

// Configure puts new rules in force. Nobody loses a place or a session by it.
func (l *Line) Configure(rules Rules) {
	next := &setup{Rules: rules, ticketSigner: newTicketSigner(l.name, rules.Keys), storeLanes: storeLanes(rules.Lanes)}
	// The store of a resting line can wait for all else.
	if old := l.setup.Swap(next); old != nil && (!old.OpensAt.Equal(next.OpensAt) || !slices.Equal(old.storeLanes, next.storeLanes)) {
		l.ask()
	}
}

// Close sends what is still unsent, and stops the line.
func (l *Line) Close() {
	l.closing.Do(func() {
		l.syncer.remove(l)
		l.sync.mu.Lock() // this waits for a round trip that has begun
		defer l.sync.mu.Unlock()
		l.sync.leaving = true
		l.record()
		if l.recorder.isDirty() {
			l.send(linestate.Op{Kind: linestate.Tally})
		}
		if l.sync.due.Load() || !l.isVouchedFor(l.view.Load()) {
			l.catchUp()
		}
		if l.recorder.isDirty() && !l.breaker.Down() {
			l.saveArchive()
		}
		l.closed.Store(true)
		l.calls.Close()
		if l.file != nil {
			l.file.save(l, true)
		}
	})
}

// Now returns the time on the clock that all replicas share.
func (l *Line) Now() time.Time { return time.UnixMilli(l.view.Load().now()) }

// Mode returns what the line is doing.
func (l *Line) Mode() Mode { return l.visitorsSnapshot().mode }

// EntranceOpen reports whether the pages that lead to the room are open to all.
// They are while it could admit a newcomer at once, and until shortly before its
// opening, from when visitors should be gathering in the line.
func (l *Line) EntranceOpen() bool {
	m := l.visitorsSnapshot()
	opens := m.OpensAt
	if m.CodesOnly {
		opens = m.FirstOpening()
	}
	return m.hasSeat() || m.time < opens-entranceShutsEarly.Milliseconds()
}

const entranceShutsEarly = 10 * time.Minute

// A snapshot is the view, the rules and the time from which one decision is made.
type snapshot struct {
	*view
	effectiveRules
	setup *setup
	time  int64
	// down says that the last attempt to reach the store failed.
	down bool
}

func (l *Line) snapshot() snapshot {
	// The breaker is read first, since it closes only after a new view is in place.
	m := snapshot{down: l.breaker.Down(), view: l.view.Load(), setup: l.setup.Load()}
	m.time = m.now()
	m.effectiveRules = m.setup.resolve(&m.settings.Settings, *l.podCapacity.Load(), m.State.Version, m.time)
	return m
}

// hasSeat reports whether a newcomer who brings neither a code nor a proof would be
// admitted at once, as far as this replica knows.
func (m snapshot) hasSeat() bool {
	return m.known() && !m.down && !m.CodesOnly && !m.setup.Challenge.isSet() && m.HasSeat(&m.Lane, &m.Rules, m.time)
}
