package room

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"
)

var overlapSeeds = flag.Uint64("overlap-seeds", 12, "how many seeds TestCrowdThroughOverlappingFaults runs")

// overlap stages two or three faults at once, several times over. The first replica is never
// killed, so one always knows the line.
func (f *fleet) overlap(random *rand.Rand, links []*link) {
	upTo := func(d time.Duration) { time.Sleep(time.Duration(random.Int64N(int64(d)))) }
	steer := func(mode Mode) {
		for f.next().Steer(f.Context(), func(s *Settings) { s.Mode = mode }) != nil {
			time.Sleep(time.Second)
		}
	}
	for range 3 {
		restore := f.snapshot()
		upTo(10 * time.Second)
		victim, cutOff := 1+random.IntN(2), links[random.IntN(3)]
		faults := []struct {
			name       string
			begin, end func()
		}{
			{"Redis is down", func() { f.down.Store(true) }, func() { f.down.Store(false) }},
			{"replies are lost", func() { f.mute.Store(true) }, func() { f.mute.Store(false) }},
			{"Redis is emptied", f.lose, func() {}},
			{"Redis goes back to a snapshot", restore, func() {}},
			{"a replica is cut off", func() { cutOff.cut.Store(true) }, func() { cutOff.cut.Store(false) }},
			{"the room is paused", func() { go steer(Paused) }, func() {}},
			{"a replica is replaced", func() {
				dead, next := links[victim], &link{Store: f.store}
				dead.dead.Store(true)
				line := f.replicaOn(next)
				f.replacing.Lock()
				defer f.replacing.Unlock()
				links[victim], f.lines[victim] = next, line
			}, func() {}},
		}
		drawn := random.Perm(len(faults))[:2+random.IntN(2)]
		for _, i := range drawn {
			f.Log(time.Now().Format("04:05.000"), faults[i].name)
			faults[i].begin()
			upTo(time.Second)
		}
		for _, i := range drawn {
			upTo(2 * time.Second)
			faults[i].end()
		}
		time.Sleep(8 * time.Second)
		steer(Running)
	}
}

// Nobody lapses or is thrown out, which rush checks, the room is never over its capacity, and
// nobody enters long before someone with an earlier place.
func TestCrowdThroughOverlappingFaults(t *testing.T) {
	for seed := range *overlapSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			onRedis(t, Rules{Capacity: 5 + int64(seed%20), Session: 30 * time.Second}, func(f *fleet) {
				links := f.linkReplicas(3)
				var wg sync.WaitGroup
				wg.Go(func() { f.overlap(rand.New(rand.NewPCG(seed, 5)), links) })
				stays := f.rush(rand.New(rand.NewPCG(seed, 6)), 100, 0)
				wg.Wait()
				f.checkBounds(stays)
				slices.SortFunc(stays, func(a, b stay) int { return cmp.Compare(a.position, b.position) })
				if lead := longestLead(stays); lead > 12*time.Second {
					f.Errorf("someone led an earlier visitor by %v", lead)
				}
			})
		})
	}
}
