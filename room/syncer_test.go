package room

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"seawall/internal/test/rig"
)

// startRooms starts lines named room0, room1 and so on, on one Syncer.
func startRooms(t *testing.T, client redis.UniversalClient, n int) (lines []*Line) {
	syncer := NewSyncer(client, "test")
	rules := Rules{Keys: newKeys(t, "HS256"), Capacity: 1, Session: time.Minute, CallWindow: time.Minute, MaxWaiting: 10}
	for i := range n {
		line, err := NewLine(LineOptions{Name: fmt.Sprint("room", i), Rules: rules, Log: slog.New(slog.DiscardHandler), Syncer: syncer})
		rig.Must(t, err)
		t.Cleanup(line.Close)
		lines = append(lines, line)
	}
	return lines
}

// widestPipeline records the most commands that one round trip has held.
type widestPipeline struct{ atomic.Int64 }

func (*widestPipeline) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (*widestPipeline) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }
func (w *widestPipeline) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		w.Store(max(w.Load(), int64(len(commands))))
		return next(ctx, commands)
	}
}

func TestRoomsShareARoundTripButNotAnError(t *testing.T) {
	client, widest := rig.StartRedis(t).Dial(), new(widestPipeline)
	client.AddHook(widest)
	lines := startRooms(t, client, alwaysAwake)
	rig.Eventually(t, "one round trip holds every room", func() bool { return widest.Load() == alwaysAwake })

	// The first room's script now fails, and the others must load theirs again.
	rig.Must(t, client.Do(t.Context(), "acl", "setuser", "default", "resetkeys", "~*room[1-9]*").Err())
	rig.Must(t, client.ScriptFlush(t.Context()).Err())
	rig.Eventually(t, "the forbidden room is down", func() bool { return !lines[0].Status().Reachable })
	for _, line := range lines[1:] {
		_, err := line.Look(t.Context(), "ann")
		rig.Must(t, err)
	}

	lines[1].Close()
	if _, err := lines[1].Look(t.Context(), "ann"); !errors.Is(err, ErrUnavailable) {
		t.Errorf("a closed line answers with %v", err)
	}
	rig.Must(t, client.Do(t.Context(), "acl", "setuser", "default", "allkeys").Err())
	rig.Eventually(t, "the forbidden room recovers", func() bool { return lines[0].Status().Reachable })
}

func TestFrozenShardStopsOnlyItsOwnRooms(t *testing.T) {
	cluster := rig.StartCluster(t)
	frozen := cluster.Servers[0]
	var affected, healthy []*Line
	for _, line := range startRooms(t, cluster.Dial(), 12) {
		// A node answers MOVED for a key that it does not hold.
		if frozen.Exists(t.Context(), "{"+line.name+"}").Err() == nil {
			affected = append(affected, line)
		} else {
			healthy = append(healthy, line)
		}
	}
	if len(affected) == 0 || len(healthy) == 0 {
		t.Fatalf("%d rooms are on the shard, and %d are not", len(affected), len(healthy))
	}

	frozen.Process.Signal(syscall.SIGSTOP)
	defer frozen.Process.Signal(syscall.SIGCONT)
	rig.Eventually(t, "the shard's rooms are down", func() bool {
		for _, line := range healthy {
			// A room that shared a round trip with the frozen shard would fail with it.
			_, err := line.Look(t.Context(), "ann")
			rig.Must(t, err)
		}
		return !affected[0].Status().Reachable
	})
}

func TestRoomsThatStartInAnOutageRecoverByShard(t *testing.T) {
	cluster := rig.StartCluster(t)
	client, frozen := cluster.Dial(), cluster.Servers[0]
	rig.Must(t, client.Exists(t.Context(), "any").Err()) // the client has its map of slots
	var onFrozen []bool
	for i := range 4 {
		onFrozen = append(onFrozen, frozen.Exists(t.Context(), fmt.Sprintf("{room%d}", i)).Err() == nil)
	}
	if !slices.Contains(onFrozen, true) || !slices.Contains(onFrozen, false) {
		t.Fatalf("the rooms are not spread over the shards: %v", onFrozen)
	}

	for _, server := range cluster.Servers {
		server.Process.Signal(syscall.SIGSTOP)
		defer server.Process.Signal(syscall.SIGCONT)
	}
	lines := startRooms(t, client, len(onFrozen))
	for _, server := range cluster.Servers[1:] {
		server.Process.Signal(syscall.SIGCONT)
	}
	for i, line := range lines {
		if !onFrozen[i] {
			rig.Eventually(t, "a room on a healthy shard is up", func() bool { return line.Status().Reachable })
		}
	}
}
