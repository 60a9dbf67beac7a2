package cache

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"time"

	"seawall/internal/loop"
	"seawall/internal/web"
)

// ReplayHeader carries the marker by which a cache knows a request of its own.
const ReplayHeader = "seawall-replay"

var errLostReplay = errors.New("it was answered without passing through this sidecar")

// A sentReplay is a replay that has been sent, and has not yet come back through the proxy.
type sentReplay struct {
	flight *flight
	epoch  int
	lookup *lookup
	slot   *slot
}

// matches reports whether a request with the replay's marker is the one that was sent.
func (r *sentReplay) matches(req *web.Request) bool {
	sent := r.lookup.req
	return !req.HasBody && req.Method == sent.Method && req.Host == sent.Host && req.Target == sent.Target
}

// A refreshMode says what kind of request can refresh an entry. It only grows stricter.
type refreshMode int

const (
	refreshAnonymously    refreshMode = iota // A replay without credentials will do.
	refreshWithCredential                    // It takes headers that may be secret, which only a visitor or Warm has.
	refreshByVisitor                         // A replay has been lost or refused.
)

func newJitter() float64 { return mathrand.Float64() } //nolint:gosec // it only spreads refreshes

// due reports whether a fresh entry should be refreshed ahead of its end: early
// enough for a fetch like its own to finish, and at random before that.
func (e *entry) due(now time.Time, policy *Policy) bool {
	life := e.remaining(e.received, policy)
	lead := min(e.received.Sub(e.fetched)*3/2+20*time.Millisecond, life*3/10) + time.Duration(e.jitter*float64(life/5))
	return e.remaining(now, policy) < lead
}

// refreshInBackground starts a replay for an item, and reports false if only a visitor's
// request can refresh it.
func (c *Cache) refreshInBackground(now time.Time, it *item, lk *lookup) bool {
	if c.opts.Replay == nil || it.refresh != refreshAnonymously {
		return false
	}
	replay := lk.replayFor(it.entry)
	if it.entry.authorized || !replay.selects(it.entry) {
		it.refresh = refreshWithCredential
		return false
	}
	c.startReplay(now, it.resource, it.id, replay)
	return true
}

func (c *Cache) startReplay(now time.Time, res *resource, id digest, replay *lookup) {
	f := c.newFlight(now, res, id, replay)
	f.replay = replay
	c.nextAttempt(f)
}

// replayFor returns a request for an entry with only those of this request's
// headers that select it and are known to be no credential.
func (lk *lookup) replayFor(e *entry) *lookup {
	req := &web.Request{
		Method: "GET", Scheme: strings.Clone(lk.req.Scheme), Host: strings.Clone(lk.req.Host), Target: strings.Clone(lk.target),
	}
	if e.headOnly {
		req.Method = "HEAD"
	}
	for f := range lk.fields {
		name := f.OriginName()
		if f.Name == "forwarded" && !lk.policy.namesHeader(f) {
			continue // it names this request's client
		}
		selects := lk.keys(f) || impersonal(name) && slices.Contains(e.vary, name) || isContext(name) && !e.public && lk.identifies(f)
		if !lk.policy.isCredential(f) && (selects || name == "accept" || name == "accept-language") {
			req.Header.Add(strings.Clone(f.Name), strings.Clone(f.Value))
		}
	}
	if !req.Header.Has("forwarded") {
		for _, f := range lk.appendForwarded(nil) {
			req.Header.Add(f.Name, strings.Clone(f.Value))
		}
	}
	if lk.req.Header.Has("forwarded") && !req.Header.Has("forwarded") {
		req.Header.Add("forwarded", unknownHop) // the origin may look there for the client
	}
	replay := newLookup(req, lk.policy)
	replay.enter(replay.partitionOf(e))
	return replay
}

// impersonal reports whether a header that Vary names is safe for a replay to repeat.
func impersonal(name string) bool {
	switch name {
	case "accept-encoding", "accept-charset", "origin", "user-agent", "save-data", "x-requested-with",
		"access-control-request-method", "access-control-request-headers":
		return true
	}
	return strings.HasPrefix(name, "sec-ch-") || strings.HasPrefix(name, "sec-fetch-")
}

