package room

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"seawall/internal/loop"
	"seawall/room/internal/linestate"
)

const (
	// A search goes through all of Redis's keys, so it is much rarer than a sweep.
	searchEvery = 30 * time.Minute
	sweepPause  = 5 * time.Second
	// sweepsPerPause bounds the rooms that are swept between two pauses.
	sweepsPerPause = 20
	// sweepTimeout bounds a search, and the sweep of one room.
	sweepTimeout = time.Minute
)

// A Sweeper frees what Redis holds of the rooms that no replica serves any more. A room's
// keys cannot simply expire, since a managed Redis takes a key with a TTL as one that it may evict.
type Sweeper struct {
	Redis  redis.Cmdable
	Prefix string
	// Served returns the rooms that this replica has now. They sweep themselves. known is false while it may be about to have more.
	Served func() (rooms []string, known bool)
	Log    *slog.Logger
}

// Run sweeps until ctx ends.
func (s Sweeper) Run(ctx context.Context) {
	rooms := map[string]bool{} // those that may need a sweep, now or when they are no longer served
	var turns []string         // those of them that have yet to have their turn in this round
	var searched time.Time
	for {
		served, known := s.Served()
		slices.Sort(served)
		for _, name := range served {
			rooms[name] = true
		}
		if time.Since(searched) > searchEvery && s.search(ctx, rooms) {
			searched = time.Now()
		}
		if len(turns) == 0 {
			turns = slices.Collect(maps.Keys(rooms))
		}
		for swept := 0; known && len(turns) > 0 && swept < sweepsPerPause; turns = turns[1:] {
			if _, isServed := slices.BinarySearch(served, turns[0]); !isServed {
				swept++
				if s.sweep(ctx, turns[0]) {
					delete(rooms, turns[0])
				}
			}
		}
		if !loop.Sleep(ctx, sweepPause) {
			return
		}
	}
}

// search adds the rooms that Redis has, and reports whether it got an answer.
func (s Sweeper) search(ctx context.Context, rooms map[string]bool) bool {
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	names, err := linestate.StoredRooms(ctx, s.Redis, s.Prefix, s.Log)
	for _, name := range names {
		rooms[name] = true
	}
	if redis.IsPermissionError(err) {
		s.Log.Warn("cannot look for the rooms that no replica serves; allow SCAN, or delete their keys yourself", "error", err)
		return true
	}
	return err == nil // the lines report an outage
}

func (s Sweeper) sweep(ctx context.Context, name string) (done bool) {
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	done, _ = linestate.NewRedis(s.Redis, s.Prefix, name).Sweep(ctx, 0) // after an error it is tried again
	return done
}
