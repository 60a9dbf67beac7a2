package drain

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/internal/loop"
)

// produce stores a record in the dead-letter topic, however long that takes. It returns false if
// the job's partition is given up first.
func (d *Drain) produce(j *job, r *kgo.Record) bool {
	for failures := 0; ; failures++ {
		stored := make(chan error, 1)
		d.client.Produce(context.Background(), &kgo.Record{Topic: r.Topic, Key: r.Key, Value: r.Value, Headers: r.Headers},
			func(_ *kgo.Record, err error) { stored <- err })
		var err error
		select {
		case <-j.from.ctx.Done():
			return false
		case err = <-stored:
		}
		if err == nil {
			return true
		}
		// The topic may have been made again, and the client holds on to the old one.
		d.client.PurgeTopicsFromProducing(r.Topic)
		if failures == 1 {
			d.queue.change(func() { d.queue.lettersStuck++ })
			defer d.queue.change(func() { d.queue.lettersStuck-- })
		}
		d.letterWarnings.Do(func() {
			d.opts.Log.Error("a failed write waits for the dead-letter topic", "dead_letter", r.Topic, "error", err)
		})
		if !loop.Sleep(j.from.leaving, min(backoff(failures), 2*time.Second)) {
			return false
		}
	}
}
