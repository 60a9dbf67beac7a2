package room

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"seawall/internal/loop"
	"seawall/internal/redisbatch"
	"seawall/room/internal/linestate"
	"seawall/room/report"
)

const (
	// archiveEvery is how often some replica of a fleet stores what it has seen of a busy line.
	archiveEvery = 10 * time.Second
	// longestBlink is the longest time, in milliseconds, between two looks at a line for which it counts as watched.
	longestBlink = 3000
	// A replica keeps its copy of an archive for copyTime, and for good if it is no larger than smallCopy.
	copyTime, smallCopy = time.Hour, 8 << 10
)

// A recorder gathers what a replica sees of a line, until that is in the room's archive.
type recorder struct {
	store report.Store // nil if the archive is only in saved
	pods  func() (ready, wanted int64)

	mu      sync.Mutex // guards the fields down to saving
	unsaved report.Archive
	dirty   bool // unsaved is worth storing
	last    observation
	savedAt time.Time

	saving sync.Mutex // held while the store is used, and guards saved
	saved  []byte     // the archive as this replica last stored it, which makes up for a loss
}

// An observation is a line at one moment.
type observation struct {
	at, epoch, generation, rev int64
	report.Levels
	heldBy  Limit // empty if nobody is kept waiting
	resting bool
	visited bool // someone has joined in this epoch
}

func (l *Line) observe() observation {
	m := l.snapshot()
	o := observation{at: m.time, epoch: m.Epoch, generation: m.Generation, rev: m.Rev, resting: m.resting, visited: m.joined() > 0}
	o.Levels = report.Levels{Inside: m.Inside, Seats: report.Unknown, Pods: report.Unknown, PodsWanted: report.Unknown}
	if seats := m.seats(); seats != nil {
		o.Seats = *seats
	}
	if l.recorder.pods != nil {
		o.Pods, o.PodsWanted = l.recorder.pods()
	}
	if !m.closed() {
		o.Waiting = m.waiting() + m.AwaitingSeat
	}
	if limit := m.limit(); limit != ByNothing && (o.Waiting > 0 || limit == ByRedis && o.HasVisitors()) {
		o.heldBy = limit
	}
	if m.down {
		o.Waiting, o.Inside = report.Unknown, report.Unknown
	}
	return o
}

// record notes that the line stood as last observed until now.
func (l *Line) record() {
	r := &l.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	last, now := r.last, l.observe()
	r.last = now
	if last.epoch == 0 {
		return
	}
	if length := now.at - last.at; length > 0 && (length <= longestBlink || last.resting) {
		s := report.Stretch{From: last.at, To: now.at, Levels: last.Levels}
		if last.heldBy != "" {
			s.HeldBack = map[string]int64{string(last.heldBy): length}
		}
		r.saleLocked(last.epoch).Append(s)
	}
	wasLost := now.generation != last.generation
	r.dirty = r.dirty || last.HasVisitors() || now.rev != last.rev && now.visited || wasLost && !r.savedAt.IsZero()
}

func (r *recorder) saleLocked(epoch int64) *report.Sale {
	for i := range r.unsaved.Sales {
		if r.unsaved.Sales[i].Epoch == epoch {
			return &r.unsaved.Sales[i]
		}
	}
	r.unsaved.Sales = append(r.unsaved.Sales, report.Sale{Epoch: epoch})
	return &r.unsaved.Sales[len(r.unsaved.Sales)-1]
}

func (r *recorder) add(more report.Archive, worthStoring bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unsaved, r.dirty = r.unsaved.Merge(more), r.dirty || worthStoring
}

// addCounts takes in the outcome of a Tally.
func (r *recorder) addCounts(text string, now int64) {
	var counts linestate.Counts
	if json.Unmarshal([]byte(text), &counts) != nil {
		return
	}
	tally := report.Tally{At: now, Generation: counts.Generation, ResetAt: counts.ResetAt, Since: counts.CountedSince, Completed: counts.Completed}
	waits := report.WaitRun{}
	for _, l := range counts.Lanes {
		tally.Lanes = append(tally.Lanes, report.LaneTally{Name: l.Name, Joined: l.Joined, Admitted: l.Admitted, InLine: l.InLine})
	}
	tally.Lanes[0].Name = generalLane
	for field, count := range counts.Waits {
		var lane, bucket int
		if _, err := fmt.Sscanf(field, "%d:%d", &lane, &bucket); err == nil && lane < len(tally.Lanes) {
			waits.Set(tally.Lanes[lane].Name, bucket, count)
		}
	}
	r.add(report.Archive{Sales: []report.Sale{{Epoch: counts.Epoch, Tally: tally, Waits: report.Waits{counts.WaitsSince: waits}}}}, false)
}

