package backlog

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// askTimeout bounds one measurement, or one reading or change of a Control.
const askTimeout = 10 * time.Second

// A Client is safe for concurrent use.
type Client struct{ kafka *kgo.Client }

// NewClient returns a Client, which must be closed. It connects when it is first used.
func NewClient(opts []kgo.Opt) (*Client, error) {
	// Version 4 is the last in which a commit can say how long it is to be kept.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), 4)
	kafka, err := kgo.NewClient(slices.Concat(opts, []kgo.Opt{kgo.MaxVersions(versions), kgo.RetryTimeout(askTimeout / 2)})...)
	if err != nil {
		return nil, err
	}
	return &Client{kafka}, nil
}

// Close ends the connections.
func (c *Client) Close() { c.kafka.Close() }

// A Reading is what was last learned of a queue.
type Reading struct {
	Queue
	// Backlog is nil if it has never been measured. Time is when it was.
	Backlog *Backlog
	Time    time.Time
	// Err, if set, says why the last measurement failed. Backlog and Control are then old.
	Err error
	// Control is nil if it cannot be read.
	Control *Control
	// Pace is nil unless a Watcher has made two measurements in a row.
	Pace *Pace

	controlStored bool
}

// Read measures a queue once.
func (c *Client) Read(ctx context.Context, q Queue) Reading {
	return c.read(ctx, &meter{client: c.kafka, queue: q})
}

func (c *Client) read(ctx context.Context, m *meter) Reading {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	r := Reading{Queue: m.queue, Time: time.Now()}
	if control, found, err := c.readControl(ctx, m.queue); err == nil {
		r.Control, r.controlStored = &control, found
	}
	r.Backlog, r.Err = m.measure(ctx)
	return r
}

// Paused reports whether an operator is known to have paused the drains.
func (r Reading) Paused() bool { return r.Control != nil && r.Control.Paused }

// A Status is a Reading as the console and the commands show it. What is unknown is left out.
type Status struct {
	Topic string `json:"topic"`
	Group string `json:"group"`
	// Problem, if set, says why the backlog cannot be measured now. Any figures are then old.
	Problem string `json:"problem,omitzero"`
	*Figures
	*Control
}

// Figures are those of a Backlog.
type Figures struct {
	Backlog          int64    `json:"backlog"`
	OldestAgeSeconds *float64 `json:"oldest_age_seconds,omitzero"`
	Drains           int      `json:"drains"`
	Halted           string   `json:"halted,omitzero"`
	Lost             int64    `json:"lost"`
	Pace             *Pace    `json:"pace,omitzero"`
	// AgeSeconds is the time since the measurement.
	AgeSeconds float64 `json:"age_seconds"`
}

// Status describes the reading as of now.
func (r Reading) Status() Status {
	s := Status{Topic: r.Topic, Group: r.Group, Control: r.Control}
	if r.Err != nil {
		s.Problem = r.Err.Error()
	}
	if b := r.Backlog; b != nil {
		s.Figures = &Figures{Backlog: b.Records, Drains: b.Members, Halted: b.Halt, Lost: b.Lost, Pace: r.Pace, AgeSeconds: time.Since(r.Time).Seconds()}
		if age, known := b.Age(); known {
			s.OldestAgeSeconds = new(age.Seconds())
		}
	}
	return s
}
