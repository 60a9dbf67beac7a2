package receiptstore

import (
	"context"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// KeepResponse stores the origin's sealed response to a write. With none, it removes that of an earlier delivery.
func (s *Store) KeepResponse(receipt string, sealed []byte, life time.Duration) error {
	return s.do(func(ctx context.Context, pipe redis.Pipeliner) {
		if key := s.key("response", receipt); sealed == nil {
			pipe.Del(ctx, key)
		} else {
			pipe.Set(ctx, key, sealed, life)
		}
	})
}

// Response returns what KeepResponse stored, or nothing.
func (s *Store) Response(receipt string) ([]byte, error) {
	text, err := s.get("response", receipt)
	return []byte(text), err
}

// An Event is something that the sender of a write has done.
type Event string

// The events.
const (
	SawPage     Event = "saw-page"     // its browser has loaded the receipt's page
	SawOutcome  Event = "saw-outcome"  // it has been told how the write ended
	GotResponse Event = "got-response" // it has been given the origin's response
)

// eventName tells the events of one delivery from those of another, under the same receipt.
func eventName(o Outcome, e Event) string {
	if e == SawPage {
		return o.Receipt
	}
	return o.Receipt + ":" + strconv.FormatInt(o.Time.UnixMilli(), 10)
}

// Note remembers for a time when an event first happened. It returns how long ago that was.
func (s *Store) Note(o Outcome, e Event, life time.Duration) time.Duration {
	var left *redis.DurationCmd
	err := s.do(func(ctx context.Context, pipe redis.Pipeliner) {
		key := s.key(string(e), eventName(o, e))
		pipe.SetNX(ctx, key, "", life)
		left = pipe.PTTL(ctx, key)
	})
	if err != nil {
		return 0
	}
	return life - left.Val()
}

// Happened reports whether an event has been noted.
func (s *Store) Happened(o Outcome, e Event) bool {
	var exists *redis.IntCmd
	err := s.do(func(ctx context.Context, pipe redis.Pipeliner) {
		exists = pipe.Exists(ctx, s.key(string(e), eventName(o, e)))
	})
	return err == nil && exists.Val() > 0
}
