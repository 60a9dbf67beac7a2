package chaos

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"seawall/room/work"
)

// A client is one of a crowd. It has its own source of random numbers.
type client struct {
	*crowd
	ctx    context.Context
	name   string
	random *rand.Rand
	ids    int

	account string // the one that a member used last

	orders   int       // how many a writer has begun
	receipts []receipt // of those whose outcome it has not learned

	guests []*guest // a scalper's

	address string
	http    *http.Client
}

type header map[string]string

// An answer is what a client needs of a response. Its exported fields are a poll's.
type answer struct {
	State, Ticket, Token, Reference string
	Ahead                           *int
	Paused, Crowded                 bool
	Challenge                       struct{ Work *work.Puzzle }

	status       int
	reason, page string
	// These are about a buffered write.
	outcome, location string
}

func (c *client) connectFrom(ip net.IP) {
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: ip}}
	c.address, c.http = ip.String(), &http.Client{
		Timeout: patience,
		// On a connection that it has used before, net/http may repeat a request
		// without a word, and the log would be one short.
		Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true},
	}
}

func (c *client) newID() string {
	c.ids++
	return fmt.Sprint(c.name, "-", c.ids)
}

func (c *client) oneIn(n int) bool { return c.random.IntN(n) == 0 }

func (c *client) oneOf(choices ...string) string { return choices[c.random.IntN(len(choices))] }

// pause takes 0.4 s or so, and reports whether the run is still on.
func (c *client) pause() bool { return c.sleep(time.Duration(150+c.random.IntN(500)) * ms) }

func (c *client) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-c.ctx.Done():
		return false
	}
}

// send makes a call through any replica, and logs it.
func (c *client) send(call Call, h header) answer {
	choice := c.random.Int()
	if slot, wanted := c.shop.wantsOrder(); wanted && call.Action == Pay {
		choice = max(slices.IndexFunc(c.fleet.serving(), func(r *replica) bool { return r.Slot == slot }), 0)
	}
	r := c.fleet.pick(choice)
	defer r.requests.Done()
	call.ID, call.Address, call.Replica, call.Sent = cmp.Or(call.ID, c.newID()), c.address, r.Replica, c.now()
	a, err := c.exchange(r.Address, call, h)
	if err != nil {
		a = answer{} // faults break requests, and the log shows it by the missing status
	}
	call.Done, call.Status, call.Reason, call.Page, call.ReceivedExpiry = c.now(), a.status, a.reason, a.page, c.expiry(a.Token)
	call.State, call.Visitor, call.Ahead, call.Paused = a.State, strings.ReplaceAll(a.Reference, "-", ""), a.Ahead, a.Paused
	call.Outcome = a.outcome
	c.log.add(call)
	return a
}

func (c *client) exchange(address string, call Call, h header) (a answer, err error) {
	method, body := http.MethodGet, ""
	switch call.Action {
	case Poll, Leave, Pay, Purge:
		method = http.MethodPost
	case Write:
		method, body = http.MethodPost, call.ID
	}
	req, err := http.NewRequestWithContext(c.ctx, method, "http://"+address+call.Path, strings.NewReader(body))
	if err != nil {
		return a, err
	}
	req.Host = "shop.example"
	req.Header.Set(callHeader, call.ID)
	if call.Action == Pay {
		req.Header.Set(slotHeader, fmt.Sprint(call.Replica.Slot))
	}
	for name, value := range h {
		req.Header.Set(name, value)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return a, err
	}
	defer resp.Body.Close()

	text, err := io.ReadAll(resp.Body)
	a.status, a.reason, a.Token = resp.StatusCode, resp.Header.Get("Seawall-Reason"), resp.Header.Get("Seawall-Token")
	a.outcome, a.location = resp.Header.Get("Seawall-State"), resp.Header.Get("Location")
	switch {
	case call.Write != "" && strings.HasPrefix(string(text), pagePrefix):
		a.page = string(text) // a kept response may have any status
	case err != nil, a.status != http.StatusOK:
	case call.Action == Poll:
		err = json.Unmarshal(text, &a)
	default:
		a.page = string(text)
	}
	return a, err
}

// expiry reads a token's exp claim. It is 0 where there is no token.
func (c *client) expiry(token string) time.Duration {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return 0
	}
	var claims struct{ Exp int64 }
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err = cmp.Or(err, json.Unmarshal(payload, &claims)); err != nil {
		c.fleet.t.Errorf("read the token %q: %v", token, err)
	}
	return time.Unix(claims.Exp, 0).Sub(c.start)
}
