package room

import (
	"maps"
	"slices"
	"sync"
	"time"

	"seawall/internal/loop"
)

// This file has what passes between a Syncer and its Board.

// hearing is what the replica's last exchange with the board has shown.
type hearing struct {
	// The replica has heard all news from since until at. Lines that were read before since may have changed unheard.
	since, at time.Time
	// failedAt is when the exchanges began to fail, or zero.
	failedAt time.Time
	replicas int64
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
		return !v.sent.After(t) && (!l.isVouchedFor(v) || l.isAsked(v))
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
