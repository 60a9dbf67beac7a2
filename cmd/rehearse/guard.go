package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// guardTries is the number of tries in a round. Each has its own connection, so that a load
// balancer may give it to another replica.
const guardTries = 6

// A guardProbe finds out whether a sale's request needs a token at all. Visitors cannot tell,
// since they always have one.
type guardProbe struct {
	sender *sender
	target *target

	refusals int
	// entered is the answer of a try that got past the room, and foreign one that was not
	// Seawall's, such as a redirect to a login. The shop may have acted on either, so either ends the tries.
	entered, foreign *exchange
	// last is the latest answer that says nothing about the room, such as a limit's refusal.
	last *exchange
}

// round sends the sale's request without a token, and with one that no room has issued.
func (g *guardProbe) round(ctx context.Context, transport interface{ CloseIdleConnections() }) {
	for n := 0; n < guardTries && g.entered == nil && g.foreign == nil; n++ {
		transport.CloseIdleConnections()
		req := g.target.request()
		// These make the request a program's, whatever its other headers are. A browser's would be taken to the line.
		req.Header.Set("Sec-Fetch-Mode", "no-cors")
		req.Header.Set("Sec-Fetch-Dest", "empty")
		if n%2 == 1 {
			req.Header.Set("Seawall-Token", "not-a-token")
		}
		x := g.sender.sendExpecting(ctx, time.Now(), req, g.target.expected)
		if x == nil {
			return
		}
		g.note(x)
		if x.status == 0 {
			return // Further tries might each take the whole timeout.
		}
	}
}

func (g *guardProbe) note(x *exchange) {
	switch reason := x.header.Get("Seawall-Reason"); {
	case strings.HasPrefix(reason, "token_"):
		g.refusals++
	case x.succeeded():
		g.entered = x
	case reason == "" && x.status != 0 && x.status < http.StatusInternalServerError:
		g.foreign = x
	default:
		g.last = x
	}
}

func (g *guardProbe) check() check {
	switch {
	case g.entered != nil:
		return check{"guard", fail, fmt.Sprintf("A request that had not queued got in (%v). The path is not behind a room, "+
			"the room is off or observing, or this address or one of these headers is let through.", g.entered.outcome)}
	case g.foreign != nil:
		return check{"guard", unknown, fmt.Sprintf("A request that had not queued was answered by something other than a room (%v).", g.foreign.outcome)}
	case g.refusals > 0:
		return check{"guard", pass, fmt.Sprintf("A room refused %d requests that had not queued, and none got in.", g.refusals)}
	case g.last != nil:
		return check{"guard", unknown, fmt.Sprintf("No request that had not queued got a room's answer (%v).", g.last.outcome)}
	}
	return check{"guard", unknown, "No request was tried without a token."}
}
