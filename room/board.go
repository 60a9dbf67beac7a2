package room

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"seawall/internal/loop"
	"seawall/internal/redisbatch"
	"seawall/room/internal/board"
	"seawall/room/internal/linestate"
)

const (
	// postPause is the least time between two exchanges that news brings about.
	postPause = 100 * time.Millisecond
	// vouchTime is how long, in milliseconds, a replica without a list waits for another to
	// vouch for a board that is new, since Redis may just have lost the real one.
	vouchTime = 3000
	// vouchTimeAfterOutage leaves the others time to connect again.
	vouchTimeAfterOutage = linestate.DoubtTime
	// missedFor is how long the replicas that a lost board knew of count as silent. board.lua has it as FORGOTTEN.
	missedFor = time.Minute
	// inForceTimeout is longer than the board counts a replica that has died as running.
	inForceTimeout = 5 * time.Second
)

// A Board is a replica's part in what the fleet shares about all of its rooms: the List of those that were made at
// run time, and the news that wakes a resting line. Every replica holds the whole List, and gives it back
// to a Redis that has lost it. Without Redis the List is in a file.
type Board struct {
	syncer  *Syncer
	store   *board.Redis // nil without Redis
	file    string       // "" if there is none
	replica string
	log     *slog.Logger

	inUse          atomic.Bool
	list, enforced atomic.Pointer[List]
	changed        chan struct{}

	// mu is held for the whole of an exchange or a save, and guards the fields below.
	mu     sync.Mutex
	last   board.Reply
	since  time.Time     // when last.ID was first seen
	unsent []board.Entry // those that Redis may have lost
	// replicasBefore is the size of the fleet under the last ID, and hasFailed says that any exchange has failed.
	replicasBefore int
	hasFailed      bool
	// enforcedUpTo is the number of the last change that is in force here. It becomes
	// nextEnforced once the lines have all that was changed before nextReadAt.
	enforcedUpTo, nextEnforced int64
	nextReadAt                 time.Time
}

// NewBoard returns the board of a Syncer's lines, which does nothing until it is run and in use.
func NewBoard(syncer *Syncer, file string, log *slog.Logger) *Board {
	b := &Board{syncer: syncer, file: file, replica: rand.Text(), log: log, changed: make(chan struct{}, 1)}
	if syncer.redis != nil {
		b.store = board.NewRedis(syncer.redis, syncer.prefix)
	}
	b.list.Store(&List{Known: b.store == nil && file == ""})
	return b
}

