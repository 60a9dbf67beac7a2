package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

// The script runs until the room has stopped each of its addresses. No session ends meanwhile, so
// what it holds then is exactly the cap, however slow the machine is.
func TestACapHoldsTheScriptToItsPlaces(t *testing.T) {
	t.Parallel()
	o := &options{timeout: time.Minute, inFlight: 100, defences: defences{placesPerIP: 4}}
	file, err := o.defences.configuration(0, t.TempDir())
	rig.Must(t, err)
	edge := rig.Start(t, rig.Options{Config: file})
	o.url = "http://" + edge.Address + "/checkout"
	target, err := newTarget(o)
	rig.Must(t, err)
	transport := &sources{Transport: newTransport(o, target)}
	defer transport.CloseIdleConnections()

	s := &script{sender: newSender(o, transport), target: target, room: "sale", seats: new(seatCount)}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan *scriptResult, 1)
	go func() { ended <- s.run(ctx, 3) }()
	rig.Eventually(t, "the cap has stopped every address", func() bool { return s.cappedAddresses() == 3 })
	stop()
	if r := <-ended; r.Joined != 12 || r.MostHeld != 12 || r.Capped != 3 {
		t.Error(r)
	}
}

// The sale ends with its last visitor, so how far the script has come by then is left open.
func TestVisitorsPassEveryDefence(t *testing.T) {
	t.Parallel()
	const line = "script --visitors 10 --stay 0s --script-addresses 3 --places-per-ip 4 --work 100ms --max-session 5m --code-share 50%"
	r := exits(t, 0, line, localStack(t)...)
	r.expect(t, "10 purchases", r.Line.Visitors[bought] == 10)
	r.expect(t, "a script within its cap", r.Script.Addresses == 3 && r.Script.MostHeld <= 12)
}

// The script gets one seat, which ends after 2 s, and the visitor holds its own for the whole sale.
func TestTheScriptsShareEndsWithItsSession(t *testing.T) {
	seated := false
	r := simulate(t, "script --visitors 1 --stay 10s --script-addresses 1", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/session"):
			io.WriteString(w, `{"seconds_left": 2}`)
		case r.Context().Value(sourceKey{}) == visitorAddress(0):
			io.WriteString(w, `{"state": "admitted", "token": "t"}`)
		case seated:
			io.WriteString(w, `{"state": "waiting", "no_place": true, "crowded": true}`)
		default:
			seated = true
			io.WriteString(w, `{"state": "admitted", "token": "t"}`)
		}
	})
	want := percent(100 * 2 / (2 + r.Seconds))
	if s := r.Script; fmt.Sprint(s.SeatShare) != fmt.Sprint(want) || s.MostHeld != 1 || s.Capped != 1 {
		t.Errorf("want a share of %v, and got: %v", want, s)
	}
}
