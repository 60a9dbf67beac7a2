package filter

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"seawall/internal/services"
	"seawall/internal/web"
	"seawall/limiter"
	"seawall/room"
)

// keysRetry is the Retry-After, in seconds, while a login or a challenge cannot be checked.
const keysRetry = 5

// stopOnceEnded is the query of the polls of a waiting page that was loaded without an end mark. If
// a mark turns up, the visitor has bought in another tab, and this one must not join again.
const stopOnceEnded = "?until=ended"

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
	OpensAt     time.Time  `json:"opens_at,omitzero"`
	NoPlace     bool       `json:"no_place,omitzero"`
	Paused      bool       `json:"paused,omitzero"`
	Message     string     `json:"message,omitzero"`
	Reference   string     `json:"reference,omitzero"`

	Challenge   *room.Challenge `json:"challenge,omitzero"`
	Crowded     bool            `json:"crowded,omitzero"`
	Lane        string          `json:"lane,omitzero"`
	CodeRefused bool            `json:"code_refused,omitzero"`
	SoldOut     bool            `json:"sold_out,omitzero"`
}

// answerPoll answers the poll of a waiting page or an app.
func (s *roomStage) answerPoll(now time.Time, rm *services.Room) step {
	s.nameAccount(now, rm)
	if a := s.tokens().verify(now, rm); a.admitted() {
		return decide(s.pollReply(room.Answer{State: room.Admitted, Token: a.token})) // another tab got there first
	}
	tickets, usesCookies := s.pollTickets(rm)
	if len(tickets) == 0 && strings.HasSuffix(s.req.Target, stopOnceEnded) && s.cookies().endMark(rm).exists() {
		return decide(s.refuse(&tokenEnded, problem{Room: rm.Name}))
	}
	visit := room.Visit{
		Tickets: tickets, Preferred: s.req.Header.Get(ticketHeader), Exempt: rm.Line.Mode() == room.Observing,
		Code: s.req.Header.Get(codeHeader), Proof: s.req.Header.Get(proofHeader),
	}
	return s.withLine(func() step {
		result, err := s.poll(now, rm, visit)
		switch {
		case err != nil:
			return step{err: err}
		case result.refusal != nil:
			return decide(s.refusePoll(rm, &result))
		case usesCookies:
			s.updateCookies(rm, result.Answer)
		}
		result.Message = s.message(rm, &result.Answer)
		return decide(s.pollReply(result.Answer))
	})
}

func (s *roomStage) pollReply(q room.Answer) Decision {
	low, high := waitRange(q.Wait)
	body := pollBody{
		State: q.State, Ticket: q.Ticket, Token: q.Token, Ahead: q.Ahead,
		ETA: web.Seconds(q.Wait), ETARange: [2]int64{web.Seconds(low), web.Seconds(high)},
		OpensIn: web.Seconds(q.OpensIn), OpensAt: q.OpensAt, NoPlace: q.NoPlace,
		Paused: q.Paused, Message: q.Message, Reference: reference(q.Visitor),
		Challenge: q.Challenge, Crowded: q.Crowded, Lane: q.Lane, CodeRefused: q.CodeRefused, SoldOut: q.SoldOut,
	}
	if q.State != room.Admitted && q.State != room.Lapsed {
		body.PollSeconds = new(web.Seconds(q.Sleep))
	}
	text, _ := json.Marshal(body) // strings and numbers cannot fail
	return s.answer(http.StatusOK, "application/json", text)
}

// pollTickets returns the tickets of a poll. An app keeps its own in a header. On
// the site's own pages it shares the browser's cookies too, so that the app and the
// visitor's page loads hold one place between them.
func (s *roomStage) pollTickets(rm *services.Room) (tickets []string, usesCookies bool) {
	own := s.req.Header.Get(ticketHeader)
	// An app on another origin sends cookies only for its login, and could not remove ours when it leaves.
	isForeignApp := s.req.Header.Has(tokenHeader) && s.req.IsCrossOrigin()
	usesCookies = own == "" && !isForeignApp || s.req.IsSameOrigin()
	if usesCookies {
		tickets = s.cookies().tickets(rm)
	}
	if own != "" {
		tickets = append(tickets, own)
	}
	return tickets, usesCookies
}

