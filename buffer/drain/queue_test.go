package drain

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Jobs end in any order, and the partitions are left at any moment.
func TestQueueKeepsOrderAndCommitsNothingUnfinished(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		q := newQueue(1 + random.IntN(6))
		var log [3][]*kgo.Record
		var marked [3]int64
		var running []*job
		finished := map[*kgo.Record]bool{}
		end := func() {
			i := random.IntN(len(running))
			j := running[i]
			running, finished[j.Record] = slices.Delete(running, i, i+1), true
			q.end(j, true, func(partition int32, next kgo.EpochOffset) { marked[partition] = next.Offset })
			for _, r := range log[j.Partition] {
				if r.Offset < marked[j.Partition] && !finished[r] {
					t.Fatalf("seed %d: the mark %d passes the unfinished %d", seed, marked[j.Partition], r.Offset)
				}
			}
		}
		take := func() bool {
			j := q.take()
			if j == nil {
				return false
			}
			for _, r := range log[j.Partition] {
				if r.Offset < j.Offset && string(r.Key) == string(j.Key) && !finished[r] {
					t.Fatalf("seed %d: %d starts before %d is finished", seed, j.Offset, r.Offset)
				}
			}
			running = append(running, j)
			return true
		}
		for range random.IntN(200) {
			switch p := random.IntN(3); random.IntN(3) {
			case 0:
				// Offsets have gaps, as after a transaction.
				r := &kgo.Record{Partition: int32(p), Offset: int64(2 * len(log[p])), Key: fmt.Append(nil, random.IntN(4)), Value: []byte("x")}
				log[p] = append(log[p], r)
				q.add([]*kgo.Record{r})
			case 1:
				_ = len(running) < q.workers && take()
			case 2:
				if len(running) > 0 {
					end()
				}
			}
		}

		partitions := q.leaveAll()
		for take() || len(running) > 0 {
			end()
		}
		for r := range finished {
			if r.Offset >= marked[r.Partition] {
				t.Fatalf("seed %d: %d is finished, and would be delivered again", seed, r.Offset)
			}
		}
		if q.release(partitions, time.Minute); q.bytes != 0 || q.awaitRoom(context.Background()) != q.workers+lookAhead {
			t.Fatalf("seed %d: %d jobs and %d bytes are left", seed, len(q.jobs), q.bytes)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"": 0, "7": 7 * time.Second, "-1": 0, "soon": 0, "86400": longestPause,
		"Mon, 02 Jan 2006 15:04:05 GMT": 0, time.Now().Add(time.Hour).UTC().Format(http.TimeFormat): longestPause,
	} {
		if got := retryAfter(text); got != want {
			t.Errorf("%q gives %v, want %v", text, got, want)
		}
	}
}
