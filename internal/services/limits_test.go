package services

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"seawall/internal/config"
	"seawall/internal/metrics"
	"seawall/internal/test/rig"
)

// awaitLimitDegradations starts the services, and returns a function that waits until what
// they say of limits holds every text, or is nothing if there is none.
func awaitLimitDegradations(t *testing.T, text string) func(want ...string) {
	file, err := config.LoadWith("seawall.yaml", func(string) ([]byte, error) { return []byte(text), nil })
	rig.Must(t, err)
	s, err := Start(file, metrics.New(), slog.New(slog.DiscardHandler))
	rig.Must(t, err)
	t.Cleanup(s.Close)
	return func(want ...string) {
		t.Helper()
		rig.Eventually(t, fmt.Sprintf("the degradations are %q", want), func() bool {
			all := s.limitDegradations()
			for _, part := range want {
				if !strings.Contains(fmt.Sprint(all), part) {
					return false
				}
			}
			return len(want) > 0 || len(all) == 0
		})
	}
}

func TestLimitsSayWhenTheyAreLocal(t *testing.T) {
	d := rig.StartRedis(t)
	server, redis := d.Servers[0], strings.Replace(d.Config, "{", "{timeout: 1s, ", 1)
	await := awaitLimitDegradations(t, redis+"limits: {site: {key: global, rate: 5/s, without_redis: refuse}}\nroutes: [{limits: site}]")
	await()
	for outage := range 3 {
		rig.Must(t, server.ConfigSet(t.Context(), "maxmemory", "1").Err())
		await(LimitsLocal, "cannot use Redis", "as one of 1", "turn every request away", "OOM")
		rig.Must(t, server.ConfigSet(t.Context(), "maxmemory", "0").Err())
		if outage < 2 {
			await()
		}
	}
	await(LimitsLocal, "keep losing Redis")

	server.Process.Kill()
	awaitLimitDegradations(t, redis+"limits: {site: {key: global, rate: 5/s, local: true}}\nroutes: [{limits: site}]")()
}

func TestMisconfiguredRedisIsADegradation(t *testing.T) {
	d := rig.StartRedis(t)
	await := awaitLimitDegradations(t, strings.Replace(d.Config, "//", "//seawall:secret@", 1))
	await(RedisMisconfigured, "check the user in redis.url")
	rig.Must(t, d.Servers[0].ACLSetUser(t.Context(), "seawall", "on", ">secret", "~*", "+@all").Err())
	await()
}
