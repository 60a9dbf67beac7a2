package main

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"
)

// A visitResult says how a visit ended.
type visitResult string

const (
	bought          visitResult = "bought"
	purchaseFailed  visitResult = "purchase_failed"
	purchaseUnknown visitResult = "purchase_unknown" // the answer was a redirect, and none was expected
	turnedAway      visitResult = "turned_away"      // a poll failed in a way that is not retried
	lapsed          visitResult = "lapsed"
	closed          visitResult = "closed"
	stillWaiting    visitResult = "still_waiting"
	noShow          visitResult = "no_show"
	challenged      visitResult = "challenged" // the room's Turnstile has a real secret, which no program passes
)

// turnstileTestToken is the token that Cloudflare's test secrets accept.
const turnstileTestToken = "XXXX.DUMMY.TOKEN.XXXX"

// A visitor waits in line as docs/room.md says, and then makes one purchase.
type visitor struct {
	sender   *sender
	recorder *recorder
	target   *target
	room     string
	deadline time.Time // no poll is due after it
	habit    habit
	code     string // a presale code, or ""
	seats    *seatCount

	ticket, token string
	estimates     []estimate
}

func (v *visitor) visit(ctx context.Context, arrived time.Time) {
	v.recorder.arrival(arrived)
	end, admitted := v.queue(ctx, arrived)
	if admitted {
		v.recorder.admission(arrived, time.Now(), v.estimates)
		v.estimates = nil
		release := v.seats.hold(false)
		end = v.buy(ctx)
		release()
	} else {
		v.recorder.uncheckedEstimates(len(v.estimates))
	}
	if ctx.Err() == nil {
		v.recorder.visitResult(end)
	}
}

// queue polls until the visitor has a token, or its visit has ended.
func (v *visitor) queue(ctx context.Context, arrived time.Time) (_ visitResult, admitted bool) {
	for due, proof := arrived, ""; due.Before(v.deadline) && sleepUntil(ctx, due); {
		x := v.sender.send(ctx, due, v.target.pollRequest(v.room, v.ticket, proof, v.code))
		if x == nil {
			break
		}
		answer, proven := readPoll(x), proof != ""
		proof = ""
		v.recorder.call(x)
		if answer.ETA > 0 {
			v.estimates = append(v.estimates, estimate{float32(x.ended.Sub(arrived).Seconds()), answer.ETA, answer.ETARange[0], answer.ETARange[1]})
		} else if answer.State == "waiting" && !answer.Paused {
			v.recorder.missingEstimate()
		}

		first := v.ticket == ""
		v.ticket = cmp.Or(answer.Ticket, v.ticket)
		switch {
		case x.retryable():
			seconds, _ := strconv.Atoi(x.header.Get("Retry-After"))
			due = x.ended.Add(pollDelay(float64(cmp.Or(seconds, 3))))
		case !x.succeeded():
			return turnedAway, false
		case answer.State == "admitted":
			v.token = answer.Token
			return "", true
		case answer.State == "lapsed":
			return lapsed, false
		case answer.State == "closed":
			return closed, false
		case answer.State == "new" && first && v.ticket != "":
			due = x.ended
		case answer.State == "challenge" && answer.Challenge.Work == nil && !proven:
			proof, due = turnstileTestToken, x.ended
		case answer.State == "challenge" && answer.Challenge.Work == nil:
			return challenged, false
		case answer.State == "challenge":
			proof, _ = answer.Challenge.Work.Solve(ctx) // without a proof, the next poll gets the puzzle again
			due = time.Now()
		case v.habit.noShow && answer.hasPlace():
			return noShow, false
		default:
			due = x.ended.Add(pollDelay(answer.PollSeconds))
		}
	}
	return stillWaiting, false
}

// pollDelay returns the wait before the next poll. It is at least a second, whatever the
// target asks for.
func pollDelay(seconds float64) time.Duration {
	return time.Duration(min(max(seconds, 1), maxDuration.Seconds()) * float64(time.Second))
}

// retryable reports whether a poll met a network error, a 429 or a 5xx.
func (x *exchange) retryable() bool {
	return x.status == 0 || x.status == http.StatusTooManyRequests || x.status >= http.StatusInternalServerError
}

// buy makes the purchase after the visitor's stay. All but an idler then free the seat for the next in line.
func (v *visitor) buy(ctx context.Context) visitResult {
	if !sleepUntil(ctx, time.Now().Add(v.habit.stay)) {
		return purchaseFailed
	}
	x := v.sendWithToken(ctx, v.target.request(), v.target.expected)
	v.recorder.request(x)
	if !v.habit.idler {
		v.recorder.call(v.sendWithToken(ctx, v.target.roomRequest(v.room, "leave"), expectation{}))
	}
	switch {
	case x != nil && x.succeeded():
		return bought
	case x != nil && x.kind == redirected:
		return purchaseUnknown
	}
	return purchaseFailed
}

func (v *visitor) sendWithToken(ctx context.Context, req *http.Request, expected expectation) *exchange {
	req.Header.Set("Seawall-Token", v.token)
	x := v.sender.sendExpecting(ctx, time.Now(), req, expected)
	if x != nil {
		v.token = cmp.Or(x.header.Get("Seawall-Token"), v.token)
	}
	return x
}
