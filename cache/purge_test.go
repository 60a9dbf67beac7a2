package cache

import (
	"fmt"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

const testPurgeLog = "test:v1:{cache}:purges"

func syncAll(t *testing.T, caches ...*Cache) {
	t.Helper()
	for _, c := range caches {
		rig.Eventually(t, "a cache has exchanged purges with Redis", func() bool {
			return c.syncUnless(t.Context(), func() bool { return false }) == nil && c.Announce(t.Context()) == nil
		})
	}
}

// share fetches a URL through one cache, and returns once its copy is in Redis.
func share(t *testing.T, d *rig.Deployment, c *Cache, target string) {
	t.Helper()
	req := request("GET", target)
	read(t, c, patient, req, healthy)
	lk := newLookup(req, &patient)
	rig.Eventually(t, "the copy is in Redis", func() bool {
		return d.Servers[0].Exists(t.Context(), "test:v2:{cache}:copy:"+nameOf(lk.location, lk.common)).Val() == 1
	})
}

func wantOutcome(t *testing.T, c *Cache, target string, want Outcome) {
	t.Helper()
	if got := read(t, c, patient, request("GET", target), healthy); got != want {
		t.Errorf("…%s: the outcome is %q, want %q", target[max(len(target)-20, 0):], got, want)
	}
}

func TestAPurgeOfALongURLDropsOnlyThatURL(t *testing.T) {
	t.Parallel()
	d := rig.StartRedis(t)
	caches, long := startCaches(t, d, 3), "/"+strings.Repeat("a", 2000)
	for _, end := range []string{"/written", "/written/not", "/shared"} {
		share(t, d, caches[1], long+end)
	}
	caches[0].PurgeURL("shop", long+"/written", &patient)
	caches[0].PurgeURL(strings.Repeat("h", 50_000), "/", &patient)
	syncAll(t, caches...)

	wantOutcome(t, caches[1], long+"/written/not", Hit)
	wantOutcome(t, caches[2], long+"/shared", Shared)
	wantOutcome(t, caches[1], long+"/written", Miss)
	for _, entry := range d.Servers[0].XRange(t.Context(), testPurgeLog, "-", "+").Val() {
		if size := len(fmt.Sprint(entry.Values)); size > 1500 {
			t.Errorf("a purge takes %d bytes in the log", size)
		}
	}
}

func TestAPurgeReachesTheFleetThroughAFullRedis(t *testing.T) {
	t.Parallel()
	d := rig.StartRedis(t)
	caches := startCaches(t, d, 3)
	share(t, d, caches[1], "/purged")
	share(t, d, caches[1], "/kept")
	rig.Must(t, d.Servers[0].ConfigSet(t.Context(), "maxmemory", "1").Err())

	caches[0].PurgeURL("shop", "/purged", &patient)
	rig.Must(t, caches[0].Announce(t.Context()))
	syncAll(t, caches...)
	wantOutcome(t, caches[1], "/kept", Hit)
	wantOutcome(t, caches[1], "/purged", Miss)
	wantOutcome(t, caches[1], "/purged", Hit)

	rig.Must(t, d.Servers[0].ConfigSet(t.Context(), "maxmemory", "0").Err())
	syncAll(t, caches...)
	wantOutcome(t, caches[2], "/kept", Shared)
	wantOutcome(t, caches[2], "/purged", Miss)
}

// Redis comes back with a copy, and without the purge that followed it.
func TestAnOlderSnapshotRevivesNoPurgedCopy(t *testing.T) {
	t.Parallel()
	for name, witnessed := range map[string]bool{"every replica has restarted": false, "without INFO, by a replica that saw the purge": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := rig.StartRedis(t)
			server, caches := d.Servers[0], startCaches(t, d, 2)
			noInfo := []string{"--user", "default", "on", "nopass", "~*", "&*", "+@all", "-info"}
			if witnessed {
				rig.Must(t, server.Do(t.Context(), "acl", "setuser", "default", "-info").Err())
			}
			share(t, d, caches[0], "/")
			rig.Must(t, server.Save(t.Context()).Err())
			caches[0].PurgeURL("shop", "/", &patient)
			syncAll(t, caches...)
			caches[0].Close()
			server.Process.Kill()
			if witnessed {
				server.Start(noInfo...)
				syncAll(t, caches[1])
			} else {
				caches[1].Close()
				server.Start()
			}
			restarted := startCaches(t, d, 1)[0]
			syncAll(t, restarted)
			wantOutcome(t, restarted, "/", Miss)
		})
	}
}
