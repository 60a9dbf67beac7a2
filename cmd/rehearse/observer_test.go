package main

import (
	"encoding/json"
	"math"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"seawall/internal/test/rig"
	"seawall/room/report"
)

// A rehearsal is the outside observer of a sale on two replicas, of which one is killed and started again halfway.
func TestARoomsReportAgreesWithARehearsal(t *testing.T) {
	t.Parallel()
	const visitors = 60
	var (
		purchases atomic.Int64
		halfway   = make(chan struct{})
	)
	origin := rig.StartOrigin(t, func(http.ResponseWriter, *http.Request) {
		if purchases.Add(1) == visitors/4 {
			close(halfway)
		}
	})
	opts := rig.Options{Origin: origin, Files: map[string]string{"keys.json": rig.Extproc(t, "keygen"), "admin.token": "an admin token for tests"}}
	opts.Config = rig.StartRedis(t).Config + `
keys_file: keys.json
admin_token_file: admin.token
rooms: {sale: {capacity: 15, session: 30s, call_window: 8s}}
routes: [{match: {prefix: /checkout}, room: sale}]`
	a, b := rig.Start(t, opts), rig.Start(t, opts)

	// The balancer sends nothing to a replica that is down, so that the observer sees the outcome of each request.
	var (
		secondIsUp sync.RWMutex
		turn       atomic.Int64
	)
	balancer := serve(t, func(w http.ResponseWriter, r *http.Request) {
		target := a
		if turn.Add(1)%2 == 0 && secondIsUp.TryRLock() {
			defer secondIsUp.RUnlock()
			target = b
		}
		httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: target.Address}).ServeHTTP(w, r)
	})
	var restarting sync.WaitGroup
	restarting.Go(func() {
		<-halfway
		secondIsUp.Lock()
		defer secondIsUp.Unlock()
		rig.Extproc(t, "room", "lookup", "sale", "anyone", "--config", b.File) // what it was told before has now reached Redis
		b.Sidecar.Kill()
		b.StartSidecar()
		rig.Eventually(t, "Envoy has its sidecar again", func() bool { return b.Get("/checkout").Status == http.StatusForbidden })
	})
	seen := exits(t, 0, "sale --visitors 60 --rate 60 --stay 1s --no-shows 20% --timeout 1m --url "+balancer+"/checkout")
	restarting.Wait()

	var got report.Report
	rig.Eventually(t, "the last no-show has lapsed", func() bool {
		rig.Must(t, json.Unmarshal([]byte(rig.Extproc(t, "room", "report", "sale", "--json", "--config", b.File)), &got))
		return got.InLine == 0
	})
	buyers := int64(seen.Line.Visitors[bought])
	if got.Joined != visitors || got.Admitted != buyers || got.Completed != buyers || got.GaveUp != visitors-buyers || buyers == visitors {
		t.Errorf("the report has %+v and %d completed, but the rehearsal saw %v", got.Visitors, got.Completed, seen.Line.Visitors)
	}
	// The observer's waits also hold the time on the wire.
	if got.WaitSeconds.Measured != buyers || got.WaitSeconds.P50 > 1.03*math.Max(float64(seen.Line.Wait.P90)/1000, 0.1) {
		t.Errorf("the report has the waits %+v, and the rehearsal %+v", got.WaitSeconds, seen.Line.Wait)
	}
}
