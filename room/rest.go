package room

import (
	"cmp"
	"slices"
	"time"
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
	// refresh is for a line that has rested for long. It keeps the sweeper away, and lets the store drop
	// what has expired. A tick takes one such line.
	refresh
	// check is for a quiet line whose view may be wrong: it is down, or is being rebuilt, or has not been read since the board failed.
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

// isAsked reports whether ask has been called since the batch that brought a view.
func (l *Line) isAsked(v *view) bool { return l.sync.asks.Load() != v.asks }

// visitorsSnapshot is snapshot for a visitor's request.
func (l *Line) visitorsSnapshot() snapshot {
	m := l.snapshot()
	if m.isQuiet() && !l.isAsked(m.view) && (m.down || !l.isVouchedFor(m.view) || m.time-m.Now > trustFor.Milliseconds()) {
		l.ask()
	}
	return m
}

// need may be called only by the line's group. It also notes how long the board has vouched for the line.
func (l *Line) need() need {
	lines, m, h := l.syncer.count.Load(), l.snapshot(), l.syncer.hearing.Load()
	opened, mayCall := m.sinceRest()
	switch {
	case lines <= alwaysAwake, l.sync.due.Load(), !m.isQuiet(), mayCall, l.file != nil && l.file.isStale(l.sync.seen):
		return awake
	case opened, l.isAsked(m.view):
		return asked
	case m.down, !m.resting, m.sent.Before(h.since), m.sent.Before(h.failedAt):
		return check
	case !l.isVouchedFor(m.view):
		return refresh // the board's shard is down, and the line's own is not
	}
	l.sync.vouchedAt.Store(&h.at)
	if time.Since(m.read) > time.Duration(lines)*syncEvery {
		return refresh
	}
	return notNeeded
}

// sinceRest reports whether a lane has opened since the line began to rest, and whether one may now have visitors to call.
func (m *snapshot) sinceRest() (opened, mayCall bool) {
	for _, l := range m.AllLanes() {
		opens := m.Opening(l.Name)
		itOpened := m.resting && m.Now < opens && opens <= m.time
		opened = opened || itOpened
		mayCall = mayCall || m.resting && l.Joined > l.Lapsed && (itOpened || m.Calling && !m.calling)
	}
	return opened, mayCall
}

// chooseLines returns the lines of a group that its next tick syncs.
func chooseLines(lines []*Line) (chosen []*Line) {
	var quiet []*Line
	needs := map[*Line]need{}
	for _, l := range lines {
		if n := l.need(); n == awake {
			chosen = append(chosen, l)
		} else if n != notNeeded {
			quiet, needs[l] = append(quiet, l), n
		}
	}
	slices.SortFunc(quiet, func(a, b *Line) int {
		return cmp.Or(cmp.Compare(needs[b], needs[a]), a.sync.triedAt.Compare(b.sync.triedAt))
	})
	if first := slices.IndexFunc(quiet, func(l *Line) bool { return needs[l] == refresh }); first >= 0 {
		quiet = quiet[:first+1]
	}
	return append(chosen, quiet[:min(len(quiet), quietPerTick)]...)
}

// isVouchedFor reports whether a line rests, and this replica would have heard of any change to it.
func (l *Line) isVouchedFor(v *view) bool {
	h := l.syncer.hearing.Load()
	return v.resting && (l.syncer.redis == nil || !h.at.IsZero() && h.failedAt.IsZero() && v.sent.After(h.since))
}

// freshness returns the time until which a view is known to be true, and whether the store can be reached.
// A resting line finds out nothing by itself, so the board speaks for it.
func (l *Line) freshness(m *snapshot) (trueAt time.Time, reachable bool) {
	switch vouchedAt := l.sync.vouchedAt.Load(); {
	case !m.resting:
		return m.read, !m.down
	case l.syncer.redis == nil:
		trueAt = time.Now()
	case vouchedAt != nil && vouchedAt.After(m.read):
		trueAt = *vouchedAt
	default:
		trueAt = m.read
	}
	return trueAt, !m.down && !m.sent.Before(l.syncer.hearing.Load().failedAt)
}

// replicas returns the size of the fleet. The store of a resting line does not know it.
func (l *Line) replicas(v *view) int64 {
	if v.resting {
		return max(l.syncer.hearing.Load().replicas, 1)
	}
	return v.Replicas
}
