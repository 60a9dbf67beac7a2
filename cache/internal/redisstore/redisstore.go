// Package redisstore keeps what the caches of a fleet share in Redis: copies of
// responses, a lock for each fetch, and a log of purges. It knows nothing of HTTP.
//
// A replica that lacks a response calls Claim, and gets either a copy, the lock, or
// the advice to wait. A lock is leased: it expires unless Sync renews it. Its holder
// fetches the response and calls Release, which stores the copy and notifies the
// replicas that Listen.
package redisstore

import (
	"cmp"
	"context"
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// LeaseTTL is how long a lock outlives a holder that has stopped renewing it.
	LeaseTTL = 2 * time.Second
	// LogLength is about how many purges the log keeps.
	LogLength = 10_000
	// maxRecordTTL makes every record expire before the index that counts its size does.
	maxRecordTTL = 24 * time.Hour
)

var (
	//go:embed run.lua
	runSource string
	//go:embed claim.lua
	claimSource string
	//go:embed release.lua
	releaseSource string
	//go:embed sync.lua
	syncSource string

	claimScript   = redis.NewScript(runSource + claimSource)
	releaseScript = redis.NewScript(runSource + releaseSource)
	syncScript    = redis.NewScript(syncSource)
)

// A Store is one replica's access to what is shared.
type Store struct {
	client redis.UniversalClient
	// Copies and the purge log are versioned apart, because replicas that cannot read
	// each other's copies must still apply each other's purges.
	copyPrefix, purgePrefix string
}

// New returns a Store. Its keys share one Cluster slot, since a copy, its lock,
// the budget and the log change together.
func New(client redis.UniversalClient, prefix string) *Store {
	return &Store{client, prefix + ":v2:{cache}:", prefix + ":v1:{cache}:"}
}

func (s *Store) recordKey(name string) string { return s.copyPrefix + "copy:" + name }
func (s *Store) lockKey(name string) string   { return s.copyPrefix + "lock:" + name }
func (s *Store) logKey() string               { return s.purgePrefix + "purges" }
func (s *Store) channel() string              { return s.purgePrefix + "notices" }

// A Record is a stored copy.
type Record struct {
	Name       string
	Version    string
	Meta, Body []byte
	TTL        time.Duration
}

// A ClaimStatus tells a replica how to get a response that it lacks.
type ClaimStatus string

// These are the statuses that claim.lua returns.
const (
	Copy   ClaimStatus = "copy"   // Redis has a copy, which is in the result.
	Won    ClaimStatus = "won"    // The caller holds the lock. It must fetch, and then call Release.
	Held   ClaimStatus = "held"   // Another replica is fetching. The caller waits for a notice.
	Failed ClaimStatus = "failed" // A fetch has just failed. The caller waits before it claims again.
	Alone  ClaimStatus = "alone"  // The last response could not be shared. The caller fetches without the lock.
)

// A ClaimResult is the answer to a Claim.
type ClaimResult struct {
	Status ClaimStatus
	// LogHead is the ID of the newest entry in the purge log.
	LogHead string
	// Time is the age of a Copy, or how long Held or Failed may last.
	Time time.Duration
	// Record is the Copy, and LogID is the newest purge that its writer had applied.
	Record Record
	LogID  string
}

// Claim returns the copy with this name. If there is none, or only the version that
// the caller has seen already, it tries to take the lock for owner.
func (s *Store) Claim(ctx context.Context, name, owner, seenVersion string) (ClaimResult, error) {
	keys := []string{s.logKey(), s.recordKey(name), s.lockKey(name)}
	reply, err := claimScript.Run(ctx, s.client, keys, owner, seenVersion, LeaseTTL.Milliseconds()).StringSlice()
	if err != nil {
		return ClaimResult{}, err
	}
	var field [7]string
	copy(field[:], reply)
	ms, err := strconv.ParseInt(cmp.Or(field[2], "0"), 10, 64)
	return ClaimResult{
		Status: ClaimStatus(field[0]), LogHead: field[1], Time: time.Duration(ms) * time.Millisecond, LogID: field[4],
		Record: Record{Name: name, Version: field[3], Meta: []byte(field[5]), Body: []byte(field[6])},
	}, err
}