// Load reads the List from its file, if it has one.
func (b *Board) Load() error {
	if b.file == "" {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	list, err := readList(b.file)
	if err == nil {
		b.publishLocked(list)
	}
	return err
}

// Use says whether the replica has any rooms, or could have. The board leaves Redis alone if not.
func (b *Board) Use(inUse bool) {
	if b.inUse.Swap(inUse) != inUse {
		loop.Wake(b.syncer.news.added)
	}
}

// List returns the latest that this replica has.
func (b *Board) List() *List { return b.list.Load() }

// Changed is signalled whenever there is a new List.
func (b *Board) Changed() <-chan struct{} { return b.changed }

// Enforced tells the board that requests now follow a List.
func (b *Board) Enforced(l *List) { b.enforced.Store(l) }

// AwaitList returns once the List is known, or Redis has failed to answer, or after a few seconds.
func (b *Board) AwaitList() {
	for began := time.Now(); time.Since(began) < firstReportTimeout; time.Sleep(10 * time.Millisecond) {
		if b.List().Known || !b.syncer.hearing.Load().failedAt.IsZero() {
			return
		}
	}
}

func (b *Board) publishLocked(l *List) {
	if b.list.Swap(l) != l {
		loop.Wake(b.changed)
	}
}

// Run exchanges with Redis until ctx ends.
func (b *Board) Run(ctx context.Context) {
	for b.store != nil && ctx.Err() == nil {
		due := time.After(syncEvery)
		if b.inUse.Load() {
			_, _ = b.exchange(board.Post{}) // it logs an outage
		}
		loop.Sleep(ctx, postPause)
		select {
		case <-ctx.Done():
		case <-due:
		case <-b.syncer.news.added:
		}
	}
}

// Leave sends the last news, and says that this replica is gone. Run must have returned.
func (b *Board) Leave() {
	if h := b.syncer.hearing.Load(); !h.at.IsZero() && h.failedAt.IsZero() && !b.syncer.failing.Load() {
		_, _ = b.exchange(board.Post{Leaving: true}) // the others forget a silent replica after a minute
	}
}

// Refresh returns the List as Redis has it now.
func (b *Board) Refresh() (*List, error) {
	if b.store != nil {
		if _, err := b.exchange(board.Post{}); err != nil {
			return nil, ErrUnavailable
		}
	}
	return b.List(), nil
}

// Define creates a room for all replicas, or replaces its definition.
func (b *Board) Define(room string, d Definition) error {
	text, err := json.Marshal(d)
	if err != nil {
		return err
	}
	return b.put(room, string(text))
}

// Delete removes a room from the List of all replicas.
func (b *Board) Delete(room string) error { return b.put(room, "") }

func (b *Board) put(room, definition string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	list, now := b.List(), time.Now()
	if b.store != nil {
		now = time.UnixMilli(b.last.Now)
	}
	entry := board.Entry{Room: room, Changed: max(now.UnixMilli(), list.entries[room].Changed+1), Definition: definition}
	if b.store != nil {
		if _, err := b.exchangeLocked(board.Post{Entries: []board.Entry{entry}}); err != nil {
			return ErrUnavailable
		}
		return nil
	}
	list = list.with(entry).without(list.expired(now))
	if b.file != "" {
		if err := list.save(b.file); err != nil {
			return err
		}
	}
	b.publishLocked(list)
	return nil
}

// InForce says on how many replicas some changes are in force.
type InForce struct {
	Replicas int `json:"replicas"`
	// Behind is the number of those that have yet to confirm it.
	Behind int `json:"behind"`
	// Silent is the number of others, which have stopped talking to Redis within the last minute without saying that they leave.
	Silent int `json:"silent"`
}

// AwaitInForce returns once every replica has put in force all changes that were made before the call, or after a few seconds.
func (b *Board) AwaitInForce(ctx context.Context) (InForce, error) {
	if b.store == nil || !b.inUse.Load() {
		return InForce{Replicas: 1}, nil
	}
	var mark board.Reply // the first reply after a change that stands for all earlier ones
	for deadline := time.Now().Add(inForceTimeout); ; {
		var post board.Post
		if mark.ID == 0 {
			post.News = []string{""}
		}
		reply, err := b.exchange(post)
		if err != nil {
			return InForce{}, ErrUnavailable
		}
		if mark.ID == 0 {
			mark = reply
		}
		result := InForce{Replicas: len(reply.Enforced), Silent: reply.Silent}
		for _, enforced := range reply.Enforced {
			if enforced < mark.Last || reply.ID != mark.ID {
				result.Behind++
			}
		}
		if reply.ID != mark.ID {
			mark = board.Reply{}
		}
		// Just after a loss, the silent may only have yet to connect again.
		settled := result.Behind == 0 && (result.Silent == 0 || reply.Age > vouchTimeAfterOutage)
		if settled || time.Now().After(deadline) || !loop.Sleep(ctx, postPause) {
			return result, nil
		}
	}
}

func (b *Board) exchange(post board.Post) (board.Reply, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.exchangeLocked(post)
}

// exchangeLocked sends a post, and goes on until there is nothing more to send or to read.
func (b *Board) exchangeLocked(post board.Post) (board.Reply, error) {
	for {
		more, err := b.exchangeOnceLocked(post)
		if !more || err != nil {
			return b.last, err
		}
		post = board.Post{Leaving: post.Leaving}
	}
}

func (b *Board) exchangeOnceLocked(post board.Post) (more bool, err error) {
	list, began := b.List(), time.Now()
	if b.nextEnforced > b.enforcedUpTo && b.enforced.Load() == list && b.syncer.hasCaughtUp(b.nextReadAt) {
		b.enforcedUpTo = b.nextEnforced
	}
	restored := b.unsent[:min(len(b.unsent), board.PageSize)]
	post.Replica, post.ID, post.Cursor, post.Enforced = b.replica, b.last.ID, b.last.Cursor, b.enforcedUpTo
	post.News, post.Entries = append(b.syncer.news.take(), post.News...), append(post.Entries, restored...)
	post.Forget, post.Vouches = list.expired(time.UnixMilli(b.last.Now)), list.Known && len(restored) == len(b.unsent)

	ctx, cancel := redisbatch.WithTimeout(context.Background(), batchTimeout)
	defer cancel()
	reply, err := b.store.Exchange(ctx, &post)
	if err != nil {
		b.syncer.news.add(post.News...)
		b.noteFailureLocked(err)
		return false, err
	}

	isNew := reply.ID != b.last.ID
	b.unsent = b.unsent[len(restored):]
	if isNew {
		b.replicasBefore = len(b.last.Enforced) + b.last.Silent
		b.since, b.unsent, b.enforcedUpTo, b.nextEnforced = began, list.allEntries(), 0, 0
	}
	b.last = *reply
	if missed := b.replicasBefore - len(reply.Enforced) - reply.Silent; missed > 0 && time.Since(b.since) < missedFor {
		b.last.Silent += missed
	} else {
		b.replicasBefore = 0
	}
	b.syncer.hear(reply.News)
	list = list.without(post.Forget).with(reply.Entries...)
	more = reply.Cursor < reply.Last
	if !more {
		list = b.completeLocked(list, began)
	}
	b.publishLocked(list)
	return more || len(b.unsent) > 0 || isNew && post.Vouches, nil
}

// completeLocked is called once all news has been read, by an exchange that began at some time.
func (b *Board) completeLocked(list *List, began time.Time) *List {
	if !b.syncer.hearing.Load().failedAt.IsZero() {
		b.log.Info("the board of rooms can be reached again")
	}
	b.syncer.hearing.Store(&hearing{since: b.since, at: began, replicas: int64(len(b.last.Enforced))})
	if b.nextEnforced == b.enforcedUpTo {
		b.nextEnforced, b.nextReadAt = b.last.Cursor, time.Now()
	}
	if !list.Known && (b.last.Vouched || b.last.Age >= vouchTimeAfterOutage || b.last.Age >= vouchTime && !b.hasFailed) {
		list = list.clone()
		list.Known = true
	}
	return list
}

func (b *Board) noteFailureLocked(cause error) {
	b.hasFailed = true
	if h := *b.syncer.hearing.Load(); h.failedAt.IsZero() {
		b.log.Warn("cannot reach the board of rooms; the last list of rooms stays in force", "error", cause)
		h.failedAt = time.Now()
		b.syncer.hearing.Store(&h)
	}
}
