package drain

import (
	"cmp"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/buffer/internal/checkpoint"
	"seawall/buffer/internal/record"
	"seawall/internal/web"
)

// A shop runs a real queue, on synctest's clock, against an origin that answers as a function says.
type shop struct {
	t       *testing.T
	queue   *queue
	began   time.Time
	latency time.Duration
	// answer returns a status for a write, which is named by its sender and its address.
	answer func(sender, client string, at time.Duration) int

	log            []*kgo.Record
	requests       int
	done, given    map[string]int // by address
	lastDone       map[string]time.Duration
	haltedAtTheEnd bool
}

func simulate(t *testing.T, name string, concurrency int, story func(*shop)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := &shop{t: t, began: time.Now(), latency: 20 * time.Millisecond, done: map[string]int{}, given: map[string]int{}, lastDone: map[string]time.Duration{}}
			s.queue = newQueue(func(r *kgo.Record) string { return string(r.Value) }, slog.New(slog.DiscardHandler))
			s.queue.configure(Settings{Rate: 100, Concurrency: concurrency})
			s.queue.steer(Control{})
			for number := range int32(4) {
				s.queue.assign(newPartition(number, checkpoint.Checkpoint{}, 0), 4)
			}
			story(s)
		})
	})
}

// write adds so many writes from an address. With no sender, each has a lane of its own.
func (s *shop) write(count int, sender, client string) {
	for range count {
		next := len(s.log)
		key := cmp.Or(sender, record.UnorderedKey(client, fmt.Sprint(next)))
		s.log = append(s.log, &kgo.Record{
			Partition: int32(key[len(key)-1]) % 4, Offset: int64(next), Key: []byte(key), Value: []byte(client), Timestamp: s.began.Add(time.Duration(next)),
		})
		s.queue.add(s.log[next:], nil)
	}
}

func (s *shop) run(d time.Duration) {
	type flight struct {
		*job
		status int
		ends   time.Time
	}
	var flights []flight
	for end := time.Now().Add(d); time.Now().Before(end) || len(flights) > 0; {
		wait := s.latency
		if time.Now().Before(end) {
			var j *job
			if j, wait = s.queue.take(time.Now()); j != nil {
				s.requests++
				flights = append(flights, flight{j, s.answer(string(j.Key), string(j.Value), time.Since(s.began)), time.Now().Add(s.latency)})
				continue
			}
			s.queue.each(func(p *partition) { // as keepLoading does
				if p.wanted >= 0 {
					p.offer(s.log[p.wanted], 0)
					p.wanted, wait = -1, 0
				}
			})
		}
		if len(flights) > 0 {
			wait = min(wait, time.Until(flights[0].ends))
		}
		time.Sleep(max(wait, time.Microsecond))
		flights = slices.DeleteFunc(flights, func(f flight) bool {
			if time.Now().Before(f.ends) {
				return false
			}
			a := &answer{status: f.status, sent: f.status != 0}
			if f.status == 429 {
				a.header = web.Header{{Name: "retry-after", Value: "300"}}
			}
			client := string(f.Value)
			t := try{verdict: classify(a, false, false), status: f.status, retryAfter: a.retryAfter(), client: client}
			again := s.queue.judge(f.job, t)
			switch {
			case t.verdict == accepted:
				s.done[client]++
				s.lastDone[client] = time.Since(s.began)
			case !again:
				s.given[client]++
			}
			s.queue.end(f.job, ending{finished: !again})
			return true
		})
	}
	s.haltedAtTheEnd = s.queue.breaker.halted()
}

func (s *shop) want(holds bool) {
	s.t.Helper()
	if !holds {
		s.t.Errorf("after %d requests: done %v, the last at %v; given up %v; halted: %t", s.requests, s.done, s.lastDone, s.given, s.haltedAtTheEnd)
	}
}

func outage(status int, from, to time.Duration) func(_, _ string, at time.Duration) int {
	return func(_, _ string, at time.Duration) int {
		if at >= from && at < to {
			return status
		}
		return 201
	}
}

func TestOutageCostsAtMostConcurrency(t *testing.T) {
	for _, concurrency := range []int{2, 4, 8, 32} {
		for _, status := range []int{404, 403, 401, 400, 405, 500, 502, 504, 503, 0} {
			for _, sender := range []string{"", "ada"} {
				for _, latency := range []time.Duration{time.Millisecond, 200 * time.Millisecond} {
					simulate(t, fmt.Sprint(concurrency, " ", status, " ", sender, " ", latency), concurrency, func(s *shop) {
						s.answer, s.latency = outage(status, time.Second, 6*time.Second), latency
						s.write(200, sender, "a")
						s.run(time.Minute)
						s.want(s.given["a"] <= concurrency && s.done["a"]+s.given["a"] == 200 && !s.haltedAtTheEnd)
					})
				}
			}
		}
	}
}

