package drain

import (
	"context"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/buffer/internal/ledger"
	"seawall/buffer/internal/record"
	"seawall/internal/loop"
)

// A verdict is what an answer means for its write.
type verdict int

const (
	accepted verdict = iota
	rejected         // and no other attempt would fare better
	broke            // the origin, which counts against the write
	unclear          // whether the write or the origin is at fault
	busy             // is the origin, which says nothing of the write
)

// judge reads an answer. earlier says that an attempt may still be running there.
func judge(a answer, earlier bool) verdict {
	switch a.status {
	case 0:
		if !a.sent {
			return busy
		}
		return unclear
	case http.StatusBadGateway, http.StatusGatewayTimeout:
		return unclear
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return busy
	case http.StatusSeeOther: // as after a form
		return accepted
	case http.StatusConflict:
		// An origin says this of a key that is in use, and also of a seat that is sold.
		if earlier || a.retryAfter > 0 {
			return broke
		}
	}
	switch a.status / 100 {
	case 2:
		return accepted
	case 5:
		return broke
	}
	return rejected
}

// deliver reports whether the job is finished with. It is not if its partition is
// being left and the write would have to be tried again.
//
// A write keeps its worker while it backs off. So a failing origin gets few
// requests, and few writes use up their attempts on it.
func (d *Drain) deliver(j *job) bool {
	w, err := record.Decode(j.Record)
	if err != nil {
		return d.bury(j, w, 0, err.Error())
	}
	if d.receipts.done(w.Receipt) {
		d.repeats.Add(1)
		return true
	}

	strikes, earlier, doneBefore := 0, false, d.done.Load()
	for failures := 0; ; failures++ {
		a := d.origin.send(j.from.ctx, w)
		v := judge(a, earlier)
		if a.status == http.StatusUnauthorized && d.opts.Token != "" {
			v = busy // the token is ours, so no write is at fault
		}
		if v != accepted && j.from.ctx.Err() != nil {
			return false
		}
		// If others get through and this one does not, the fault is its own.
		done := d.done.Load()
		if v == broke || v == unclear && done != doneBefore {
			strikes++
		}
		earlier, doneBefore = earlier || v == unclear, done

		switch {
		case v == accepted:
			d.receipts.settle(w.Receipt, ledger.Outcome{State: ledger.Done, Status: a.status})
			d.done.Add(1)
			return true
		case v == rejected, strikes >= d.opts.Attempts:
			return d.bury(j, w, a.status, a.String())
		case v == busy:
			d.pace.pause(a.retryAfter)
		}
		d.retries.Add(1)
		d.complaints.Do(func() { d.opts.Log.Warn("a write will be tried again", "failure", a.String()) })
		if !loop.Sleep(j.from.leaving, max(backoff(failures), a.retryAfter)) || d.pace.wait(j.from.leaving) != nil {
			return false
		}
	}
}

// bury moves a record to the dead-letter topic, however long that takes.
func (d *Drain) bury(j *job, w *record.Write, status int, why string) bool {
	for failures := 0; ; failures++ {
		stored := make(chan error, 1)
		d.client.Produce(context.Background(), record.Dead(j.Record, d.opts.DeadLetter, why), func(_ *kgo.Record, err error) { stored <- err })
		select {
		case <-j.from.ctx.Done():
			return false
		case err := <-stored:
			if err == nil {
				d.opts.Log.Error("a write has failed", "failure", why, "partition", j.Partition, "offset", j.Offset, "dead_letter", d.opts.DeadLetter)
				d.receipts.settle(w.Receipt, ledger.Outcome{State: ledger.Failed, Status: status})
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
