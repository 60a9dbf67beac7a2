package drain

import (
	"errors"
	"time"

	"seawall/buffer/internal/receiptstore"
	"seawall/buffer/internal/record"
	"seawall/buffer/internal/response"
	"seawall/buffer/internal/seal"
)

// offsetsRetention is how long Kafka keeps the offsets of a group without members, by default. A
// group that has lost them begins again at the oldest record.
const offsetsRetention = 7 * 24 * time.Hour

// An ending is what a job leaves behind.
type ending struct {
	finished bool
	// For a finished write, redis says what became of its outcome, and doneStatus is set if that is done.
	redis      recording
	doneStatus int
	// For any other, sent says that the origin may have it.
	sent bool
}

// A delivery is one job, with the settings under which it began.
type delivery struct {
	*Drain
	job      *job
	settings *settings
	write    *record.Write
}

// deliver tries a write once, unless that could make it happen twice.
func (d *Drain) deliver(j *job) ending {
	if _, isMark := record.ReadMark(j.Record); isMark {
		return ending{finished: true} // This is a drain of dead letters.
	}
	w, err := record.Decode(j.Record)
	x := &delivery{d, j, d.settings.Load(), w}
	if err != nil {
		return x.giveUp(receiptstore.Failed, &answer{err: err})
	}
	mayHaveArrived := j.sentBefore
	if letter, ok := record.ReadLetter(j.Record); ok {
		w.Again, mayHaveArrived = letter.State, mayHaveArrived || letter.State == receiptstore.InDoubt
	}
	defer x.recent.exclude(w)()
	switch e, own, found := x.findEarlier(); {
	case found && x.isRepeat(e.Outcome):
		return x.repeat(e, own.Finished())
	case found && e.wasAgain && own.State == receiptstore.Unknown && x.opts.Redis != nil:
		mayHaveArrived = true // The other copy was a retry too, and nothing says how it ended.
	}
	if mayHaveArrived && !x.settings.Idempotent {
		return x.giveUp(receiptstore.InDoubt, &answer{err: errors.New("a drain had sent the write, and has left no word of the origin's answer")})
	}
	if time.Since(j.Timestamp) > offsetsRetention && !x.settings.Idempotent {
		return x.giveUp(receiptstore.InDoubt, &answer{err: errors.New("the write is over a week old, so Kafka may have forgotten that it was delivered")})
	}
	return x.send()
}

// findEarlier returns what is known of an earlier delivery of the write, and what its own receipt says.
func (x *delivery) findEarlier() (e earlier, own receiptstore.Outcome, found bool) {
	if own = x.outcomes.lookup(x.write.Receipt); own.Finished() {
		return earlier{Outcome: own, receipt: own.Receipt}, own, true
	}
	e, found = x.recent.find(x.write)
	return e, own, found
}

// isRepeat reports whether the write must not be sent, given how an earlier delivery ended.
func (x *delivery) isRepeat(o receiptstore.Outcome) bool {
	switch again := x.write.Again; {
	case again == "", o.State == receiptstore.Done, x.job.sentBefore && o.Time.After(x.job.Timestamp):
		return true
	default:
		// A write that has ended in doubt is sent again only for one who knew that.
		return o.State == receiptstore.InDoubt && (again != receiptstore.InDoubt || o.Time.After(x.job.Timestamp))
	}
}

func (x *delivery) repeat(e earlier, inRedis bool) ending {
	if e.State == receiptstore.Done && !x.closeLetters() {
		return ending{sent: x.job.sentBefore}
	}
	x.repeats.Add(1)
	end := ending{finished: true}
	switch receipt := x.write.Receipt; {
	case inRedis:
	case e.receipt != receipt:
		end.redis = x.outcomes.record(receipt, pending{outcome: receiptstore.RepeatOf(e.receipt)})
	case e.Finished() && !x.outcomes.isPending(receipt):
		end.redis = x.outcomes.record(receipt, pending{outcome: e.Outcome})
	}
	return end
}

func (x *delivery) send() ending {
	j, w, s := x.job, x.write, x.settings
	var a *answer
	t := try{verdict: keyless, attempts: s.Attempts}
	switch err := w.Open(s.keys); {
	case errors.Is(err, seal.ErrNoKey):
		a = &answer{err: err}
	case err != nil:
		return x.giveUp(receiptstore.Failed, &answer{err: err})
	case !x.queue.announce(j.from.leaving, j):
		return ending{sent: j.sentBefore}
	default:
		a = s.origin.send(j.from.ctx, w)
		t.verdict = classify(a, s.Idempotent, j.sentBefore)
	}
	unfinished := ending{sent: j.sentBefore || t.verdict.mayBeProcessed()}
	if a.status == 0 && j.from.ctx.Err() != nil {
		return unfinished // We have cut it off ourselves.
	}

	t.status, t.retryAfter, t.reason, t.client = a.status, a.retryAfter(), a.String(), w.Envelope.Client
	switch {
	case x.queue.judge(j, t):
		x.retries.Add(1)
		x.retryWarnings.Do(func() { x.opts.Log.Warn("a write will be tried again", "failure", t.reason) })
		return unfinished
	case t.verdict == accepted:
		x.done.Add(1)
		end := x.finish(receiptstore.Done, a)
		end.finished, end.sent, end.doneStatus = x.closeLetters(), true, a.status
		return end
	case t.verdict == doubtful:
		return x.giveUp(receiptstore.InDoubt, a)
	}
	return x.giveUp(receiptstore.Failed, a)
}

// giveUp moves the write to the dead-letter topic.
func (x *delivery) giveUp(state string, a *answer) ending {
	j := x.job
	failure := record.Failure{State: state, Status: a.status, Reason: a.String(), Excerpt: a.excerpt()}
	if !x.produce(j, record.DeadLetter(j.Record, x.opts.DeadLetter, failure, x.settings.keys)) {
		return ending{sent: j.sentBefore || state == receiptstore.InDoubt}
	}
	message, count := "a write has failed", &x.dead
	if state == receiptstore.InDoubt {
		message, count = "a write is in doubt, and will not be sent again", &x.inDoubt
	}
	x.opts.Log.Error(message, "failure", failure.Reason, "partition", j.Partition, "offset", j.Offset, "dead_letter", x.opts.DeadLetter)
	defer count.Add(1)
	return x.finish(state, a)
}

// closeLetters takes a write that is done, after it had failed, off the operator's list. It returns
// false if the partition is given up first.
func (x *delivery) closeLetters() bool {
	if _, isLetter := record.ReadLetter(x.job.Record); isLetter || x.write.Again == "" {
		return true
	}
	return x.produce(x.job, record.Mark{ID: x.write.Receipt, Until: time.Now(), Why: record.Delivered}.Record(x.opts.DeadLetter))
}

// finish records the write's outcome, and keeps the origin's response for its sender.
func (x *delivery) finish(state string, a *answer) ending {
	w, keys := x.write, x.settings.keys
	p := pending{outcome: receiptstore.Outcome{State: state, Status: a.status, Time: time.Now()}, replaces: w.Again != ""}
	if kept := a.toKeep(w); kept != nil && x.opts.Redis != nil {
		if keys.Empty() {
			kept.Header = withoutCookies(kept.Header)
		}
		p.response = response.Seal(*kept, w.Receipt, keys)
	}
	x.recent.note(w, p.outcome)
	return ending{finished: true, redis: x.outcomes.record(w.Receipt, p)}
}
