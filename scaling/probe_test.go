package scaling

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A slowPod answers each probe after the latency that it had when the probe came.
type slowPod struct {
	sync.Mutex
	latency      time.Duration
	result       probeResult
	open, atOnce int // the probes under way, and the most that there have been
	counts       []float64
}

func watchSlowPod(t *testing.T, latency time.Duration) *slowPod {
	p := &slowPod{latency: latency}
	probe := func(int) probeResult {
		p.Lock()
		latency, result := p.latency, p.result
		p.open++
		p.atOnce = max(p.atOnce, p.open)
		p.Unlock()
		if latency > probeTimeout {
			latency, result = probeTimeout, probeTimedOut
		}
		ctx, cancel := context.WithTimeout(t.Context(), latency)
		defer cancel()
		<-ctx.Done()
		p.Lock()
		defer p.Unlock()
		p.open--
		return result
	}
	go probeAll(t.Context(), slog.Default(), 1, probe, func(count float64, _ error) {
		p.Lock()
		defer p.Unlock()
		p.counts = slices.Compact(append(p.counts, count))
	})
	return p
}

// becomes changes the pod, waits, and checks how the count has changed since the start.
func (p *slowPod) becomes(t *testing.T, latency time.Duration, result probeResult, wait time.Duration, counts ...float64) {
	t.Helper()
	p.Lock()
	p.latency, p.result = latency, result
	p.Unlock()
	time.Sleep(wait)
	synctest.Wait()
	p.Lock()
	defer p.Unlock()
	if !slices.Equal(p.counts, counts) {
		t.Fatalf("with a latency of %s, the count went %v, want %v", latency, p.counts, counts)
	}
}

func TestSlowPodStaysReady(t *testing.T) {
	for latency := 200 * time.Millisecond; latency < probeTimeout; latency += 500 * time.Millisecond {
		synctest.Test(t, func(t *testing.T) {
			counts := []float64{1}
			if latency > (goneAfter+1)*probeEvery {
				counts = []float64{0, 1}
			}
			p := watchSlowPod(t, latency)
			p.becomes(t, latency, probeReady, 2*time.Minute, counts...)
			p.Lock()
			defer p.Unlock()
			if most := 1 + int(latency/(probeAgainAfter*probeEvery)); p.atOnce > most {
				t.Errorf("with a latency of %s, %d probes were under way at once, want at most %d", latency, p.atOnce, most)
			}
		})
	}
}

func TestPodThatHangsOrRefusesIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := watchSlowPod(t, 0)
		p.becomes(t, 0, probeReady, 10500*time.Millisecond, 1)
		p.becomes(t, time.Hour, probeReady, 5*time.Second, 1)
		p.becomes(t, time.Hour, probeReady, time.Second, 1, 0)
		p.becomes(t, 0, probeReady, 3*time.Second, 1, 0, 1)
		p.becomes(t, 0, probeReady, time.Minute, 1, 0, 1) // the old probes time out
		p.becomes(t, 10*time.Second, probeReady, time.Second, 1, 0, 1)
		p.becomes(t, 0, probeNotReady, 3*time.Second, 1, 0, 1, 0)
		p.becomes(t, 0, probeNotReady, time.Minute, 1, 0, 1, 0) // an answer from before the refusal comes late
	})
}