// A pollResult is the line's answer, or its refusal to give one.
type pollResult struct {
	room.Answer
	refusal    *refusal
	retryAfter int64
}

// poll asks the line. It fails with room.ErrMustWait, or if the request cannot be answered at all.
func (s *roomStage) poll(now time.Time, rm *services.Room, visit room.Visit) (q pollResult, err error) {
	visit.Exempt = visit.Exempt || isExempt(s.req, rm.Exempt)
	var loginErr error
	if rm.RequireLogin || rm.PlacesPerIP > 0 {
		var login room.Admission
		login, loginErr = s.verifyLogin(now)
		visit.Account = login.Visitor
	}
	visit.Client, visit.Network = s.req.Client, s.req.Network()
	visit.Overloaded = s.services.Pulse.Delay() > 0
	if visit.Proof != "" {
		visit.IsOwnHost = s.isOwnHost
	}
	if visit.Code != "" || len(rm.Lanes) > 0 {
		visit.MayGuess, visit.Voucher = s.mayGuess(now, rm), s.cookies().voucher(rm)
	}
	visit.Allow = func(visitor string, joining bool) bool {
		charge := []limiter.Charge{{Rule: &rm.ClaimRule, Key: visitor, Cost: 1}}
		if joining {
			charge[0] = limiter.Charge{Rule: &rm.JoinRule, Key: s.addressKey(), Cost: 1}
		}
		allowed := s.services.Limiter.TakeLocal(now, charge)
		q.retryAfter = web.Seconds(charge[0].Reset)
		return allowed
	}
	if s.waitCtx == nil {
		q.Answer, err = rm.Line.TryPoll(visit)
	} else {
		q.Answer, err = rm.Line.Poll(s.waitCtx, visit)
	}
	s.settleCode(now, rm, &visit, &q.Answer, err)
	switch {
	case errors.Is(err, room.ErrNoSeat):
		q.refusal = &tokenMissing
	case errors.Is(err, room.ErrLoginRequired) && errors.Is(loginErr, room.ErrNoKeys):
		// The visitor may well be logged in, and would be sent round in circles.
		q.refusal, q.retryAfter = &keysUnavailable, keysRetry
	case errors.Is(err, room.ErrLoginRequired):
		q.refusal, q.retryAfter = &loginRequired, 0
	case errors.Is(err, room.ErrTooManyJoins):
		q.refusal = &tooManyJoins
	case errors.Is(err, room.ErrLineFull):
		q.refusal, q.retryAfter = &lineFull, 30
	case errors.Is(err, room.ErrCodeInvalid):
		q.refusal, q.retryAfter = &codeInvalid, 0
	case errors.Is(err, room.ErrCodeRequired):
		q.refusal, q.retryAfter = &codeRequired, 0
	case errors.Is(err, room.ErrTooManyCodes):
		q.refusal, q.retryAfter = &tooManyCodes, services.GuessEvery
	case errors.Is(err, room.ErrChallengeUnavailable):
		q.refusal, q.retryAfter = &challengeUnavailable, keysRetry
	case err != nil:
		return q, err
	default:
		s.observed.poller = q.Visitor
		s.services.Metrics.RoomPolls.WithLabelValues(rm.Name, string(q.State)).Inc()
	}
	return q, nil
}

func (s *roomStage) refusePoll(rm *services.Room, q *pollResult) Decision {
	if q.refusal == &loginRequired {
		s.responseHeader.Add("www-authenticate", "Bearer")
	}
	return s.refuse(q.refusal, problem{Room: rm.Name, PollURL: rm.PollPath(), RetryAfter: q.retryAfter})
}

// waitRange returns the range that is shown for an estimate. It extends further above the
// estimate than below, since a wait that ends early upsets nobody.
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

// isOwnHost reports whether a page on a host belongs to the site: the request's own, or one that cors.origins allows.
func (c *call) isOwnHost(hostname string) bool {
	for _, origin := range c.policy.File.CORS.Origins {
		if origin == "*" || origin.Hostname() == hostname {
			return true
		}
	}
	return hostname == web.Hostname(c.req.Host)
}
