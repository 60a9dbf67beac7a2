package e2e

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

// A hangUp is a request that cannot end by itself. Its client reads nothing of the response's body.
type hangUp struct {
	method, target string
	uploads        bool // It sends half of its body.
}

var hangUps = []hangUp{
	{"GET", "/pod", false},        // while it waits for a pod
	{"POST", "/pod", true},        // the same, with a body
	{"POST", "/orders", true},     // amid a buffered write
	{"POST", "/followed", true},   // amid an upload to the origin
	{"GET", "/followed", false},   // amid a download that counts as in flight
	{"GET", "/cached/%d", false},  // amid a fill, or while it waits for one
	{"GET", "/silent/%d", false},  // the same, before the response's head
	{"GET", "/cached/big", false}, // amid a large hit, which HTTP/2 paces
}

func testHangUps(t *testing.T, top topic, withRedis bool) {
	config := top.Config + fmt.Sprintf(`
limits: {all: {key: global, rate: 10000/s}}
workloads: {cold: {%s, hold: 1m}, warm: {activation: 100}}
routes:
  - {match: {prefix: /pod}, limits: all, workload: cold}
  - {match: {prefix: /orders}, limits: all, buffer: {topic: %s}}
  - {match: {prefix: /followed}, limits: all, workload: warm}
  - {cache: {ttl: 1h}, workload: warm}
`, startPods(t, 0).ready, top.name)
	if withRedis {
		config += patientRedis(rig.StartRedis(t), "timeout: 1s").Config
	}
	s := rig.Start(t, rig.Options{FrontEnd: rig.Module, Workers: 4, Config: config, Handler: func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/cached/big" {
			serveMegabytePage(w, r)
			return
		}
		io.Copy(io.Discard, r.Body)
		if !strings.HasPrefix(r.URL.Path, "/silent") {
			io.WriteString(w, "the beginning")
			w.(http.Flusher).Flush()
		}
		<-r.Context().Done()
	}})
	awaitMegabyteHit(t, s, "/cached/big")
	s.Do("POST", "/orders", "whole").Want(202) // so that the clients of Kafka and Redis have their goroutines
	atRest := s.Metric("go_goroutines")

	seeds := uint64(2)
	if rig.UsesModule(t) {
		seeds = 10
	}
	for seed := range seeds {
		random := rand.New(rand.NewPCG(seed, 0))
		var clients sync.WaitGroup
		for i := range 20 * len(hangUps) {
			h, patience := hangUps[i%len(hangUps)], time.Duration(random.Int64N(int64(time.Millisecond)<<random.IntN(11)))
			if i < 2*len(hangUps) {
				patience = 1200 * time.Millisecond // which is long enough to count as in flight
			}
			h.target = strings.Replace(h.target, "%d", fmt.Sprint(seed, "-", random.IntN(3)), 1)
			if i/len(hangUps)%2 == 0 {
				clients.Go(func() { h.overHTTP1(s, patience) })
			} else {
				clients.Go(func() { h.overHTTP2(t, s, patience) })
			}
		}
		clients.Wait()
	}

	if _, page := s.AdminGet("/metrics"); !strings.Contains(page, `outcome="abandoned"`) {
		t.Error("no request was abandoned while it waited")
	}
	for _, series := range []string{
		moduleStreams, "seawall_held_bytes", waiters, "seawall_cache_fills",
		`seawall_workload_held_here{workload="cold"}`, `seawall_workload_in_flight{workload="warm"}`,
	} {
		if _, page := s.AdminGet("/metrics"); !strings.Contains(page, "\n"+series+" ") {
			t.Errorf("there is no %s", series)
		}
		s.AwaitMetric(series, 0)
	}
	// Each kind of hang-up came at least 40 times, so a leak is far above what pools of connections add.
	rig.Eventually(t, "the goroutines are back at rest", func() bool { return s.Metric("go_goroutines") <= atRest+10 })
	s.Get("/cached/big").WantBody(megabytePage)
}

func (h hangUp) overHTTP1(s *rig.Stack, patience time.Duration) {
	var call *rig.Call
	if h.uploads {
		call = s.Begin(h.method, h.target, "half", "Content-Length: 8")
	} else {
		call = s.Begin(h.method, h.target, "")
	}
	time.Sleep(patience)
	call.HangUp()
}

// overHTTP2 resets the stream, and leaves its connection open until the test ends.
func (h hangUp) overHTTP2(t *testing.T, s *rig.Stack, patience time.Duration) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var body io.Reader
	if h.uploads {
		rest, unsent := io.Pipe()
		context.AfterFunc(ctx, func() { unsent.CloseWithError(ctx.Err()) })
		body = io.MultiReader(strings.NewReader("half"), rest)
	}
	req, _ := http.NewRequestWithContext(ctx, h.method, "http://"+s.Address+h.target, body)
	req.Host = "shop.example"
	client := rig.HTTP2Client(t)
	client.Transport.(*http.Transport).HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10}
	if resp, err := client.Do(req); err == nil {
		<-ctx.Done()
		resp.Body.Close()
	}
}
