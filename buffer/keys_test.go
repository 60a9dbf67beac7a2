package buffer

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"seawall/buffer/internal/receiptstore"
	"seawall/internal/test/rig"
)

// Attempts on one key overlap, on one replica alone and on three with a Redis.
func TestKeyIsStoredOnlyOnceConfirmed(t *testing.T) {
	redis := rig.StartRedis(t).Dial()
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		opts, count := receiptstore.Options{Timeout: time.Minute, Remember: time.Hour, Log: slog.New(slog.DiscardHandler)}, 1
		if seed%2 == 1 {
			opts.Redis, count = redis, 3
		}
		var replicas []*keys
		for range count {
			store := receiptstore.New(opts)
			t.Cleanup(store.Close)
			replicas = append(replicas, newKeys(store))
		}

		type open struct {
			receiptstore.Attempt
			on *keys
		}
		var underWay []open
		var owner receiptstore.Attempt
		var stored bool
		for step := range 30 {
			if len(underWay) > 0 && random.IntN(3) > 0 {
				i := random.IntN(len(underWay))
				a := underWay[i]
				underWay = slices.Delete(underWay, i, i+1)
				if random.IntN(8) == 0 {
					a.on.confirm(a.Attempt, receiptstore.Place{})
					stored = true
				} else {
					a.on.withdraw(a.Attempt)
				}
				continue
			}
			a := open{receiptstore.Attempt{ID: fmt.Sprint(step), Key: fmt.Sprint(seed), Fingerprint: fmt.Sprint(random.IntN(2)), Life: time.Hour}, replicas[random.IntN(count)]}
			want := receiptstore.Open
			switch {
			case !stored && len(underWay) == 0:
				want = receiptstore.Fresh
			case a.Fingerprint != owner.Fingerprint:
				want = receiptstore.Taken
			case stored:
				want = receiptstore.Stored
			}
			var got receiptstore.KeyStatus
			got, a.Receipt = a.on.begin(a.Attempt)
			if got == receiptstore.Fresh {
				owner = a.Attempt
			}
			if got != want || got != receiptstore.Taken && a.Receipt != owner.Receipt {
				t.Fatalf("seed %d, step %d: got %s with %s, want %s with %s", seed, step, got, a.Receipt, want, owner.Receipt)
			}
			if got == receiptstore.Fresh || got == receiptstore.Open {
				underWay = append(underWay, a)
			}
		}
	}
}
