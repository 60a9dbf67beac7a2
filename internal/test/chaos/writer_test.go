package chaos

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

const (
	writers = 3
	// ordersPath is followed by the write's ID, so that the operator's list shows it.
	ordersPath = "/orders/"
	// soldOutSuffix ends the ID of a write that the origin declines.
	soldOutSuffix = "-gone"
)

// A receipt is what a writer keeps of a write whose outcome it has yet to learn.
type receipt struct{ write, url string }

// credentialOf returns a header that proves who a writer is. Some have a token, and some a session.
func credentialOf(writer string) header {
	if strings.HasSuffix(writer, "1") {
		return header{"Cookie": "theme=dark; session=" + writer}
	}
	return header{"Authorization": "Bearer " + writer}
}

// customer returns the writer whose credential a request has, or "".
func customer(r *http.Request) string {
	if cookie, err := r.Cookie("session"); err == nil {
		return cookie.Value
	}
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// write asks what became of earlier orders, and then sends one until it is accepted.
func (c *client) write() {
	for range len(c.receipts) {
		if !c.followOldest() {
			break
		}
	}
	c.orders++
	call := Call{ID: fmt.Sprint(c.name, "-order-", c.orders), Action: Write, Who: c.name}
	if c.orders%8 == 0 {
		call.ID += soldOutSuffix
	}
	call.Path = ordersPath + call.ID
	h := credentialOf(c.name)
	h["Idempotency-Key"] = fmt.Sprint(c.orders) // every writer has the same keys
	for {
		if a := c.send(call, h); a.status == http.StatusAccepted {
			c.receipts = append(c.receipts, receipt{call.ID, a.location})
			return
		}
		if !c.pause() {
			return
		}
	}
}

// followOldest asks for the response to a write, and reports whether that write has ended. If it
// has not, the others come first next time, since a Redis that has lost its data may never know.
func (c *client) followOldest() (ended bool) {
	r := c.receipts[0]
	c.receipts = c.receipts[1:]
	call := Call{Action: Follow, Who: c.name, Write: r.write, Path: r.url + "/response"}
	if outcome := c.send(call, credentialOf(c.name)).outcome; outcome != done && outcome != failed && outcome != inDoubt {
		c.receipts = append(c.receipts, r)
		return false
	}
	if other := fmt.Sprint("writer", c.random.IntN(writers)); other != c.name && c.oneIn(2) {
		call.Action, call.Who = Pry, other
		c.send(call, credentialOf(other))
	}
	return true
}

// followUp has each writer ask once more about its writes. The crowd must have stopped.
func (c *crowd) followUp() {
	for _, w := range c.writers {
		for range len(w.receipts) {
			w.followOldest()
		}
	}
}

// backlogPassed reports whether the origin has taken a write that each writer began after a time.
// A writer's orders keep their order, so none from before is left in Kafka.
func (s *stage) backlogPassed(since time.Duration) bool {
	logs, began, passed := s.logs(), map[string]bool{}, map[string]bool{}
	fates := logs.fates()
	for _, call := range logs.Calls {
		if call.Action != Write || began[call.ID] {
			continue
		}
		if began[call.ID] = true; call.Sent >= since && len(fates[call.ID].orders) > 0 {
			passed[call.Who] = true
		}
	}
	return len(passed) == writers
}
