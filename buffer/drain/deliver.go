package drain

import (
	"context"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/buffer/internal/receiptstore"
	"seawall/buffer/internal/record"
	"seawall/buffer/internal/seal"
	"seawall/internal/loop"
)

// A verdict is what an answer means for its write.
type verdict int

const (
	accepted verdict = iota
	// rejected means that the origin refused the write, and would refuse it again.
	rejected
	// serverError means that the origin failed on this write, which uses up an attempt.
	serverError
	// ambiguous means that either the write or the origin may be at fault.
	ambiguous
	// unavailable means that the origin is busy or out of reach, which uses up no attempt.
	unavailable
)

// classify reads an answer. earlier says that an earlier attempt may still be running at the origin.
func classify(a answer, earlier bool) verdict {
	switch a.status {
	case 0:
		if !a.sent {
			return unavailable
		}
		return ambiguous
	case http.StatusBadGateway, http.StatusGatewayTimeout:
		return ambiguous
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return unavailable
	case http.StatusSeeOther: // the usual answer to a form that was accepted
		return accepted
	case http.StatusConflict:
		// A 409 can mean that the idempotency key is still in use, which passes,
		// or a real conflict such as a sold seat, which does not.
		if earlier || a.retryAfter > 0 {
			return serverError
		}
	}
	switch a.status / 100 {
	case 2:
		return accepted
	case 5:
		return serverError
	}
	return rejected
}

// deliver sends a write until it is accepted or dead-lettered. It returns false if it
// gave up first, because its partition is being handed over.
//
// A write keeps its worker while it backs off. So a failing origin gets few
// requests, and few writes use up their attempts on it.
func (d *Drain) deliver(j *job) bool {
	w, err := record.Decode(j.Record)
	if err != nil {
		return d.deadLetter(j, w, 0, err.Error())
	}
	if d.receipts.done(w.Receipt) {
		d.repeats.Add(1)
		return true
	}

	ownFailures, earlier, doneBefore := 0, false, d.done.Load()
	for failures := 0; ; failures++ {
		a := d.origin.send(j.from.ctx, w)
		v := classify(a, earlier)
		if a.status == http.StatusUnauthorized && d.opts.Token != "" {
			v = unavailable // the token is ours, so no write is at fault
		}
		if v != accepted && j.from.ctx.Err() != nil {
			return false
		}
		// If others get through and this one does not, the fault is its own.
		done := d.done.Load()
		if v == serverError || v == ambiguous && done != doneBefore {
			ownFailures++
		}
		earlier, doneBefore = earlier || v == ambiguous, done

		switch {
		case v == accepted:
			d.receipts.record(w.Receipt, receiptstore.Outcome{State: receiptstore.Done, Status: a.status})
			d.done.Add(1)
			return true
		case v == rejected, ownFailures >= d.opts.Attempts:
			return d.deadLetter(j, w, a.status, a.String())
		case v == unavailable:
			d.pace.pause(a.retryAfter)
		}
		d.retries.Add(1)
		d.logThrottle.Do(func() { d.opts.Log.Warn("a write will be tried again", "failure", a.String()) })
		if !loop.Sleep(j.from.leaving, max(backoff(failures), a.retryAfter)) || d.pace.wait(j.from.leaving) != nil {
			return false
		}
	}
}

// deadLetter moves a record to the dead-letter topic, however long that takes.
func (d *Drain) deadLetter(j *job, w *record.Write, status int, why string) bool {
	for failures := 0; ; failures++ {
		stored := make(chan error, 1)
		d.client.Produce(context.Background(), record.DeadLetter(j.Record, d.opts.DeadLetter, record.Failure{State: receiptstore.Failed, Status: status, Reason: why}, seal.New(nil)), func(_ *kgo.Record, err error) { stored <- err })
		select {
		case <-j.from.ctx.Done():
			return false
		case err := <-stored:
			if err == nil {
				d.opts.Log.Error("a write has failed", "failure", why, "partition", j.Partition, "offset", j.Offset, "dead_letter", d.opts.DeadLetter)
				d.receipts.record(w.Receipt, receiptstore.Outcome{State: receiptstore.Failed, Status: status})
				d.dead.Add(1)
				return true
			}
			d.opts.Log.Error("a failed write waits for the dead-letter topic", "dead_letter", d.opts.DeadLetter, "error", err)
		}
		if !loop.Sleep(j.from.leaving, backoff(failures)) {
			return false
		}
	}
}

// backoff doubles from a quarter of a second to half a minute, less up to a half.
func backoff(failures int) time.Duration {
	longest := min(250*time.Millisecond<<min(failures, 8), 30*time.Second)
	return longest - rand.N(longest/2)
}
