package drain

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"seawall/internal/loop"
)

// A pace spaces all requests, first tries and retries alike.
type pace struct {
	limiter *rate.Limiter

	mu     sync.Mutex // guards resume
	resume time.Time
}

func newPace(perSecond float64) *pace {
	// A burst of 10 ms makes up for timers that fire late.
	return &pace{limiter: rate.NewLimiter(rate.Limit(perSecond), max(int(perSecond/100), 1))}
}

// pause holds back every request for a time.
func (p *pace) pause(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := time.Now().Add(d); until.After(p.resume) {
		p.resume = until
	}
}

func (p *pace) paused() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Until(p.resume)
}

// wait returns when a request may be sent.
func (p *pace) wait(ctx context.Context) error {
	for {
		if err := p.limiter.Wait(ctx); err != nil {
			return err
		}
		rest := p.paused()
		if rest <= 0 {
			return nil
		}
		loop.Sleep(ctx, rest)
	}
}
