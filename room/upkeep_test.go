package room

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/room/internal/linestate"
)

func TestAnOperationThatFailsBlocksNoOther(t *testing.T) {
	onRedis(t, Rules{Capacity: 1}, func(f *fleet) {
		f.tolerated = "unheard of"
		f.lines = f.lines[:1]
		inside, waiter := f.join(1, Admitted)[0], f.join(1, Waiting)[0]
		f.lines[0].outbox.add(linestate.Op{Kind: "unheard of", ID: "x"})
		for _, kind := range []linestate.Kind{linestate.Renew, linestate.End, linestate.Publish, linestate.Claim} {
			f.lines[0].outbox.add(linestate.Op{Kind: kind, ID: string(kind), Position: 7})
		}
		leave(inside)
		waiter.is(Admitted)
		if left := f.lines[0].outbox.peek(); len(left) > 0 {
			f.Errorf("the outbox still has %v", left)
		}
	})
}

// fill gives Redis 100,000 revocations of a room that have expired, and less memory than it uses.
func (f *fleet) fill() {
	f.command("eval", `for i = 1, 100000 do
		local revocation = '1:2:visitor ' .. i
		redis.call('ZADD', KEYS[1], 0, revocation)
		redis.call('ZADD', KEYS[2], 2, revocation)
	end
	return 0`, 2, keyPrefix+"feed", keyPrefix+"forget")
	f.command("config", "set", "maxmemory", f.usedMemory()*9/10)
}

func (f *fleet) usedMemory() int {
	used, err := strconv.Atoi(regexp.MustCompile(`used_memory:(\d+)`).FindStringSubmatch(fmt.Sprint(f.command("info", "memory")))[1])
	rig.Must(f.T, err)
	return used
}

func TestAFullRedisSweeps(t *testing.T) {
	onRedis(t, Rules{Capacity: 1}, func(f *fleet) {
		f.fill()
		f.after(time.Second)
		if left := f.command("zcard", keyPrefix+"feed"); left != int64(0) || f.lines[0].Status().RedisFull {
			f.Errorf("%d expired records are left", left)
		}
	})
}

func TestAFullRedisAdmitsAndObeysButGivesNoPlace(t *testing.T) {
	onRedis(t, Rules{Capacity: 1}, func(f *fleet) {
		inside, waiters := f.join(1, Admitted)[0], f.join(3, Waiting)
		f.command("config", "set", "maxmemory", 1)
		f.after(time.Second)
		newcomer := f.arrive().is(Waiting)
		if s := f.lines[0].Status(); !s.RedisFull || !s.Reachable || s.Joined != 4 || !newcomer.Paused {
			f.Errorf("the newcomer is told %+v, and the room is %+v", newcomer.Answer, s)
		}
		leave(inside)
		waiters[0].is(Admitted)
		f.steer(func(s *Settings) { s.Capacity = 2 })
		waiters[1].is(Admitted)
		rig.Must(f.T, f.next().Reset(f.Context()))
		f.after(time.Second)
		waiters[2].is(Lapsed)
		f.join(1, Admitted)

		newcomer = f.arrive()
		f.command("config", "set", "maxmemory", 0)
		f.after(time.Second)
		newcomer.is(Admitted)
	})
}

func TestARoomThatNobodyServesIsSweptAndCanComeBack(t *testing.T) {
	onRedis(t, Rules{Capacity: 1, Session: 24 * time.Hour}, func(f *fleet) {
		sweep := func(wantKeys ...string) {
			f.Helper()
			var err error
			var keys []string
			now := time.Now().UnixMilli()
			f.outside(func() {
				_, err = f.backend.(*linestate.Redis).Sweep(context.Background(), now)
				keys = f.redis.Keys(context.Background(), keyPrefix+"[fps][elt][eao]*").Val()
			})
			rig.Must(f.T, err)
			for i := range wantKeys {
				wantKeys[i] = keyPrefix + wantKeys[i]
			}
			if slices.Sort(keys); !slices.Equal(keys, wantKeys) {
				f.Fatalf("Redis has %v, want %v", keys, wantKeys)
			}
		}
		inside, waiters := f.join(1, Admitted)[0], f.join(3, Waiting)
		f.command("config", "set", "maxmemory", 1)
		sweep("places", "state") // it is served
		f.command("config", "set", "maxmemory", 0)

		f.lines[0].Close()
		f.lines[1].Close()
		f.after(time.Minute)
		f.fill()
		sweep("feed", "places", "state") // this may be the end of an outage
		f.after(5 * time.Second)
		sweep("state")
		if ttl := f.command("ttl", keyPrefix+"state"); ttl != int64(-1) {
			f.Errorf("the state has a TTL of %v", ttl)
		}

		f.lines = []*Line{f.newReplica()}
		wantOrder(f, waiters)
		leave(inside)
		waiters[0].enters()
		f.lines[0].Close()
		f.after(31 * 24 * time.Hour)
		sweep()
	})
}

func TestTheSweeperFindsRoomsOnEveryShard(t *testing.T) {
	client := rig.StartCluster(t).Dial()
	const prefix = `a[b]*`
	kept := []string{prefix + ":v1:room:{served}:state", "ab:v1:room:{other}:state"}
	var swept []string
	for i := range 8 {
		swept = append(swept, fmt.Sprintf("%s:v1:room:{room%d}:state", prefix, i))
	}
	for _, key := range slices.Concat(kept, swept) {
		rig.Must(t, client.Set(t.Context(), key, `{"now": 1}`, 0).Err())
	}
	go Sweeper{Redis: client, Prefix: prefix, Served: func() ([]string, bool) { return []string{"served"}, true }, Log: slog.New(slog.DiscardHandler)}.Run(t.Context())
	exists := func(key string) bool { return client.Exists(t.Context(), key).Val() == 1 }
	rig.Eventually(t, "the old rooms are gone", func() bool { return !slices.ContainsFunc(swept, exists) })
	if !exists(kept[0]) || !exists(kept[1]) {
		t.Error("a room is gone that is served, or has another prefix")
	}
}

func TestGuestsLeaveNothingBehind(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1}, func(f *fleet) {
		f.steer(func(s *Settings) { s.Mode = Off })
		before := f.ops.Load()
		for range 100 {
			(&visitor{f: f}).is(Admitted).leave()
		}
		f.after(time.Second)
		if ops, kept := f.ops.Load()-before, len(f.lines[0].revocations.all()); ops != 0 || kept != 0 {
			f.Errorf("the store got %d operations, and the replica keeps %d revocations", ops, kept)
		}
	})
}

func TestAClosedPageSleepsThroughNoCall(t *testing.T) {
	onBothStores(t, Rules{Capacity: 1}, func(f *fleet) {
		inside, waiter := f.join(1, Admitted)[0], f.join(1, Waiting)[0]
		f.steer(func(s *Settings) { s.Mode = SoldOut })
		leave(inside)
		wake := time.Now().Add(waiter.is(Closed).Sleep)
		f.steer(func(s *Settings) { s.Mode = Running })
		for newcomer := f.arrive().is(Waiting); time.Now().Before(wake); f.after(time.Second) {
			newcomer.is(Waiting)
		}
		waiter.is(Admitted)
	})
}