func TestWrongURLHaltsForGood(t *testing.T) {
	simulate(t, "404", 8, func(s *shop) {
		s.answer = outage(404, 0, time.Hour)
		s.write(3000, "", "a")
		s.run(10 * time.Minute)
		s.want(s.given["a"] <= 8 && s.haltedAtTheEnd && s.requests < 400)
		s.queue.steer(Control{Despite: 404})
		s.run(time.Minute)
		s.want(s.given["a"] == 3000)
	})
}

func TestDrainWithNothingToSendIsNotHalted(t *testing.T) {
	simulate(t, "500", 8, func(s *shop) {
		s.answer = outage(500, 0, time.Hour)
		s.write(3, "", "a")
		s.run(time.Minute)
		_, _, halt := s.queue.levels()
		s.want(s.given["a"] == 3 && s.haltedAtTheEnd && halt == "")
		s.write(1, "", "a")
		_, _, halt = s.queue.levels()
		s.want(halt != "")
	})
}

func TestRollingDeployCostsFewWrites(t *testing.T) {
	for seed := range uint64(40) {
		simulate(t, fmt.Sprint(seed), 8, func(s *shop) {
			random := rand.New(rand.NewPCG(seed, 4))
			s.answer = func(_, _ string, at time.Duration) int {
				if at > time.Second && at < 11*time.Second && random.IntN(4) > 0 {
					return 404 // three pods of four
				}
				return 201
			}
			s.write(1000, "", "a")
			s.run(time.Minute)
			s.want(s.given["a"] <= 8 && s.done["a"]+s.given["a"] == 1000)
		})
	}
}

func TestSoldOutIsAnAnswer(t *testing.T) {
	simulate(t, "409", 8, func(s *shop) {
		s.answer = outage(409, 0, time.Hour)
		s.write(500, "", "a")
		s.run(6 * time.Second)
		s.want(s.given["a"] == 500)
	})
}

func badAddress(status int) func(_, client string, _ time.Duration) int {
	return func(_, client string, _ time.Duration) int {
		if client == "bad" {
			return status
		}
		return 201
	}
}

func TestBadSenderHarmsNoOthers(t *testing.T) {
	for _, status := range []int{401, 403, 404, 429, 500, 503, 504} {
		for _, sender := range []string{"mal", ""} {
			if sender == "" && status/100 == 5 {
				continue // Nothing tells these from an outage that one sender happens to miss.
			}
			simulate(t, fmt.Sprint(status, " ahead ", sender), 8, func(s *shop) {
				s.answer = badAddress(status)
				s.write(300, sender, "bad")
				s.write(300, "", "good")
				s.run(20 * time.Second)
				s.want(s.done["good"] == 300 && s.lastDone["good"] < 7*time.Second)
			})
			simulate(t, fmt.Sprint(status, " alone at first ", sender), 8, func(s *shop) {
				s.answer = badAddress(status)
				s.write(300, sender, "bad")
				s.run(20 * time.Second)
				s.write(100, "", "good")
				s.run(20 * time.Second)
				s.want(s.done["good"] == 100 && s.lastDone["good"] < 27*time.Second)
			})
		}
	}
}

func TestFloodFromOneAddressHidesNoOtherWrite(t *testing.T) {
	for _, status := range []int{403, 404, 429, 503} {
		simulate(t, fmt.Sprint(status), 8, func(s *shop) {
			s.answer = badAddress(status)
			s.write(4*checkpoint.MaxHeads+1000, "", "bad")
			s.run(time.Minute)
			s.write(10, "", "good")
			s.run(time.Minute)
			s.want(s.done["good"] == 10)
		})
	}
}

func TestManyStuckSendersHideNoOtherWrite(t *testing.T) {
	simulate(t, "503", 8, func(s *shop) {
		s.answer = func(_, client string, _ time.Duration) int {
			return map[bool]int{true: 201, false: 503}[client == "good"]
		}
		for i := range 40 {
			s.write(1, fmt.Sprint("stuck ", i), fmt.Sprint("address ", i))
		}
		s.run(time.Minute)
		s.write(100, "", "good")
		s.run(20 * time.Second)
		s.want(s.done["good"] == 100)
	})
}

func TestLongRefusalOfOneProviderLosesFew(t *testing.T) {
	simulate(t, "403", 8, func(s *shop) {
		s.answer = outage(403, time.Millisecond, 10*time.Minute)
		s.write(1, "", "browser")
		s.run(time.Second)
		s.write(2000, "", "provider")
		s.run(11 * time.Minute)
		s.want(s.given["provider"] <= 8 && s.done["provider"]+s.given["provider"] == 2000)
	})
}

func TestSomeBadWritesAmongGoodOnesAllEnd(t *testing.T) {
	simulate(t, "one in five", 8, func(s *shop) {
		s.answer = badAddress(401)
		for range 100 {
			s.write(1, "", "bad")
			s.write(4, "", "good")
		}
		s.run(8 * time.Second)
		s.want(s.done["good"] == 400 && s.given["bad"] == 100)
	})
}
