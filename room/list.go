package room

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"seawall/room/internal/board"
	"seawall/room/internal/disk"
)

const (
	// KeepFor is how long the history and the reports of a room outlive it. sweep.lua has it as FORGOTTEN.
	KeepFor = 30 * 24 * time.Hour
	// maxDeleted bounds the deleted rooms that a List remembers.
	maxDeleted = 10_000

	listFormat = 1
)

// A Definition describes a room that was made at run time. It is stored as JSON, so fields may only be added.
type Definition struct {
	Template string `json:"template"`
	// Any of these that is set replaces the template's. Rate is written as in the configuration file.
	Capacity int64     `json:"capacity,omitzero"`
	Rate     string    `json:"rate,omitzero"`
	OpensAt  time.Time `json:"opens_at,omitzero"`
	ClosesAt time.Time `json:"closes_at,omitzero"`

	// Title is the name as it was given, if that could not be the room's name as it is.
	Title     string    `json:"title,omitzero"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	CreatedBy string    `json:"created_by,omitzero"`
}

// A List holds the rooms that were made at run time. It never changes.
type List struct {
	// Known is false while this replica may have yet to hear of some.
	Known bool
	Rooms map[string]Definition
	// Deleted holds when each room was deleted, for KeepFor.
	Deleted map[string]time.Time

	entries map[string]board.Entry
}

func (l *List) clone() *List {
	next := &List{Known: l.Known, Rooms: map[string]Definition{}, Deleted: map[string]time.Time{}, entries: map[string]board.Entry{}}
	maps.Copy(next.Rooms, l.Rooms)
	maps.Copy(next.Deleted, l.Deleted)
	maps.Copy(next.entries, l.entries)
	return next
}

// with returns the list after some entries. It is l itself if they tell nothing new.
func (l *List) with(entries ...board.Entry) *List {
	next := l
	for _, e := range entries {
		if e.Changed <= next.entries[e.Room].Changed {
			continue
		}
		if next == l {
			next = l.clone()
		}
		next.remove(e.Room)
		next.entries[e.Room] = e
		if e.Definition == "" {
			next.Deleted[e.Room] = time.UnixMilli(e.Changed).UTC()
			continue
		}
		var d Definition
		_ = json.Unmarshal([]byte(e.Definition), &d) // a room with no template lets nobody in
		next.Rooms[e.Room] = d
	}
	return next
}

func (l *List) remove(room string) {
	delete(l.Rooms, room)
	delete(l.Deleted, room)
	delete(l.entries, room)
}

// expired returns the entries of some deleted rooms that need no longer be remembered, the oldest first.
func (l *List) expired(now time.Time) (entries []board.Entry) {
	surplus := len(l.Deleted) - maxDeleted
	for room, at := range l.Deleted {
		if surplus > 0 || now.Sub(at) > KeepFor {
			entries = append(entries, l.entries[room])
		}
	}
	slices.SortFunc(entries, func(a, b board.Entry) int { return cmp.Compare(a.Changed, b.Changed) })
	return entries[:min(len(entries), cmp.Or(max(surplus, 0), board.PageSize), board.PageSize)]
}

// without returns the list after some entries have been forgotten.
func (l *List) without(entries []board.Entry) *List {
	if len(entries) == 0 {
		return l
	}
	next := l.clone()
	for _, e := range entries {
		if next.entries[e.Room] == e {
			next.remove(e.Room)
		}
	}
	return next
}

func (l *List) allEntries() []board.Entry {
	return slices.SortedFunc(maps.Values(l.entries), func(a, b board.Entry) int { return cmp.Compare(a.Room, b.Room) })
}

type savedList struct {
	Format  int           `json:"format"`
	Entries []board.Entry `json:"entries"`
}

// readList fails for a file that is damaged, since to go on without its rooms would leave their events open.
func readList(path string) (*List, error) {
	var saved savedList
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, fmt.Errorf("read the list of rooms in %s: %w", path, err)
	case saved.Format != listFormat:
		return nil, fmt.Errorf("%s has format %d, and this release reads %d", path, saved.Format, listFormat)
	}
	return (&List{Known: true}).with(saved.Entries...), nil
}

func (l *List) save(path string) error {
	data, _ := json.Marshal(savedList{listFormat, l.allEntries()}) // strings and numbers cannot fail
	if err := disk.Replace(path, data); err != nil {
		return fmt.Errorf("%w: %w", ErrListUnsaved, err)
	}
	return nil
}

// ErrListUnsaved says that nothing was changed, since the disk did not take the list.
var ErrListUnsaved = errors.New("the list of rooms could not be saved, so nothing was changed")
