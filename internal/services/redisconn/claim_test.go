package redisconn_test

import (
	"log/slog"
	"testing"

	"seawall/internal/config"
	"seawall/internal/keyring"
	"seawall/internal/services/redisconn"
	"seawall/internal/test/rig"
)

func TestTheOwnerWinsBackAClaimThatRedisLost(t *testing.T) {
	file, err := config.LoadWith("seawall.yaml", func(string) ([]byte, error) { return []byte(rig.StartRedis(t).Config), nil })
	rig.Must(t, err)
	newKeys := func() keyring.Set {
		text, err := keyring.Generate("HS256")
		rig.Must(t, err)
		keys, err := keyring.ParseOwn(text)
		rig.Must(t, err)
		return keys
	}
	claim := func(keys keyring.Set) (*redisconn.Claim, error) {
		c, err := redisconn.NewClaim(t.Context(), file.Redis, keys, slog.New(slog.DiscardHandler))
		if err == nil {
			go c.Keep(t.Context())
		}
		return c, err
	}
	old, next, foreign := newKeys(), newKeys(), newKeys()
	owner, err := claim(old)
	rig.Must(t, err)
	for _, keys := range []keyring.Set{append(old, next...), next, nil} {
		_, err := claim(keys)
		rig.Must(t, err)
	}
	if _, err := claim(foreign); err == nil {
		t.Fatal("other keys were let in")
	}

	client := owner.Dial()
	defer client.Close()
	rig.Must(t, client.FlushAll(t.Context()).Err())
	newcomer, err := claim(foreign)
	if err != nil {
		return // the owner's renewal was quicker
	}
	owner.Reload(file.Redis, old)
	rig.Eventually(t, "the newcomer yields", func() bool {
		newcomer.Reload(file.Redis, foreign)
		return newcomer.Conflict() != nil
	})
	refused := newcomer.Dial()
	defer refused.Close()
	if refused.Ping(t.Context()).Err() == nil || client.Ping(t.Context()).Err() != nil {
		t.Error("only the owner may reach Redis")
	}
}

func TestPrefixIsClaimedInAFullRedis(t *testing.T) {
	d := rig.StartRedis(t)
	rig.Must(t, d.Servers[0].ConfigSet(t.Context(), "maxmemory", "1").Err())
	file, err := config.LoadWith("seawall.yaml", func(string) ([]byte, error) { return []byte(d.Config), nil })
	rig.Must(t, err)
	text, err := keyring.Generate("HS256")
	rig.Must(t, err)
	keys, err := keyring.ParseOwn(text)
	rig.Must(t, err)
	claim, err := redisconn.NewClaim(t.Context(), file.Redis, keys, slog.New(slog.DiscardHandler))
	rig.Must(t, err)
	go claim.Keep(t.Context())
	client := claim.Dial()
	defer client.Close()
	if claimed, err := client.Exists(t.Context(), "seawall:v1:owner").Result(); claimed != 1 {
		t.Errorf("there is no claim: %v", err)
	}
}
