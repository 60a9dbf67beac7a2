package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// readyPath is how the stack asks whether it is up.
const readyPath = "/.ready"

// A shop is the local stack's origin. It answers any path, after a while.
type shop struct{ fetches atomic.Int64 }

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	n := s.fetches.Add(1)
	if r.URL.Path == readyPath {
		return
	}
	delay := 20 * time.Millisecond
	if strings.HasPrefix(r.URL.Path, "/catalog") {
		delay = 300 * time.Millisecond // long enough for a stampede to gather behind it
	}
	if sleepUntil(r.Context(), time.Now().Add(delay)) {
		fmt.Fprintln(w, "answer number", n)
	}
}
