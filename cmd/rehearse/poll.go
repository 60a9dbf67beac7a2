package main

import (
	"encoding/json"
	"net/http"

	"seawall/room/work"
)

// A pollAnswer is the body of a line's answer, as docs/apps.md describes it.
type pollAnswer struct {
	State       string     `json:"state"`
	Ticket      string     `json:"ticket"`
	Token       string     `json:"token"`
	PollSeconds float64    `json:"poll_seconds"`
	ETA         float32    `json:"eta_seconds"`
	ETARange    [2]float32 `json:"eta_range"`
	NoPlace     bool       `json:"no_place"`
	Crowded     bool       `json:"crowded"`
	Paused      bool       `json:"paused"`
	Challenge   struct {
		Work *work.Puzzle `json:"work"`
	} `json:"challenge"`
}

func (a *pollAnswer) hasPlace() bool {
	return (a.State == "waiting" || a.State == "early") && !a.NoPlace
}

// readPoll returns the zero answer for a poll that failed. It marks one that some other server has answered as failed.
func readPoll(x *exchange) (answer pollAnswer) {
	if x.kind == redirected || x.succeeded() && (json.Unmarshal(x.body, &answer) != nil || answer.State == "") {
		x.outcome = outcome{failed, "not_a_line"}
	}
	return answer
}

// pollRequest returns a poll that carries those of its arguments that are not empty.
func (t *target) pollRequest(room, ticket, proof, code string) *http.Request {
	req := t.roomRequest(room, "poll")
	for name, value := range map[string]string{"Seawall-Ticket": ticket, "Seawall-Proof": proof, "Seawall-Code": code} {
		if value != "" {
			req.Header.Set(name, value)
		}
	}
	return req
}
