package services

import (
	"log/slog"
	"path/filepath"
	"testing"

	"seawall/internal/config"
	"seawall/internal/metrics"
	"seawall/internal/test/rig"
)

func TestAnIdleCacheKnowsThatItsRedisIsFullOrDown(t *testing.T) {
	t.Parallel()
	d, path := rig.StartRedis(t), filepath.Join(t.TempDir(), "seawall.yaml")
	rig.WriteFile(t, path, d.Config+"routes: [{cache: {ttl: 1h}}]")
	file, err := config.Load(path)
	rig.Must(t, err)
	s, err := Start(file, metrics.New(), slog.New(slog.DiscardHandler))
	rig.Must(t, err)
	defer s.Close()
	await := func(reason string) {
		t.Helper()
		rig.Eventually(t, "the cache reports: "+reason, func() bool {
			all := s.cacheDegradations()
			if reason == "" {
				return len(all) == 0 && s.Cache.Stats().Shared
			}
			return len(all) == 1 && all[0].Reason == reason && !s.Cache.Stats().Shared
		})
	}

	server := d.Servers[0]
	rig.Must(t, server.ConfigSet(t.Context(), "maxmemory", "1").Err())
	await(CacheRedisFull)
	server.Process.Kill()
	await(CacheRedisDown)
	server.Start()
	await("")
	rig.Must(t, server.Do(t.Context(), "config", "set", "min-replicas-to-write", "1").Err())
	await(CacheRedisDown)
}