func (r *recorder) addAction(a report.Action) {
	r.add(report.Archive{History: []report.Action{a}}, true)
}

func (r *recorder) isDirty() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.dirty
}

// saveArchive stores what the recorder has gathered, or keeps it for the next time.
func (l *Line) saveArchive() {
	r := &l.recorder
	r.saving.Lock()
	defer r.saving.Unlock()
	r.mu.Lock()
	unsaved := r.unsaved
	r.unsaved, r.dirty, r.savedAt = report.Archive{}, false, time.Now()
	r.mu.Unlock()

	known, _ := report.Decode(r.saved) // it is of this release's format
	if r.store == nil {
		r.saved = known.Merge(unsaved).Encode()
		return
	}
	ctx, cancel := redisbatch.WithTimeout(context.Background(), batchTimeout)
	defer cancel()
	saved, err := report.Add(ctx, r.store, known.Merge(unsaved))
	if err != nil {
		l.log.Warn("cannot store the room's history and report just now", "error", err)
		r.add(unsaved, true)
		return
	}
	r.saved = saved
}

// Refresh reads the line's state and its counts now.
func (l *Line) Refresh(ctx context.Context) error {
	_, err := l.call(ctx, linestate.Op{Kind: linestate.Tally})
	return err
}

// Note adds a change to the room's history. While the store is down, this replica keeps it for later.
func (l *Line) Note(ctx context.Context, by, action string, values json.RawMessage) {
	l.recorder.addAction(report.Action{At: l.Now().UTC(), By: by, Action: action, Values: values})
	if err := l.Refresh(ctx); err == nil || l.closed.Load() {
		l.saveArchive()
	}
}

// Archive returns the room's history and sales, up to this moment.
func (l *Line) Archive(ctx context.Context) (report.Archive, error) {
	if err := l.Refresh(ctx); err != nil {
		return report.Archive{}, err
	}
	l.record()
	r := &l.recorder
	r.saving.Lock()
	defer r.saving.Unlock()
	stored, err := readArchive(ctx, r.store)
	known, _ := report.Decode(r.saved) // it is of this release's format
	r.mu.Lock()
	defer r.mu.Unlock()
	return stored.Merge(known).Merge(r.unsaved), err
}

// ArchiveOf returns what is kept of a room that this replica does not run. file is as in LineOptions.ArchiveFile.
func (s *Syncer) ArchiveOf(ctx context.Context, room, file string) (report.Archive, error) {
	return readArchive(ctx, s.archiveStore(room, file))
}

func readArchive(ctx context.Context, store report.Store) (report.Archive, error) {
	if store == nil {
		return report.Archive{}, nil
	}
	ctx, cancel := redisbatch.WithTimeout(ctx, batchTimeout)
	defer cancel()
	archive, err := report.Read(ctx, store)
	if _, inRedis := store.(report.Redis); inRedis && err != nil {
		err = fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return archive, err
}

func (s *Syncer) archiveStore(room, file string) report.Store {
	switch {
	case s.redis != nil:
		return report.Redis{Client: s.redis, Key: linestate.ArchiveKey(s.prefix, room)}
	case file != "":
		return report.File(file)
	}
	return nil
}

// KeepArchives stores what the lines have recorded, until ctx ends.
func (s *Syncer) KeepArchives(ctx context.Context) {
	for loop.Sleep(ctx, time.Second) {
		for _, l := range s.lines() {
			if l.archiveIsDue() && l.Refresh(ctx) == nil {
				l.saveArchive()
			}
			l.recorder.dropOldCopy()
		}
	}
}

// archiveIsDue lets each of a fleet's replicas store less often the more there are, since all see the same.
func (l *Line) archiveIsDue() bool {
	r, v := &l.recorder, l.view.Load()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.dirty && time.Since(r.savedAt) > archiveEvery*time.Duration(max(l.replicas(v), 1))
}

func (r *recorder) dropOldCopy() {
	r.saving.Lock()
	defer r.saving.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.store != nil && len(r.saved) > smallCopy && time.Since(r.savedAt) > copyTime {
		r.saved = nil
	}
}
