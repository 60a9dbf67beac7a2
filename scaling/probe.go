package scaling

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"seawall/internal/loop"
)

const (
	probeEvery = time.Second
	// A slow pod is not sent a probe each second, which could be all the work that it can do.
	// Yet one that takes long must still answer often enough, so the next probe goes out after
	// probeAgainAfter ticks, even if the last is still under way.
	probeAgainAfter = 3
	// goneAfter is the number of ticks without any answer after which a pod is not ready. They
	// are counted, and not timed, so that a pause of this process is not blamed on the pods.
	goneAfter    = 5
	probeTimeout = 30 * time.Second
)

// URLs returns a Source that probes one URL for each pod, every second. A pod is ready from an
// answer with a status below 400 until it gives another status, refuses the connection, or has
// answered no probe for five seconds. So a pod that is merely slow stays ready.
func URLs(urls []string) Source { return probes(urls) }

type probes []string

// The subject does not depend on the list, which changes as pods come and go.
func (probes) subject() string { return "urls" }

func (urls probes) watch(ctx context.Context, log *slog.Logger, report func(float64, error)) {
	transport := &http.Transport{DialContext: (&net.Dialer{Timeout: probeEvery}).DialContext}
	defer transport.CloseIdleConnections()
	client := &http.Client{
		Transport: transport, Timeout: probeTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	probeAll(ctx, log, len(urls), func(pod int) probeResult { return probe(ctx, client, urls[pod]) }, report)
}

// A probeResult is what one probe shows of a pod.
type probeResult int

const (
	probeReady probeResult = iota
	probeNotReady
	probeTimedOut
)

func probe(ctx context.Context, client *http.Client, url string) probeResult {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return probeNotReady
	}
	resp, err := client.Do(req)
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return probeTimedOut
	} else if err != nil {
		return probeNotReady
	}
	defer resp.Body.Close()
	// The body is read only so that the connection can be used again, which is worth no long wait.
	defer time.AfterFunc(probeEvery/2, cancel).Stop()
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10)
	if resp.StatusCode >= http.StatusBadRequest {
		return probeNotReady
	}
	return probeReady
}

// A probedPod is what the probes have shown of one pod. Its times are numbers of ticks.
type probedPod struct {
	ready    bool
	settled  bool // a probe has ended, or the pod has had its time to answer
	pending  bool // the newest probe is under way
	sent     int  // when the newest probe was sent
	newest   int  // when the newest probe that has an answer was sent
	answered int  // when the last answer came
}

// take notes the result of a probe.
func (p *probedPod) take(result probeResult, sent, now int) {
	p.settled, p.pending = true, p.pending && sent != p.sent
	if result != probeTimedOut && sent >= p.newest {
		p.ready, p.newest, p.answered = result == probeReady, sent, now
	}
}

// tick moves on to the next second, and reports whether to send a probe.
func (p *probedPod) tick(now int) (send bool) {
	if now-p.answered > goneAfter {
		p.ready, p.settled = false, true
	}
	if send = !p.pending || now-p.sent >= probeAgainAfter; send {
		p.pending, p.sent = true, now
	}
	return send
}

// probeAll probes each of n pods until ctx ends. It reports the count at every tick, and whenever
// it changes. It does not report that there is no pod before each has had its time to answer.
func probeAll(ctx context.Context, log *slog.Logger, n int, probe func(pod int) probeResult, report func(float64, error)) {
	type answer struct {
		pod, sent int
		result    probeResult
	}
	var probing sync.WaitGroup
	defer probing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // After a panic, nothing reads the answers.
	ticker := time.NewTicker(probeEvery)
	defer ticker.Stop()
	pods, answers := make([]probedPod, n), make(chan answer)
	now, reported := 0, -1
	for ticked := true; ; {
		ready, settled := 0, true
		for i := range pods {
			if sent := now; ticked && pods[i].tick(now) {
				probing.Go(loop.Guard(log, func() {
					select {
					case answers <- answer{i, sent, probe(i)}:
					case <-ctx.Done():
					}
				}))
			}
			if settled = settled && pods[i].settled; pods[i].ready {
				ready++
			}
		}
		if (settled || now > 0 && ready > 0) && (ticked || ready != reported) {
			report(float64(ready), nil)
			reported = ready
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			now, ticked = now+1, true
		case a := <-answers:
			pods[a.pod].take(a.result, a.sent, now)
			ticked = false
		}
	}
}
