package scaling

import (
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

func joinRealRedis(t *testing.T, server *rig.Redis, rules Rules) *Workload {
	w := New(Options{Name: "shop", Rules: rules, Log: slog.New(slog.DiscardHandler), Redis: server.Client, Prefix: "p"})
	t.Cleanup(w.Close)
	return w
}

func TestReplicasMeetInAFullRedis(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t).Servers[0]
	rig.Must(t, server.ConfigSet(t.Context(), "maxmemory", "1").Err())
	if err := server.Set(t.Context(), "k", "v", 0).Err(); err == nil {
		t.Fatal("Redis is not full")
	}
	rules := Rules{Recovery: time.Second, Guards: []Guard{{Name: "db", Prometheus: "http://" + rig.FreeAddress(t).Address, Query: "up", Max: 1}}}
	w := joinRealRedis(t, server, rules)
	joinRealRedis(t, server, rules)
	rig.Eventually(t, "the replicas have met", func() bool { s := w.Status(); return s.Replicas == 2 && !s.Partial })
}

// A clock that steps back leaves reports whose time is in the future.
func TestDeadReplicaDoesNotLiveOnWhenRedisClockStepsBack(t *testing.T) {
	t.Parallel()
	const key = "p:v1:workload:{shop}"
	server := rig.StartRedis(t).Servers[0]
	ahead := time.Now().Add(time.Hour).UnixMilli()
	// The report is as version 1 wrote it.
	rig.Must(t, server.HSet(t.Context(), key, "junk", "no report", "dead", fmt.Sprint(ahead, ` {"sent":"2026-01-01T00:00:10Z","rates":[70,70],`+
		`"recent":700,"held":3,"held_since":"2026-01-01T00:00:09Z","pods":{"value":0},"since":"2026-01-01T00:00:00Z","wanted":7,"throttle":{}}`)).Err())
	w := joinRealRedis(t, server, Rules{RatePerPod: 10})
	rig.Eventually(t, "the dead replica leaves only its last demand", func() bool {
		s := w.Status()
		return s.Replicas == 1 && s.Held == 0 && s.Pods == 7 && !s.Partial
	})
	stamp, _, _ := strings.Cut(server.HGet(t.Context(), key, "dead").Val(), " ")
	if at, err := strconv.ParseInt(stamp, 10, 64); err != nil || at > time.Now().UnixMilli() {
		t.Errorf("its report has the time %q, so Redis would keep it for another hour", stamp)
	}
}
