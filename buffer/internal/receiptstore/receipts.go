package receiptstore

import (
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// The states of a write.
const (
	Queued  = "queued"
	Done    = "done"
	Failed  = "failed"
	InDoubt = "in_doubt"
	Unknown = "unknown"

	// repeat is stored for a receipt whose write turned out to be another receipt's. Lookup follows it.
	repeat = "repeat"
)

// An Outcome is what has become of a write.
//
// Redis holds it as words: the state, the status, the time in milliseconds, and then the Place of
// a queued write or the receipt that a repeat stands for. The first release wrote at most two.
type Outcome struct {
	State  string
	Status int // the origin's, if it gave one
	// Time is when the write came to this state. It may be zero.
	Time time.Time
	// Place is set only for a queued write, and may be zero.
	Place Place
	// Receipt is the one whose outcome this is. Lookup sets it.
	Receipt string

	text string // as it was read
}

// A Place is where a write has come from, and where its record is in Kafka.
type Place struct {
	Topic     string
	TopicID   uint32
	Partition int32
	Offset    int64
	// Room is the one that the write came through, or "".
	Room string
}

// RepeatOf returns the outcome of a write that is a copy of an earlier one.
func RepeatOf(receipt string) Outcome {
	return Outcome{State: repeat, Time: time.Now(), Receipt: receipt}
}

// Finished reports whether a drain has done all that it will do with the write.
func (o Outcome) Finished() bool { return o.State == Done || o.State == Failed || o.State == InDoubt }

func (o Outcome) format() string {
	text := fmt.Sprintf("%s %d %d", o.State, o.Status, o.Time.UnixMilli())
	switch p := o.Place; o.State {
	case Queued:
		text += fmt.Sprintf(" %s %d %d %d %s", p.Topic, p.TopicID, p.Partition, p.Offset, p.Room)
	case repeat:
		text += " " + o.Receipt
	}
	return text
}

func parseOutcome(receipt, text string) Outcome {
	o := Outcome{State: Unknown, Receipt: receipt, text: text}
	var milliseconds int64
	p := &o.Place
	rest := []any{&p.Topic, &p.TopicID, &p.Partition, &p.Offset, &p.Room}
	if strings.HasPrefix(text, repeat) {
		rest = []any{&o.Receipt}
	}
	_, _ = fmt.Sscan(text, append([]any{&o.State, &o.Status, &milliseconds}, rest...)...) // the later words may be missing
	if milliseconds > 0 {
		o.Time = time.UnixMilli(milliseconds)
	}
	if o.State == Failed && o.Time.IsZero() && MayHaveBeenProcessed(o.Status) {
		o.State = InDoubt
	}
	return o
}

// MayHaveBeenProcessed reports whether a write that the first release called failed, with this
// status, is really in doubt. A 302 may be a success, or lead to the login.
func MayHaveBeenProcessed(status int) bool {
	return status < 300 || status >= 500 || status == http.StatusFound
}

// Queue opens a receipt, unless a drain has already recorded its outcome.
func (s *Store) Queue(receipt string, at Place) {
	// If this fails, the receipt says "unknown" until a drain records its outcome.
	_ = s.do(func(ctx context.Context, pipe redis.Pipeliner) { s.queue(ctx, pipe, receipt, at) })
}

func (s *Store) queue(ctx context.Context, pipe redis.Pipeliner, receipt string, at Place) {
	pipe.SetNX(ctx, s.key("receipt", receipt), Outcome{State: Queued, Time: time.Now(), Place: at}.format(), s.opts.Remember)
}

//go:embed replace.lua
var replaceSource string

var replaceScript = redis.NewScript(replaceSource)

// Reopen makes a receipt say that its write is queued again, unless the receipt has changed since
// Lookup returned was. Call it once Kafka has the new record.
func (s *Store) Reopen(was Outcome, at Place) error {
	return s.do(func(ctx context.Context, pipe redis.Pipeliner) {
		s.replace(ctx, pipe, was.Receipt, was.text, Outcome{State: Queued, Time: time.Now(), Place: at})
	})
}

// replace stores an outcome if the receipt is absent, or its text begins with prefix.
func (s *Store) replace(ctx context.Context, pipe redis.Pipeliner, receipt, prefix string, o Outcome) {
	s.run(ctx, pipe, replaceScript, s.key("receipt", receipt), prefix, o.format(), s.opts.Remember.Milliseconds())
}

// Record stores how writes ended, by their receipts, in one round trip.
func (s *Store) Record(outcomes map[string]Outcome) error {
	return s.do(func(ctx context.Context, pipe redis.Pipeliner) {
		for receipt, o := range outcomes {
			pipe.Set(ctx, s.key("receipt", receipt), o.format(), s.opts.Remember)
		}
	})
}

// Repair is like Record, but leaves alone a receipt that has an outcome.
func (s *Store) Repair(outcomes map[string]Outcome) error {
	return s.do(func(ctx context.Context, pipe redis.Pipeliner) {
		for receipt, o := range outcomes {
			s.replace(ctx, pipe, receipt, Queued, o)
		}
	})
}

// Lookup reads a receipt.
func (s *Store) Lookup(receipt string) Outcome {
	o := s.lookup(receipt)
	if o.State == repeat {
		o = s.lookup(o.Receipt)
	}
	if o.State == repeat {
		o.State = Unknown
	}
	return o
}

func (s *Store) lookup(receipt string) Outcome {
	text, _ := s.get("receipt", receipt) // without Redis, the state is unknown
	return parseOutcome(receipt, text)
}

// get returns "" if there is no such key.
func (s *Store) get(kind, name string) (string, error) {
	var get *redis.StringCmd
	if err := s.do(func(ctx context.Context, pipe redis.Pipeliner) { get = pipe.Get(ctx, s.key(kind, name)) }); err != nil {
		return "", err
	}
	return get.Val(), nil
}
