package backlog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"seawall/internal/loop"
)

const (
	controlFormat = 1
	// controlLife replaces the brokers' offsets.retention.minutes, which would end a pause after a week.
	controlLife = 100 * 365 * 24 * time.Hour
	followEvery = time.Second
)

// A Control is what an operator has told all the drains of a queue.
//
// It is kept as the metadata of an offset that a group without members has committed for
// partition 0. So it needs no Redis, and no topic of its own.
type Control struct {
	Paused bool `json:"paused"`
	// Rate, if set, is the whole group's writes in a second.
	Rate float64 `json:"rate,omitzero"`
	// Despite, if set, is a status that the origin means, and that halts no drain.
	Despite int `json:"despite,omitzero"`
}

type storedControl struct {
	Format int `json:"format"`
	Control
}

func (q Queue) controlGroup() string { return q.Group + "-control" }

// readControl returns the zero Control if none is stored.
func (c *Client) readControl(ctx context.Context, q Queue) (_ Control, found bool, _ error) {
	commits, err := fetchCommits(ctx, c.kafka, q.controlGroup(), q.Topic)
	if err != nil || commits[0].Metadata == "" {
		return Control{}, false, err
	}
	var stored storedControl
	if json.Unmarshal([]byte(commits[0].Metadata), &stored) != nil || stored.Format != controlFormat {
		return Control{}, false, fmt.Errorf("the group %s holds settings that this release cannot read; upgrade, or delete that group", q.controlGroup())
	}
	return stored.Control, true, nil
}

func (c *Client) writeControl(ctx context.Context, q Queue, control Control) error {
	text, err := json.Marshal(storedControl{controlFormat, control})
	if err != nil {
		return err
	}
	partition := kmsg.NewOffsetCommitRequestTopicPartition()
	partition.Metadata = new(string(text))
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.RetentionTimeMillis = q.controlGroup(), controlLife.Milliseconds()
	req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: q.Topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{partition}}}
	resp, err := req.RequestWith(ctx, c.kafka)
	if err == nil {
		err = errors.New("the broker has not answered for the topic")
		if len(resp.Topics) == 1 && len(resp.Topics[0].Partitions) == 1 {
			err = kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
		}
	}
	if err != nil {
		return fmt.Errorf("commit to the group %s for the topic %s: %w", q.controlGroup(), q.Topic, err)
	}
	return nil
}

// Steer changes a queue's Control. Of two changes at the same moment, one may undo the other.
func (c *Client) Steer(ctx context.Context, q Queue, change func(*Control)) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	control, _, err := c.readControl(ctx, q)
	if err != nil {
		return err
	}
	change(&control)
	return c.writeControl(ctx, q, control)
}

// Follow calls obey with a queue's Control once that is known, and with each change, until ctx ends.
func (c *Client) Follow(ctx context.Context, q Queue, log *slog.Logger, obey func(Control)) {
	f := follower{client: c, queue: q, log: log}
	for first, ok := true, true; ok; ok = loop.Sleep(ctx, followEvery) {
		next, known := f.read(ctx)
		if !known || !first && next == f.control {
			continue
		}
		if next != f.control {
			log.Info("an operator has steered the drains", "paused", next.Paused, "rate", next.Rate, "despite", next.Despite)
		}
		f.control, first = next, false
		obey(next)
	}
}

type follower struct {
	client  *Client
	queue   Queue
	log     *slog.Logger
	control Control // the one in force
	warned  string  // the last warning, until all is well again
}

func (f *follower) read(ctx context.Context) (_ Control, known bool) {
	asking, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	control, found, err := f.client.readControl(asking, f.queue)
	switch {
	case ctx.Err() != nil:
		return Control{}, false
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		f.warn("this login may not read the control group, so extproc buffer pause, resume and set do not reach this drain", "error", err)
		return f.control, true
	case err != nil:
		f.warn("cannot read whether an operator has paused the drains", "error", err)
		return Control{}, false
	case !found && f.control != Control{}:
		// A resume stores a Control too. So this one has gone with its topic or its group, or has
		// expired on a broker that ignores controlLife.
		f.warn("Kafka has lost the operator's pause or rate; it stays in force, and is stored again")
		_ = f.client.writeControl(asking, f.queue, f.control) // it is tried again until the topic is back
		return f.control, true
	}
	f.warned = ""
	return control, true
}

func (f *follower) warn(message string, details ...any) {
	if message != f.warned {
		f.warned = message
		f.log.Warn(message, details...)
	}
}
