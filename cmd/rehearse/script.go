package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"sync"
	"time"
)

const (
	// maxScriptPlaces bounds the places and seats that the script keeps up at once.
	maxScriptPlaces = 20_000
	// keepAliveEvery is how often the script uses each of its seats.
	keepAliveEvery = 2 * time.Second
)

// A script takes every place that it can get, and keeps every seat for as long as it may.
type script struct {
	sender *sender
	target *target
	room   string
	seats  *seatCount
	// solving gives the script one core for proofs of work.
	solving sync.Mutex

	mu         sync.Mutex // guards the fields below
	held, most int
	joined     int
	capped     map[netip.Addr]bool // the addresses that were told that they hold all they may
}

// A scriptResult says what the script got.
type scriptResult struct {
	Addresses int `json:"addresses"`
	Joined    int `json:"joined"`
	// MostHeld is the most places and seats that it had at once.
	MostHeld int `json:"most_held"`
	// Capped is the number of its addresses that places_per_ip kept from a further place.
	Capped int `json:"capped_addresses"`
	// SeatShare is its share of the time for which seats were held.
	SeatShare percent `json:"seat_share_percent"`
}

func (r *scriptResult) String() string {
	return fmt.Sprintf("The script had %v of the seats. From %d addresses it joined %d times, and held at most %d places and seats at once. A cap stopped %d of those addresses.",
		r.SeatShare, r.Addresses, r.Joined, r.MostHeld, r.Capped)
}

// run joins from each address as fast as the room answers, until ctx ends.
func (s *script) run(ctx context.Context, addresses int) *scriptResult {
	var all sync.WaitGroup
	for n := range addresses {
		address := netip.AddrFrom4([4]byte{127, 200, byte(n / 250), byte(n%250 + 1)})
		ctx := from(ctx, address)
		all.Go(func() {
			for ctx.Err() == nil {
				if answer, placed := s.join(ctx, address); placed {
					all.Go(func() { s.keep(ctx, answer) })
				}
			}
		})
	}
	all.Wait()
	return &scriptResult{Addresses: addresses, Joined: s.joined, MostHeld: s.most, Capped: s.cappedAddresses(), SeatShare: s.seats.scriptShare()}
}

// hold changes the number of places and seats that the script has, and returns it.
func (s *script) hold(change int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held += change
	s.most, s.joined = max(s.most, s.held), s.joined+max(change, 0)
	return s.held
}

func (s *script) noteCap(address netip.Addr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.capped == nil {
		s.capped = make(map[netip.Addr]bool)
	}
	s.capped[address] = true
}

func (s *script) cappedAddresses() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.capped)
}

// join asks until a new ticket has a place or a seat. It ignores how long it is told to wait.
func (s *script) join(ctx context.Context, address netip.Addr) (answer pollAnswer, placed bool) {
	for ticket, proof := "", ""; ctx.Err() == nil && answer.State != "lapsed"; {
		if s.hold(0) < maxScriptPlaces {
			answer, proof = s.poll(ctx, ticket, proof), ""
		}
		if answer.Ticket != "" {
			ticket = answer.Ticket
		}
		if answer.Crowded {
			s.noteCap(address)
		}
		switch {
		case answer.State == "admitted", answer.hasPlace():
			s.hold(+1)
			return answer, true
		case answer.Challenge.Work != nil:
			s.solving.Lock()
			proof, _ = answer.Challenge.Work.Solve(ctx) // without a proof, the next poll gets the puzzle again
			s.solving.Unlock()
		case answer.State != "new":
			sleepUntil(ctx, time.Now().Add(100*time.Millisecond))
		}
	}
	return answer, false
}

func (s *script) poll(ctx context.Context, ticket, proof string) pollAnswer {
	x := s.sender.send(ctx, time.Now(), s.target.pollRequest(s.room, ticket, proof, ""))
	if x == nil {
		return pollAnswer{}
	}
	return readPoll(x)
}

// keep waits with one place, and then sits on its seat.
func (s *script) keep(ctx context.Context, answer pollAnswer) {
	defer s.hold(-1)
	for ticket := answer.Ticket; answer.State != "admitted"; answer = s.poll(ctx, ticket, "") {
		if answer.State == "lapsed" || !sleepUntil(ctx, time.Now().Add(pollDelay(answer.PollSeconds))) {
			return
		}
	}
	defer s.seats.hold(true)()
	v := visitor{sender: s.sender, token: answer.Token}
	for {
		// The seat is let go of when its time is up, and not when that is noticed, which would count it for too long.
		req := s.target.roomRequest(s.room, "session")
		req.Method = http.MethodGet
		var session struct {
			SecondsLeft *float64 `json:"seconds_left"`
		}
		if x := v.sendWithToken(ctx, req, expectation{}); x == nil || x.status == http.StatusForbidden {
			return
		} else if json.Unmarshal(x.body, &session) == nil && session.SecondsLeft != nil && *session.SecondsLeft <= keepAliveEvery.Seconds() {
			sleepUntil(ctx, x.due.Add(time.Duration(*session.SecondsLeft*float64(time.Second))))
			return
		}
		sleepUntil(ctx, time.Now().Add(keepAliveEvery))
		v.sendWithToken(ctx, s.target.request(), expectation{})
	}
}

// A seatCount adds up the time for which the script and the visitors have held seats.
type seatCount struct {
	mu               sync.Mutex // guards the fields below
	script, visitors time.Duration
}

// hold begins to count one seat, and returns what ends that.
func (c *seatCount) hold(byScript bool) (release func()) {
	began := time.Now()
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if byScript {
			c.script += time.Since(began)
		} else {
			c.visitors += time.Since(began)
		}
	}
}

func (c *seatCount) scriptShare() percent {
	c.mu.Lock()
	defer c.mu.Unlock()
	return percentOf(int(c.script.Milliseconds()), int((c.script + c.visitors).Milliseconds()))
}
