package cache

import (
	"encoding/json"
	"slices"
	"strings"

	"seawall/cache/internal/redisstore"
	"seawall/internal/loop"
)

// A purgeLog holds the purges that this cache has applied. Purges delete nothing in
// Redis. Instead, each replica checks a shared copy against its log before using it.
type purgeLog struct {
	logged []loggedPurge // as in Redis, the oldest first
	outbox []purge       // made here, and not yet in Redis
	// sending is how many purges, at the start of outbox, the present sync is sending.
	sending int
}

// mostRepeated is how many lost purges are repeated one by one. For more, the caches are emptied.
const mostRepeated = 1000

type loggedPurge struct {
	logID string
	purge
}

// lastID returns the ID of the newest purge of the log that has been applied here.
func (pl *purgeLog) lastID() string {
	if len(pl.logged) == 0 {
		return ""
	}
	return pl.logged[len(pl.logged)-1].logID
}

// survivedPurges reports whether no purge after logID covers a copy. It reports false
// if logID is no longer in the log, since the purges after it are then unknown.
func (c *Cache) survivedPurges(res *resource, e *entry, logID string) bool {
	if c.isBeingPurged(res, e) {
		return false
	}
	fl := c.fleet
	for i := range fl.outbox {
		if fl.outbox[i].hits(res, e) {
			return false
		}
	}
	for i := range slices.Backward(fl.logged) {
		if l := &fl.logged[i]; l.logID == logID || l.hits(res, e) {
			return l.logID == logID
		}
	}
	return false
}

// announce puts a purge in the outbox, from which the next sync sends it to Redis.
func (c *Cache) announce(p purge) {
	fl := c.fleet
	if fl == nil {
		return
	}
	p = p.shortened()
	switch unsent := fl.outbox[fl.sending:]; {
	case slices.ContainsFunc(unsent, p.equals), len(unsent) > 0 && everything.equals(unsent[0]):
		return
	case len(unsent) >= redisstore.LogLength/2:
		c.log.Warn("too many purges are waiting for Redis, so the other replicas will empty their caches")
		fl.outbox, p = fl.outbox[:fl.sending], everything
	}
	p.Host, p.By = strings.Clone(p.Host), fl.replica // The host may be a slice of a whole request.
	fl.outbox = append(fl.outbox, p)
	loop.Wake(fl.syncNow)
}

func (p *purge) encode() string {
	text, _ := json.Marshal(p) // Every field is of a type that JSON can encode.
	return string(text)
}

func decodePurge(text string) (p purge) {
	if json.Unmarshal([]byte(text), &p) != nil || !p.Kind.known() {
		return everything // A later release wrote it, so what it covers is unknown.
	}
	return p
}

func (k purgeKind) known() bool {
	return k == byURL || k == byPrefix || k == byTag || k == byID
}

// catchUp applies what is new in the log. If the log does not go on from the last
// entry known here, it has been cut short or lost, and any purge may have been missed.
// It yields c.mu. Only one sync runs at a time, so nothing else changes the log meanwhile.
func (c *Cache) catchUp(entries []loggedPurge) {
	fl := c.fleet
	if entries[0].logID != fl.lastID() {
		c.repeatLost(entries)
		c.apply(everything)
		fl.logged = entries
		return
	}
	for _, l := range entries[1:] {
		if l.By != fl.replica {
			c.apply(l.purge)
		}
		fl.logged = append(fl.logged, l)
		c.mu.yield(1)
	}
	fl.logged = fl.logged[max(len(fl.logged)-redisstore.LogLength, 0):]
}

// repeatLost announces again the purges that a failover or an older snapshot has taken off the
// end of the log. Replicas that had not read them see no gap, and the replica that made them may
// be gone. So each replica repeats all that it knows and that no other has repeated yet.
func (c *Cache) repeatLost(entries []loggedPurge) {
	fl := c.fleet
	places := make(map[string]int, len(entries))
	for i, l := range entries {
		places[l.logID] = i
		c.mu.yield(1)
	}
	for i, l := range slices.Backward(fl.logged) {
		place, kept := places[l.logID]
		if !kept {
			continue
		}
		if lost := fl.logged[i+1:]; len(lost) <= mostRepeated {
			for _, l := range lost {
				if !slices.ContainsFunc(entries[place+1:], func(later loggedPurge) bool { return later.equals(l.purge) }) {
					c.announce(l.purge)
				}
				c.mu.yield(len(entries))
			}
			return
		}
		break
	}
	// A log that begins later has only been cut short, or begun anew. It bears out no copy of before.
	if len(fl.logged) > 0 && redisstore.Precedes(entries[0].logID, fl.lastID()) {
		c.announce(everything)
	}
}

// hasApplied reports whether the purge with this ID has been applied here.
func (pl *purgeLog) hasApplied(logID string) bool {
	for _, l := range slices.Backward(pl.logged) {
		if l.logID == logID {
			return true
		}
	}
	return false
}
