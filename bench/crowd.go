package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	pollPath  = "/.seawall/rooms/sale/poll"
	leavePath = "/.seawall/rooms/sale/leave"

	// A shopper makes a few requests, this far apart.
	shopperRequests, shopperPause = 3, 2 * time.Second
)

// A behaviour is the way in which a simulated visitor uses the line and the shop.
type behaviour uint8

const (
	leaves     behaviour = iota // polls as told, shops, and leaves
	abandons                    // lets its session expire instead
	noShow                      // polls as told, and has gone by the time that the sale begins
	fastPoller                  // a bot: polls each second, and tries its ticket again after leaving
	cookieless                  // a bot: keeps no cookie, and polls each second
)

func drawBehaviour(random *rand.Rand) behaviour {
	switch n := random.IntN(1000); {
	case n < 1:
		return fastPoller
	case n < 200:
		return noShow
	case n < 400:
		return abandons
	}
	return leaves
}

// A visitor is touched by one goroutine at a time. Times are since the crowd began.
type visitor struct {
	number         int64
	behaviour      behaviour
	timer          *time.Timer
	ticket, token  string // cookies
	joined, ranked bool
	rank           int64 // learned while the room is paused
	requests       int

	entered, left time.Duration
	// estimated is when it was given this estimate, and the range around it.
	estimated, estimate, low, high time.Duration
}

// A crowd is visitors who keep cookies, and who act when their timers fire.
type crowd struct {
	visitors []visitor
	began    time.Time
	session  time.Duration
	due      chan *visitor
	selling  atomic.Int64 // when the sale began; 0 until then

	polls, joined, ranked, lapsed, reentered atomic.Int64
	// asked sums the rates at which all were told to poll, in millionths.
	asked atomic.Int64
}

// newCrowd returns n visitors who arrive evenly within a time, and a bot without
// cookies for every thousand of them.
func newCrowd(n int, within, session time.Duration) *crowd {
	random := rand.New(rand.NewPCG(1, 1))
	c := &crowd{visitors: make([]visitor, n+n/1000), began: time.Now(), session: session}
	c.due = make(chan *visitor, len(c.visitors))
	for i := range c.visitors {
		v := &c.visitors[i]
		v.number, v.behaviour = int64(i), drawBehaviour(random)
		if i >= n {
			v.behaviour = cookieless
		}
		v.timer = time.AfterFunc(within*time.Duration(i%n)/time.Duration(n), func() { c.due <- v })
	}
	return c
}

func (c *crowd) now() time.Duration { return time.Since(c.began) }

// run acts for the visitors who are due, until ctx ends or a request fails.
func (c *crowd) run(ctx context.Context, callers []caller, fail context.CancelCauseFunc) {
	var wg sync.WaitGroup
	for _, call := range callers {
		wg.Go(func() {
			for {
				select {
				case v := <-c.due:
					if wait, err := c.act(v, call); err != nil {
						fail(fmt.Errorf("visitor %d: %w", v.number, err))
					} else if wait > 0 {
						v.timer.Reset(wait)
					}
				case <-ctx.Done():
					return
				}
			}
		})
	}
	wg.Wait()
	for i := range c.visitors {
		c.visitors[i].timer.Stop()
	}
}

// send keeps the cookies of the answer, which must have this status.
func (v *visitor) send(call caller, method, path, cookie string, want int) ([]byte, error) {
	status, cookies, body, err := call(method, path, cookie, v.number)
	if err == nil && status != want {
		err = fmt.Errorf("%s: want status %d, got %d with %s", path, want, status, body)
	}
	for _, line := range cookies {
		switch pair, _, _ := strings.Cut(line, ";"); {
		case v.behaviour == cookieless, strings.HasSuffix(pair, "="):
		case !strings.Contains(pair[:strings.IndexByte(pair, '=')], "."): // only a ticket's name has a dot
			v.token = strings.Clone(pair)
		default:
			v.ticket = strings.Clone(pair)
		}
	}
	return body, err
}

// act takes a visitor's next step, and returns the time until another, if any.
func (c *crowd) act(v *visitor, call caller) (time.Duration, error) {
	switch {
	case v.behaviour == noShow && c.selling.Load() != 0:
		return 0, nil
	case v.token == "":
		return c.poll(v, call)
	case v.requests < shopperRequests:
		// It is inside until it leaves, or until the token in its hand expires,
		// which is no sooner than this.
		v.requests, v.left = v.requests+1, c.now()+c.session-c.session/10
		_, err := v.send(call, "GET", "/buy", v.token, http.StatusOK)
		return shopperPause, err
	case v.behaviour == abandons:
		return 0, nil
	}
	v.left = c.now()
	if _, err := v.send(call, "POST", leavePath, v.token, http.StatusNoContent); err != nil || v.behaviour != fastPoller {
		return 0, err
	}
	body, err := v.send(call, "POST", pollPath, v.ticket, http.StatusOK)
	if strings.Contains(string(body), "admitted") {
		c.reentered.Add(1)
	}
	return 0, err
}

func (c *crowd) poll(v *visitor, call caller) (time.Duration, error) {
	var a struct {
		State   string
		Ahead   *int64
		Seconds int64    `json:"poll_seconds"`
		ETA     int64    `json:"eta_seconds"`
		Range   [2]int64 `json:"eta_range"`
	}
	body, err := v.send(call, "POST", pollPath, v.ticket, http.StatusOK)
	if err == nil {
		err = json.Unmarshal(body, &a)
	}
	c.polls.Add(1)
	now, selling := c.now(), time.Duration(c.selling.Load())
	switch {
	case err != nil, v.behaviour == cookieless:
		return time.Second, err
	case a.State == "new":
		return c.poll(v, call)
	case a.State == "admitted":
		v.entered = now
		return c.act(v, call)
	case a.State == "lapsed":
		c.lapsed.Add(1)
		return 0, nil
	case !v.joined && a.State == "early":
		v.joined = true
		c.joined.Add(1)
	case !v.ranked && a.Ahead != nil:
		v.ranked, v.rank = true, *a.Ahead
		c.asked.Add(1e6 / a.Seconds)
		c.ranked.Add(1)
	case v.estimated == 0 && selling != 0 && now > selling+estimateAfter:
		v.estimated, v.estimate, v.low, v.high = now, seconds(a.ETA), seconds(a.Range[0]), seconds(a.Range[1])
	}
	if v.behaviour == fastPoller {
		return time.Second, nil
	}
	return seconds(a.Seconds), nil
}

func seconds(n int64) time.Duration { return time.Duration(n) * time.Second }
