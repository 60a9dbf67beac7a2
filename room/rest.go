package room

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"seawall/internal/loop"
)

// A line that is idle rests: its replica sends no batch for it, and hears from the Board when another
// replica has changed it. A thousand idle rooms so cost about as much as one that is busy.

const (
	// alwaysAwake is the number of lines up to which none rests, since there would be little to save.
	alwaysAwake = 4
	// quietPerTick bounds the quiet lines in one round trip, so that they cannot crowd out the others when all want one.
	quietPerTick = 100
	// restAfter is how long a line stays awake after a join, so that the store knows which replicas have places to report.
	restAfter = 10 * time.Second
	// trustFor is the age from which a visitor's request has a resting line read again, in case the news of a change was lost.
	trustFor = 10 * time.Second
)

// A need says how much a line needs to be in its group's next tick.
type need int

const (
	notNeeded need = iota
	// refresh is for a line that has rested for long. It keeps the sweeper away, and lets the store drop what has expired.
	refresh
	// check is for a quiet line whose view may be wrong: it is down, or is being rebuilt, or the board cannot vouch for it.
	check
	// asked is for a quiet line that a visitor, a reload or another replica's news has asked for.
	asked
	awake
)

// isQuiet reports whether nobody would notice if the line were not read for a few seconds.
func (v *view) isQuiet() bool {
	return v.resting || !v.known() || v.Recovering && v.Inside+v.waiting() == 0
}

// mayRest reports whether the line may rest after its next batch.
func (l *Line) mayRest(v *view) bool {
	return l.syncer.count.Load() > alwaysAwake && (v.joinedAt.IsZero() || time.Since(v.joinedAt) > restAfter)
}

// ask has a quiet line read soon. It never blocks.
func (l *Line) ask() { l.sync.asks.Add(1) }

// visitorsSnapshot is snapshot for a visitor's request.
func (l *Line) visitorsSnapshot() snapshot {
	m := l.snapshot()
	if m.isQuiet() && (m.down || !m.resting || m.time-m.Now > trustFor.Milliseconds()) && l.sync.asks.Load() == m.asks {
		l.ask()
	}
	return m
}

// need may be called only by the line's group.
func (l *Line) need() need {
	lines, m := l.syncer.count.Load(), l.snapshot()
	switch {
	case lines <= alwaysAwake, l.sync.due.Load(), !m.isQuiet(), m.mayCallAgain(), l.file != nil && l.file.isStale(l.sync.seen):
		return awake
	case l.sync.asks.Load() != m.asks:
		return asked
	case m.down || !l.isVouchedFor(m.view):
		return check
	case time.Since(m.read) > time.Duration(lines)*syncEvery:
		return refresh
	}
	return notNeeded
}

// mayCallAgain reports whether a lane with visitors has opened, or got its pods, since the line began to rest.
func (m *snapshot) mayCallAgain() bool {
	for _, l := range m.AllLanes() {
		opens := m.Opening(l.Name)
		if m.resting && l.Joined > l.Lapsed && (m.Calling && !m.calling || m.Now < opens && opens <= m.time) {
			return true
		}
	}
	return false
}

// chooseLines returns the lines of a group that its next tick syncs.
func chooseLines(lines []*Line) (chosen []*Line) {
	var quiet []*Line
	needs, refreshing := map[*Line]need{}, false
	for _, l := range lines {
		switch n := l.need(); {
		case n == awake:
			chosen = append(chosen, l)
		case n > refresh, n == refresh && !refreshing:
			quiet, needs[l], refreshing = append(quiet, l), n, refreshing || n == refresh
		}
	}
	slices.SortFunc(quiet, func(a, b *Line) int {
		return cmp.Or(cmp.Compare(needs[b], needs[a]), a.sync.triedAt.Compare(b.sync.triedAt))
	})
	return append(chosen, quiet[:min(len(quiet), quietPerTick)]...)
}

// hearing is what the replica's last exchange with the board has shown.
type hearing struct {
	// The replica has heard all news from since until at. Lines that were read before since may have changed unheard.
	since, at time.Time
	// failedAt is when the exchanges began to fail, or zero.
	failedAt time.Time
	replicas int64
}

// isVouchedFor reports whether a line rests, and this replica would have heard of any change to it.
func (l *Line) isVouchedFor(v *view) bool {
	h := l.syncer.hearing.Load()
	return v.resting && (l.syncer.redis == nil || !h.at.IsZero() && h.failedAt.IsZero() && v.sent.After(h.since))
}

// freshness returns the time until which a view is known to be true, and whether the store can be reached.
// A resting line finds out nothing by itself, so the board speaks for it.
func (l *Line) freshness(m *snapshot) (trueAt time.Time, reachable bool) {
	switch h := l.syncer.hearing.Load(); {
	case !m.resting || l.sync.asks.Load() != m.asks:
		return m.read, !m.down
	case l.syncer.redis == nil:
		return time.Now(), !m.down
	case m.sent.After(h.since) && m.read.Before(h.at):
		return h.at, !m.down && h.failedAt.IsZero()
	}
	return m.read, !m.down
}

// replicas returns the size of the fleet. The store of a resting line does not know it.
func (l *Line) replicas(v *view) int64 {
	if v.resting {
		return max(l.syncer.hearing.Load().replicas, 1)
	}
	return v.Replicas
}

// hear asks for the lines that the board has named.
func (s *Syncer) hear(rooms []string) {
	if len(rooms) == 0 {
		return
	}
	slices.Sort(rooms)
	for _, l := range s.lines() {
		if _, named := slices.BinarySearch(rooms, l.name); named {
			l.ask()
		}
	}
}

// hasCaughtUp reports whether every line has the changes that were made before some time, given that the board was read then.
func (s *Syncer) hasCaughtUp(t time.Time) bool {
	return !slices.ContainsFunc(s.lines(), func(l *Line) bool {
		v := l.view.Load()
		return !v.sent.After(t) && (!l.isVouchedFor(v) || l.sync.asks.Load() != v.asks)
	})
}

// news holds the rooms that this replica has changed, until the board has been told.
type news struct {
	mu    sync.Mutex // guards rooms
	rooms map[string]bool
	added chan struct{}
}

func (n *news) add(rooms ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, room := range rooms {
		n.rooms[room] = true
		loop.Wake(n.added)
	}
}

func (n *news) take() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	defer clear(n.rooms)
	return slices.Collect(maps.Keys(n.rooms))
}
