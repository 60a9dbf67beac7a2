package services

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"seawall/buffer/deadletter"
	"seawall/internal/services/kafkaconn"
)

// These bound what the console costs Kafka, however many have it open.
const (
	deadWritesListed  = 50
	deadWritesRecords = 20_000
	deadWritesTimeout = 10 * time.Second
	// A summary is kept for deadWritesKept, and for deadWritesRest times as long as it took to read.
	deadWritesKept = 5 * time.Second
	deadWritesRest = 20
)

// ErrNoSuchBuffer is the error for a topic that no route writes to.
var ErrNoSuchBuffer = errors.New("no route has a buffer with this topic")

// DeadWrites are the writes of one topic that have failed or are in doubt.
type DeadWrites struct {
	deadletter.Summary
	// AgeSeconds is the time since they were read.
	AgeSeconds float64 `json:"age_seconds"`
}

// A deadReading is the last summary of one topic's dead letters.
type deadReading struct {
	mu          sync.Mutex // guards the fields below, and is held while Kafka is read
	summary     deadletter.Summary
	err         error
	read, until time.Time
}

// DeadWrites reads a topic's dead letters, unless that has been done lately. Nothing is read while nobody asks.
func (s *Services) DeadWrites(topic string) (DeadWrites, error) {
	if !slices.Contains(s.Policy().File.Topics(), topic) {
		return DeadWrites{}, ErrNoSuchBuffer
	}
	kept, _ := s.deadReadings.LoadOrStore(topic, new(deadReading))
	r := kept.(*deadReading)
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := time.Now(); now.After(r.until) {
		r.summary, r.err = s.summarizeLetters(topic)
		r.read, r.until = now, time.Now().Add(deadWritesKept)
		// A failure that has only waited for a broker is tried again soon.
		if r.err == nil || errors.Is(r.err, context.DeadlineExceeded) {
			r.until = r.until.Add(deadWritesRest * time.Since(now))
		}
	}
	return DeadWrites{r.summary, time.Since(r.read).Seconds()}, r.err
}

func (s *Services) summarizeLetters(topic string) (deadletter.Summary, error) {
	// The reading is shared, so it does not end with the request that began it.
	ctx, cancel := context.WithTimeout(s.stopped, deadWritesTimeout)
	defer cancel()
	file := s.Policy().File
	dead := file.DrainOf(topic).DeadLetter
	box, err := deadletter.Open(deadletter.Options{
		Kafka: kafkaconn.Options(file.Kafka, s.Log), Topic: topic, DeadLetter: dead, DeadLetterGroup: file.DrainOf(dead).Group,
		Redis: s.backends.bufferRedis, RedisPrefix: redisPrefix(file), Remember: file.Kafka.Remember,
	})
	if err != nil {
		return deadletter.Summary{}, err
	}
	defer box.Close()
	return box.Summarize(ctx, deadWritesListed, deadWritesRecords)
}
