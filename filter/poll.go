package filter

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"seawall/limiter"
	"seawall/room"
)

// A pollBody is the answer to a poll.
type pollBody struct {
	State       room.State `json:"state"`
	Ticket      string     `json:"ticket,omitzero"`
	Token       string     `json:"token,omitzero"`
	PollSeconds *int64     `json:"poll_seconds,omitzero"`
	Ahead       *int64     `json:"ahead,omitzero"`
	ETA         int64      `json:"eta_seconds,omitzero"`
	ETARange    [2]int64   `json:"eta_range,omitzero"`
	OpensIn     int64      `json:"opens_in_seconds,omitzero"`
	Paused      bool       `json:"paused,omitzero"`
	Message     string     `json:"message,omitzero"`
	Reference   string     `json:"reference,omitzero"`
}

func (x *Exchange) answerPoll(ctx context.Context, now time.Time, g *gate) (Decision, error) {
	var q queued
	if a := x.verify(now, g); a.by != "" {
		q.Answer = room.Answer{State: room.Admitted, Token: a.token} // another tab got there first
	} else {
		var err error
		tickets, inHeader := x.tickets(g)
		if q, err = x.poll(ctx, now, g, tickets, g.line.Mode() == room.Observing); err != nil {
			return Decision{}, err
		}
		if q.refusal != nil {
			return x.refuseQueued(g, &q), nil
		}
		if !inHeader {
			x.updateCookies(g, q.Answer)
		}
	}

	low, high := waitRange(q.Wait)
	body := pollBody{
		State: q.State, Ticket: q.Ticket, Token: q.Token, Ahead: q.Ahead, ETA: seconds(q.Wait), ETARange: [2]int64{seconds(low), seconds(high)},
		OpensIn: seconds(q.OpensIn), Paused: q.Paused, Message: q.Message, Reference: reference(q.Visitor),
	}
	if q.State != room.Admitted && q.State != room.Lapsed {
		body.PollSeconds = new(seconds(q.Sleep))
	}
	text, _ := json.Marshal(body) // strings and numbers cannot fail
	return x.answer(http.StatusOK, "application/json", text), nil
}

// updateCookies gives a browser what the answer holds. The ticket and the token
// have separate cookies, so that a slow poll cannot overwrite an admission.
func (x *Exchange) updateCookies(g *gate, a room.Answer) {
	switch a.State {
	case room.Admitted:
		x.dropTickets(g)
		x.giveToken(&admission{gate: g, token: a.Token, inCookie: true})
	case room.Lapsed:
		x.dropTickets(g)
	case room.New:
		x.dropTickets(g)
		x.keepTicket(g, a)
	default:
		x.keepTicket(g, a)
	}
}

// queued is the line's answer, or its refusal to give one.
type queued struct {
	room.Answer
	refusal    *refusal
	retryAfter int64
}

// poll asks the line. It fails only if the request cannot be answered at all.
// waved says that the visitor need not queue.
func (x *Exchange) poll(ctx context.Context, now time.Time, g *gate, tickets []string, waved bool) (q queued, err error) {
	visit := room.Visit{Tickets: tickets, Exempt: waved || contains(g.Exempt, x.req.Client)}
	if g.RequireLogin {
		visit.Account = x.account(now)
	}
	visit.Allow = func(visitor string, joining bool) bool {
		charge := []limiter.Charge{{Rule: &g.claims, Key: visitor, Cost: 1}}
		if joining {
			charge[0] = limiter.Charge{Rule: &g.joins, Key: x.addressKey(), Cost: 1}
		}
		allowed := x.filter.buckets.Take(now, charge)
		q.retryAfter = seconds(charge[0].Reset)
		return allowed
	}
	switch q.Answer, err = g.line.Poll(ctx, visit); {
	case errors.Is(err, room.ErrLoginRequired):
		q.refusal, q.retryAfter = &loginRequired, 0
	case errors.Is(err, room.ErrTooManyJoins):
		q.refusal = &tooManyJoins
	case errors.Is(err, room.ErrLineFull):
		q.refusal, q.retryAfter = &lineFull, 30
	case err != nil:
		return q, err
	default:
		x.filter.metrics.RoomPolls.WithLabelValues(g.name, string(q.State)).Inc()
	}
	return q, nil
}

func (x *Exchange) refuseQueued(g *gate, q *queued) Decision {
	if q.refusal == &loginRequired {
		x.extra.Add("www-authenticate", "Bearer")
	}
	return x.refuse(q.refusal, problem{Room: g.name, PollURL: g.pollURL(), RetryAfter: q.retryAfter})
}

// waitRange returns the range that is shown for an estimate. It leans long,
// since a wait that ends early upsets nobody.
func waitRange(estimate time.Duration) (low, high time.Duration) {
	return estimate * 7 / 10, estimate * 3 / 2
}

// reference writes a visitor's name in groups that can be read aloud.
func reference(visitor string) string {
	if len(visitor) != 16 {
		return visitor
	}
	return visitor[:4] + "-" + visitor[4:8] + "-" + visitor[8:12] + "-" + visitor[12:]
}
