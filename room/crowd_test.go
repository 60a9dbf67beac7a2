package room

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A stay is one visitor's history, as that visitor saw it.
type stay struct {
	joined, entered, left time.Time
	position              int64 // in the last ticket, which is the order of joining
	noShow                bool
}

// rush sends a crowd through the line. Each polls as told, uses its session for
// a while, and then leaves or just goes quiet.
func (f *fleet) rush(random *rand.Rand, n int, noShowShare float64) []stay {
	stays := make([]stay, n)
	var wg sync.WaitGroup
	for i := range stays {
		time.Sleep(time.Duration(1+random.IntN(100)) * time.Millisecond)
		s, v := &stays[i], f.arrive().poll()
		s.joined, s.noShow = time.Now(), v.State != Admitted && random.Float64() < noShowShare
		requests, tidy := random.IntN(6), random.IntN(3) > 0
		if s.noShow {
			continue
		}
		wg.Go(func() {
			if v.State != Admitted {
				time.Sleep(v.Sleep)
				v.enters()
			}
			s.entered = time.Now()
			t, _ := newTicketSigner("sale", f.rules.Keys).open(v.ticket)
			s.position = t.position
			for range requests {
				time.Sleep(2 * time.Second)
				if err := v.use(); err != nil {
					f.Errorf("visitor %d was thrown out: %v", i, err)
				}
			}
			a, _ := v.admission(f.next())
			if s.left = time.Unix(a.expiry, 0); tidy {
				s.left = time.Now()
				v.leave()
			}
		})
	}
	wg.Wait()
	return slices.DeleteFunc(stays, func(s stay) bool { return s.noShow })
}

func (f *fleet) checkBounds(stays []stay) {
	for _, s := range stays {
		inside := int64(0)
		for _, other := range stays {
			if !other.entered.After(s.entered) && other.left.After(s.entered) {
				inside++
			}
		}
		if f.rules.Capacity > 0 && inside > f.rules.Capacity {
			f.Fatalf("%d were inside at once", inside)
		}
	}
	entries := slices.SortedFunc(slices.Values(stays), func(a, b stay) int { return a.entered.Compare(b.entered) })
	for i := range entries {
		for j := i; j < len(entries) && f.rules.Rate > 0; j++ {
			if span := entries[j].entered.Sub(entries[i].entered); float64(j-i+1) > max(f.rules.Rate, 1)+f.rules.Rate*span.Seconds()+1e-6 {
				f.Fatalf("%d entered within %v", j-i+1, span)
			}
		}
	}
}

// longestLead returns the longest time by which someone entered before a visitor
// who had joined earlier.
func longestLead(stays []stay) (lead time.Duration) {
	latest := stays[0].entered
	for _, s := range stays {
		if lead = max(lead, latest.Sub(s.entered)); s.entered.After(latest) {
			latest = s.entered
		}
	}
	return lead
}

func randomRules(random *rand.Rand) Rules {
	rules := Rules{Capacity: 1 + random.Int64N(25), Rate: 0.5 + 10*random.Float64(), Session: time.Duration(5+random.IntN(10)) * time.Second}
	switch random.IntN(3) {
	case 0:
		rules.Capacity = 0
	case 1:
		rules.Rate = 0
	}
	return rules
}

// With no no-shows, nobody enters before an earlier visitor has been called, and
// so nobody leads another by more than that one takes to poll.
func TestCrowdEntersInOrderAndWithinBounds(t *testing.T) {
	for seed := range uint64(8) {
		rules := randomRules(rand.New(rand.NewPCG(seed, 0)))
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			onBothStores(t, rules, func(f *fleet) {
				stays := f.rush(rand.New(rand.NewPCG(seed, 1)), 120, 0)
				f.checkBounds(stays)
				if lead := longestLead(stays); lead > 3*time.Second || rules.Capacity == 1 && lead > 0 {
					f.Errorf("under %+v, someone led an earlier visitor by %v", rules, lead)
				}
			})
		})
	}
}

