package services

import (
	"net/http"
	"sync"
	"time"
)

const (
	originWindowSeconds = 30
	// The origin counts as failing with this many errors, if they are one in originFailingOneIn responses or more.
	originFailingErrors = 3
	originFailingOneIn  = 5
)

// An OriginWatch counts the origin's recent responses. It knows only of those that a stage has
// asked to see, since watching the others would cost each a second call from Envoy. The zero value is ready.
type OriginWatch struct {
	mu      sync.Mutex // guards seconds
	seconds [originWindowSeconds]originSecond
}

type originSecond struct{ unix, responses, errors int64 }

// OriginHealth is what one replica has lately seen of the origin.
type OriginHealth struct {
	Seconds   int   `json:"seconds"`
	Responses int64 `json:"responses"`
	// Errors are the responses with a 5xx status.
	Errors  int64 `json:"errors"`
	Failing bool  `json:"failing"`
}

// Saw counts a response.
func (w *OriginWatch) Saw(now time.Time, status int) {
	unix := now.Unix()
	w.mu.Lock()
	defer w.mu.Unlock()
	second := &w.seconds[unix%originWindowSeconds]
	if second.unix != unix {
		*second = originSecond{unix: unix}
	}
	second.responses++
	if status >= http.StatusInternalServerError {
		second.errors++
	}
}

// Health sums up the last half minute.
func (w *OriginWatch) Health(now time.Time) OriginHealth {
	h := OriginHealth{Seconds: originWindowSeconds}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, second := range w.seconds {
		if now.Unix()-second.unix < originWindowSeconds {
			h.Responses, h.Errors = h.Responses+second.responses, h.Errors+second.errors
		}
	}
	h.Failing = h.Errors >= originFailingErrors && h.Errors*originFailingOneIn >= h.Responses
	return h
}
