package filter

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"seawall/internal/services"
	"seawall/internal/web"
)

// timeLeftHeader tells the origin for how many more seconds an active visitor can keep its session.
const timeLeftHeader = "seawall-remaining"

// secondsLeft returns nil if no end of the session is in sight.
func (a *admission) secondsLeft() *int64 {
	if a.room.Line == nil {
		return nil
	}
	if left, limited := a.room.Line.TimeLeft(&a.Admission); limited {
		return new(int64(left / time.Second))
	}
	return nil
}

// identity returns the headers that tell the origin who has been admitted.
func (a *admission) identity(to web.Header) web.Header {
	to = append(to, web.Field{Name: "seawall-visitor", Value: a.Visitor}, web.Field{Name: "seawall-room", Value: a.room.Name})
	if left := a.secondsLeft(); left != nil {
		to.Add(timeLeftHeader, strconv.FormatInt(*left, 10))
	}
	return to
}

// answerSession tells an app how long its session can go on. Unlike any other request it
// does not renew the session, so that a countdown on the screen keeps no idle seat.
func (c *call) answerSession(now time.Time, rm *services.Room) Decision {
	a := tokenReader{call: c, looking: true}.verify(now, rm)
	if a.refusal != nil {
		return c.refuse(a.refusal, problem{Room: rm.Name, PollURL: rm.PollPath()})
	}
	body, _ := json.Marshal(struct { // a number cannot fail
		SecondsLeft *int64 `json:"seconds_left"`
	}{a.secondsLeft()})
	return c.answer(http.StatusOK, "application/json", body)
}