// sendReplay sends a flight's replay. The marker is random, is known only to this
// process, and is good for one request.
func (c *Cache) sendReplay(f *flight) {
	marker, replay := rand.Text(), c.opts.Replay
	sent := &sentReplay{flight: f, epoch: f.epoch, lookup: f.replay, slot: f.takeSlot()}
	f.replay = nil
	c.sentReplays[marker] = sent
	req := *sent.lookup.req
	req.Header = append(slices.Clip(req.Header), web.Field{Name: ReplayHeader, Value: marker})
	c.background(c.guardFlight(f, func() {
		err := errLostReplay
		if replay != nil { // a reload may have taken it away
			ctx, cancel := context.WithTimeout(c.stopped, sent.lookup.policy.MaxWait)
			defer cancel()
			var failure error
			panicked := loop.Try(c.log, func() { failure = replay(ctx, &req) })
			err = cmp.Or(panicked, failure, err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.sentReplays[marker] != nil {
			delete(c.sentReplays, marker)
			c.replayLost(sent, err)
		}
	}))
}

// replayLost lets a visitor lead the flight, after its replay did not come back.
func (c *Cache) replayLost(sent *sentReplay, err error) {
	if c.stopped.Err() == nil {
		c.lostReplayLog.Do(func() {
			c.log.Warn("a request to cache.replay did not come back, so a visitor's will take its place", "error", err)
		})
	}
	sent.flight.resource.leaveToVisitors(sent.flight.id)
	c.lostReplays++
	if sent.flight.epoch == sent.epoch {
		c.nextAttempt(sent.flight)
	}
	c.freeSlot(sent.slot)
}

func (res *resource) leaveToVisitors(id digest) {
	if it := res.items[id]; it != nil {
		it.refresh = refreshByVisitor
	}
}

// Redeem reports whether a request is one that this cache has sent. If it is, it
// must be forwarded as the Result says, past any room or limit.
func (c *Cache) Redeem(req *web.Request) (Result, bool) {
	marker := req.Header.Get(ReplayHeader)
	if marker == "" {
		return Result{}, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	sent := c.sentReplays[marker]
	if sent == nil || !sent.matches(req) {
		return Result{}, false
	}
	delete(c.sentReplays, marker)

	f := sent.flight
	lk, restore := sent.lookup.asArrived(req)
	res := f.resource
	if f.state == finished {
		res = c.store.resource(lk.location) // The flight's resource may have left the store.
	}
	fill := c.newFill(time.Now(), res, f.id, lk, sent.slot)
	fill.flight, fill.replayed = f, true
	if f.epoch == sent.epoch {
		c.setLeader(f, fill)
	}
	edits := fill.edits()
	edits.Remove = append(edits.Remove, restore.Remove...)
	edits.Set = slices.Concat(slices.DeleteFunc(restore.Set, func(f web.Field) bool { return edits.Set.Has(f.Name) }), edits.Set)
	return Result{Outcome: Replayed, Fill: fill, Edits: edits}, true
}

// asArrived returns the lookup of a replay that has come through the proxy, and
// the edits that undo what the proxy did to its key. The proxy takes it for a
// plain request from this machine, and says so in X-Forwarded-Proto and the like.
func (lk *lookup) asArrived(arrived *web.Request) (*lookup, web.Edits) {
	req := *lk.req
	req.Header = slices.Clone(req.Header)
	edits := web.Edits{Set: slices.Clone(req.Header)}
	for _, f := range arrived.Header {
		switch {
		case lk.req.Header.Has(f.Name):
		case lk.keys(f), f.Name == "cookie", !isOwnHeader(f.Name) && lk.identifies(f):
			edits.Remove = append(edits.Remove, f.Name)
		default:
			req.Header = append(req.Header, f)
		}
	}
	arrival := newLookup(&req, lk.policy)
	arrival.enter(lk.partition)
	return arrival, edits
}

// Warm starts to refresh what a request would select, if that will be due within
// ahead, or to fetch it if it is cold and evenCold is set. It needs Options.Replay.
func (c *Cache) Warm(req *web.Request, policy *Policy, ahead time.Duration, evenCold bool) (warm, started bool) {
	now, sent := time.Now(), *req
	sent.Target = policy.locate(req.Host, req.Target).target
	lk := newLookup(&sent, policy)
	c.mu.Lock()
	defer c.mu.Unlock()
	res := c.store.resource(lk.location)
	defer c.store.dropIfUnused(res)
	lk.enter(res.partitionFor(now, lk))
	id, it := c.store.find(res, lk, lk.partition)
	warm = it.usability(now, policy) == fresh
	wanted := warm && it.refresh != refreshByVisitor && it.entry.due(now.Add(ahead), policy) || !warm && evenCold
	started = wanted && res.flights[id] == nil
	if started {
		c.startReplay(now, res, id, lk)
	}
	return warm, started
}
