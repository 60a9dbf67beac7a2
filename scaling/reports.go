package scaling

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"seawall/internal/redisbatch"
)

const storeTimeout = time.Second

//go:embed reports.lua
var exchangeSource string

var exchangeScript = redis.NewScript(exchangeSource)

// A report is all that one replica tells the others. It is a stored format, so
// fields may only be added.
type report struct {
	// Sent is the sender's time. Readers take the other times relative to it, so the replicas'
	// clocks need not agree.
	Sent time.Time `json:"sent"`
	// Left says that the replica has shut down, and so holds nothing.
	Left bool `json:"left,omitzero"`

	// This replica's own requests: their rate over a short and a long window,
	// their number within activityWindow, and those that are held or long in flight.
	Rates     [2]float64 `json:"rates"`
	Recent    int64      `json:"recent"`
	Held      int        `json:"held,omitzero"`
	HeldSince time.Time  `json:"held_since,omitzero"`
	InFlight  int        `json:"in_flight,omitzero"`

	Pods   reading            `json:"pods"`
	Guards map[string]reading `json:"guards,omitzero"`

	// What this replica has worked out for the whole fleet.
	Since    time.Time        `json:"since"` // when the oldest replica began to watch
	Wanted   int64            `json:"wanted"`
	Throttle throttle         `json:"throttle"`
	Reserved map[string]int64 `json:"claims,omitzero"` // see seatAllocator
	Shares   guardShares      `json:"guard_shares,omitzero"`
	Peak     reading          `json:"peak,omitzero"` // the most pods that were lately ready

	// written is Sent on the sender's clock. It tells a new report from one that is read again.
	written time.Time
}

// rebase converts a report's times to this machine's clock. sent is when it was sent, on that clock.
func (r *report) rebase(sent time.Time) {
	move := func(t *time.Time) {
		if !t.IsZero() {
			*t = sent.Add(t.Sub(r.Sent))
		}
	}
	for _, t := range []*time.Time{&r.HeldSince, &r.Pods.At, &r.Since, &r.Throttle.Zero, &r.Throttle.CappedAt, &r.Peak.At} {
		move(t)
	}
	for name, g := range r.Guards {
		move(&g.At)
		r.Guards[name] = g
	}
	r.written, r.Sent = r.Sent, sent
}

// A reportStore is where a workload's replicas meet in Redis: a hash of their reports, and
// the checkpoint.
type reportStore struct {
	redis redis.Scripter
	keys  []string
}

func newReportStore(client redis.Scripter, prefix, workload string) *reportStore {
	key := prefix + ":v1:workload:{" + workload + "}"
	return &reportStore{client, []string{key, key + ":checkpoint"}}
}

// A checkpointAction says what an exchange does with the checkpoint.
type checkpointAction string

const (
	leaveCheckpoint checkpointAction = ""
	loadCheckpoint  checkpointAction = "load"
	saveCheckpoint  checkpointAction = "save"
)

// exchange posts a report, and in the same step reads those of the other replicas. checkpoint
// is nil unless it was asked for and can be read.
func (s *reportStore) exchange(replica string, own *report, action checkpointAction) (others map[string]*report, checkpoint *report, err error) {
	text, err := json.Marshal(own)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := redisbatch.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	reply, err := exchangeScript.Run(ctx, s.redis, s.keys,
		replica, text, activityWindow.Milliseconds(), string(action), checkpointLife.Milliseconds()).StringSlice()
	others = map[string]*report{}
	for fields := range slices.Chunk(reply, 3) {
		name, r := fields[0], new(report)
		age, ageErr := strconv.ParseInt(fields[1], 10, 64)
		unreadable := errors.Join(ageErr, json.Unmarshal([]byte(fields[2]), r))
		r.rebase(own.Sent.Add(-time.Duration(age) * time.Millisecond))
		switch {
		case name == "" && unreadable == nil:
			checkpoint = r
		case name == "": // the next save replaces it
		case unreadable != nil:
			err = unreadable
		default:
			others[name] = r
		}
	}
	return others, checkpoint, err
}