func TestCrowdWithNoShowsKeepsItsPace(t *testing.T) {
	onBothStores(t, Rules{Rate: 5, Session: 10 * time.Second}, func(f *fleet) {
		stays := f.rush(rand.New(rand.NewPCG(1, 1)), 1500, 0.4)
		f.checkBounds(stays)
		rest := stays[200:]
		if pace := float64(len(rest)) / rest[len(rest)-1].entered.Sub(rest[0].entered).Seconds(); pace < 4.2 {
			f.Errorf("with 40%% no-shows, a room of 5 a second admits %.1f", pace)
		}
	})
}

// Outages, lost replies and losses of the whole store never overfill the room,
// and everyone gets in.
func TestCrowdThroughFaults(t *testing.T) {
	for seed := range uint64(8) {
		rules := randomRules(rand.New(rand.NewPCG(seed, 2)))
		// An admission whose reply was lost must outlast the outage, to be collected.
		rules.Capacity, rules.Rate, rules.Session = max(rules.Capacity, 10), 0, rules.Session+25*time.Second
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			onBothStores(t, rules, func(f *fleet) {
				var wg sync.WaitGroup
				wg.Go(func() {
					for random := rand.New(rand.NewPCG(seed, 3)); time.Since(opening) < -58*time.Minute; {
						time.Sleep(time.Duration(random.IntN(20_000)) * time.Millisecond)
						if fault := random.IntN(3); fault == 2 {
							f.lose()
						} else {
							broken := []*atomic.Bool{&f.down, &f.mute}[fault]
							broken.Store(true)
							time.Sleep(time.Duration(random.IntN(15_000)) * time.Millisecond)
							broken.Store(false)
						}
					}
				})
				f.checkBounds(f.rush(rand.New(rand.NewPCG(seed, 4)), 150, 0.2))
				wg.Wait()
			})
		})
	}
}

func TestShuffleIsAFairPermutation(t *testing.T) {
	for _, n := range []int64{1, 2, 3, 64, 65, 1000} {
		s, seen := newShuffle("seed", n), map[int64]bool{}
		for i := range n {
			if at := s.at(i); at >= 0 && at < n {
				seen[at] = true
			}
		}
		if int64(len(seen)) != n {
			t.Errorf("%d numbers went to %d places", n, len(seen))
		}
	}
	var places [5]int
	for seed := range 10_000 {
		places[newShuffle(fmt.Sprint(seed), 5).at(0)]++
	}
	if slices.Min(places[:]) < 1850 || slices.Max(places[:]) > 2150 {
		t.Errorf("the first arrival's ranks are spread %v", places)
	}
}

func TestAMillionPollWithinBudget(t *testing.T) {
	perSecond := 0.0
	for ahead := range int64(1_000_000) {
		perSecond += 1 / sleepFor(ahead).Seconds()
	}
	if perSecond > 25_000 {
		t.Errorf("a million visitors make %.0f polls a second", perSecond)
	}
}

func TestTicketCannotBeAltered(t *testing.T) {
	keys := newKeys(t, "ES256")
	want := ticket{id: randomID(), issued: 1, epoch: 2, generation: 3, position: 4}
	sealed := newTicketSigner("sale", keys).seal(want)
	if got, key := newTicketSigner("sale", keys).open(sealed); got != want || key != 0 {
		t.Fatalf("got %+v under key %d", got, key)
	}
	if _, key := newTicketSigner("other", keys).open(sealed); key >= 0 {
		t.Error("a ticket opens in another room")
	}
	for i := range len(sealed) - 1 {
		altered := []byte(sealed)
		if altered[i] = 'A'; sealed[i] == 'A' {
			altered[i] = 'B'
		}
		if _, key := newTicketSigner("sale", keys).open(string(altered)); key >= 0 {
			t.Errorf("a ticket opens with character %d changed", i)
		}
	}
	if _, err := NewVerifier().Verify(time.Now(), sealed, []Signer{{Keys: keys, Audience: "sale"}}); err == nil {
		t.Error("a ticket passes for a token")
	}
}
