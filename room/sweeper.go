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
	// sweepTimeout bounds a search, and the sweep of one room.
	sweepTimeout = time.Minute
)

// A Sweeper frees what Redis holds of the rooms that no replica serves any more. A room's
// keys cannot simply expire, since a managed Redis takes a key with a TTL as one that it may evict.
type Sweeper struct {
	Redis  redis.Cmdable
	Prefix string
	// Served returns the rooms that this replica has now. They sweep themselves.
	Served func() []string
	Log    *slog.Logger
}

// Run sweeps until ctx ends.
func (s Sweeper) Run(ctx context.Context) {
	rooms := map[string]bool{} // those that may need a sweep, now or when they are no longer served
	var searched time.Time
	for {
		served := s.Served()
		for _, name := range served {
			rooms[name] = true
		}
		if time.Since(searched) > searchEvery && s.search(ctx, rooms) {
			searched = time.Now()
		}
		maps.DeleteFunc(rooms, func(name string, _ bool) bool { return !slices.Contains(served, name) && s.sweep(ctx, name) })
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