// A LockMarker stays in place of a released lock for a while, and decides the status
// of the claims in that time. Without a marker, the next claim wins.
type LockMarker string

// These are the markers that release.lua accepts.
const (
	Failure          LockMarker = "!" // Claims get Failed.
	FailureIfAwaited LockMarker = "?" // This is a Failure if another replica was waiting, and otherwise no marker.
	Unshared         LockMarker = "=" // Claims get Alone.
)

// A FetchResult is what the holder of a lock leaves behind.
type FetchResult struct {
	Marker    LockMarker
	MarkerTTL time.Duration // LeaseTTL if zero

	Records []Record
	// LogID is the newest purge that the records are known to have survived.
	LogID string
	// Budget bounds the bytes of all records, as does a quarter of maxmemory.
	Budget int64
}

// Release stores the result of a fetch, gives up the lock, and notifies the replicas
// that wait for it. It does nothing for an owner that has lost the lock.
func (s *Store) Release(ctx context.Context, name, owner string, result FetchResult) error {
	keys := []string{s.lockKey(name), s.copyPrefix + "order", s.copyPrefix + "sizes"}
	markerMs := cmp.Or(result.MarkerTTL, LeaseTTL).Milliseconds()
	args := []any{owner, s.channel(), name, string(result.Marker), markerMs, result.Budget, result.LogID}
	for _, r := range result.Records {
		keys = append(keys, s.recordKey(r.Name), s.lockKey(r.Name))
		args = append(args, r.Version, min(max(r.TTL, LeaseTTL), maxRecordTTL).Milliseconds(), r.Meta, r.Body)
	}
	return releaseScript.Run(ctx, s.client, keys, args...).Err()
}

// A LogEntry is one entry of the purge log. The entry that starts a log has no Purge.
type LogEntry struct{ ID, Purge string }

// Sync renews leases, given as the name of each owner's lock, and appends purges to
// the log. It returns the log from the entry fromID on, or the whole log if that entry
// is gone. It works in a Redis that is over maxmemory too, and then reports that it is full.
func (s *Store) Sync(ctx context.Context, fromID string, leases map[string]string, purges []string) (entries []LogEntry, full bool, err error) {
	keys, args := []string{s.logKey()}, []any{fromID, s.channel(), LeaseTTL.Milliseconds(), LogLength}
	for owner, name := range leases {
		keys, args = append(keys, s.lockKey(name)), append(args, owner)
	}
	for _, purge := range purges {
		args = append(args, purge)
	}
	reply, err := syncScript.Run(ctx, s.client, keys, args...).StringSlice()
	if err != nil {
		return nil, false, err
	}
	for pair := range slices.Chunk(reply[1:], 2) {
		entries = append(entries, LogEntry{pair[0], pair[1]})
	}
	return entries, reply[0] == "full", nil
}

// Precedes reports whether one ID of the purge log is older than another.
func Precedes(id, other string) bool {
	parse := func(id string) []uint64 {
		ms, sequence, _ := strings.Cut(id, "-")
		first, _ := strconv.ParseUint(ms, 10, 64) // Redis has made the ID.
		second, _ := strconv.ParseUint(sequence, 10, 64)
		return []uint64{first, second}
	}
	return slices.Compare(parse(id), parse(other)) < 0
}

// IsFull reports whether Redis has refused a call because it is over maxmemory.
func IsFull(err error) bool {
	return err != nil && strings.Contains(err.Error(), "OOM command not allowed")
}

// Listen calls onNotice with the name of each lock that is released, and with "" when
// the purge log grows, until ctx ends. Notices may be lost.
func (s *Store) Listen(ctx context.Context, onNotice func(name string)) {
	subscription := s.client.Subscribe(ctx, s.channel())
	defer subscription.Close()
	for messages := subscription.Channel(redis.WithChannelSize(4096)); ; {
		select {
		case <-ctx.Done():
			return
		case message, open := <-messages:
			if !open {
				return
			}
			onNotice(message.Payload)
		}
	}
}
