package room

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// A sale is a crowd that joins within a few seconds, and then behaves as the fields say.
type sale struct {
	rules           Rules
	visitors        int
	stay            func(*rand.Rand) time.Duration
	noShows, idlers float64
	// meanwhile is what the operator does. Estimates count only once it has returned.
	meanwhile func(*fleet)
}

// about returns stays of a half to one and a half times mean.
func about(mean time.Duration) func(*rand.Rand) time.Duration {
	return func(r *rand.Rand) time.Duration { return time.Duration((0.5 + r.Float64()) * float64(mean)) }
}

// A scorecard compares each estimate of a sale with the wait that followed it.
type scorecard struct {
	mu      sync.Mutex // guards the rest
	errors  []float64  // as a share of the real wait
	moves   []float64  // of the foretold time of admission, in seconds
	inRange int        // of 0.7 to 1.5 times the estimate, in whole seconds
}

type told struct {
	at   time.Time
	wait time.Duration
}

func (r *scorecard) add(estimates []told, since time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	estimates = slices.DeleteFunc(estimates, func(e told) bool { return e.at.Before(since) })
	for i, e := range estimates {
		waited, wait := time.Since(e.at).Seconds(), e.wait.Seconds()
		r.errors = append(r.errors, math.Abs(wait-waited)/waited)
		if math.Ceil(0.7*wait) <= waited && waited <= math.Ceil(1.5*wait) {
			r.inRange++
		}
		if i > 0 {
			last := estimates[i-1]
			r.moves = append(r.moves, e.at.Add(e.wait).Sub(last.at.Add(last.wait)).Abs().Seconds())
		}
	}
}

func percentile(values []float64, p int) float64 {
	slices.Sort(values)
	return values[len(values)*p/100]
}

func (r *scorecard) shareInRange() float64 { return float64(r.inRange) / float64(len(r.errors)) }

func (r *scorecard) String() string {
	return fmt.Sprintf("errors of %.0f%% (median) and %.0f%% (p90), %.0f%% in range, moves of %.1f s (p90) and %.1f s (p99)",
		100*percentile(r.errors, 50), 100*percentile(r.errors, 90), 100*r.shareInRange(), percentile(r.moves, 90), percentile(r.moves, 99))
}

// sell plays a sale until all who keep polling have been admitted and have bought.
func (f *fleet) sell(s sale, seed uint64) *scorecard {
	var (
		r       scorecard
		wg      sync.WaitGroup
		settled time.Time // guarded by r.mu
	)
	if s.meanwhile != nil {
		settled = opening.AddDate(1, 0, 0)
		wg.Go(func() {
			s.meanwhile(f)
			r.mu.Lock()
			defer r.mu.Unlock()
			settled = time.Now()
		})
	}
	random := rand.New(rand.NewPCG(seed, 5))
	for range s.visitors {
		time.Sleep(time.Duration(1+random.IntN(40)) * time.Millisecond)
		v, stay, idles := f.arrive().poll(), s.stay(random), random.Float64() < s.idlers
		if random.Float64() < s.noShows && v.State != Admitted {
			continue
		}
		wg.Go(func() {
			var estimates []told
			for ; v.State == Waiting; v.poll() {
				if v.Wait > 0 {
					estimates = append(estimates, told{time.Now(), v.Wait})
				}
				time.Sleep(v.Sleep)
			}
			r.mu.Lock()
			since := settled
			r.mu.Unlock()
			r.add(estimates, since)
			time.Sleep(stay)
			if err := v.use(); err != nil {
				f.Errorf("a visitor who is %s cannot buy: %v", v.State, err)
			}
			if !idles {
				v.leave()
			}
		})
	}
	wg.Wait()
	return &r
}
