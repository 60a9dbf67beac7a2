// Package cache answers shared reads from memory, and makes concurrent misses of one URL
// wait for a single fetch. With a Redis, that is a single fetch for the whole fleet.
//
// The cache has no connection to the origin. To fetch, it lets one request go on through
// the proxy, and hands the caller a [Fill]. The caller shows the Fill the origin's
// response as that passes on its way to the client.
//
// # Terms
//
//   - A lookup is a request with its key worked out (key.go).
//   - A resource is all that is known about one URL. Each of its items is an entry, which
//     is a stored response, or a note about how to fetch one (store.go).
//   - A partition is a group of requests that may share responses (split.go). It remembers
//     the headers by which they vary (vary_memory.go).
//   - A flight is the queue of waiters that want one response. Its leader is the request
//     that it sends to the origin (flight.go, with its states in flight_state.go).
//   - A slot lets a flight fetch on this replica (fetch_limiter.go). A lease lets it
//     fetch for the fleet, and is a lock in Redis (fleet_lease.go).
//   - A request passes when it fetches for itself alone. A hit-for-pass is the note that
//     lets it, after a response that could not be shared (hit_for_pass.go).
//   - A replay is a request that the cache itself sends through the proxy, to refresh an
//     entry in the background (replay.go).
//
// # A miss in a fleet
//
//  1. lookup.go: [Cache.TryLookup] works out the key, and arrive finds no usable entry in
//     memory. miss starts a flight, or joins the one under way. The request is now a
//     waiter, and the caller gets a [Wait] to block in.
//  2. fleet_claim.go: claimShared runs claim.lua of internal/redisstore in the background.
//     If Redis has a copy, adoptCopy checks it against the purge log and answers the
//     waiters with it. If another replica holds the lease, the flight follows: it waits
//     for that replica's notice, and then claims again. Otherwise it wins the lease.
//     applyClaim also has the rarer answers, which follow a failed or unshareable fetch.
//  3. fetch_limiter.go: queueToFetch gets the flight one of the route's slots. A flight
//     that has to queue for one gives up its lease, and claims it again later.
//  4. flight.go: startFetch wakes one waiter as the leader, with a Fill. The caller edits
//     that request (edits.go), so that its response suits everyone, and forwards it.
//  5. fill.go: [Fill.Head] asks rules.go whether the response may be stored. In
//     deliver.go, [Fill.Body] copies it (capture.go), and gives the leader's client what it
//     asked for.
//  6. fill_end.go: store puts the entry in memory, starts step 7 in the background, and
//     finishes the flight, which answers the other waiters.
//  7. fleet_lease.go: publish encrypts the entry (record.go, seal.go) and runs release.lua,
//     which stores it and sends the notice. The flights that follow on other replicas
//     repeat step 2, and find the copy.
//
// Requests with different cookies start in one common partition, since only the response
// can say whether it is public. If it is not, the URL is split (split.go): the copy goes
// to the leader's own partition, and the other waiters start flights in theirs.
//
// If the leader fails or is slow, failure.go paces the next attempt, and waiters get a
// stale copy where that is allowed. If the response cannot be shared, the waiters pass.
// If Redis is down, steps 2 and 7 are left out, and each replica fetches for itself.
//
// # Adding a cache directive
//
// directives.go parses every directive into a map, so a new one needs no parsing. If it is a
// ban, name it in spelling.go, which finds the bans in a malformed field. Read it where it
// takes effect:
//
//   - One that forbids storing a response goes in forbids, in rules.go. Its [Reason] goes
//     in that file too, with a sentence in explain.go and a row in docs/cache.md. If it
//     must count beside CDN-Cache-Control, add it to inheritBans in directives.go.
//   - One that sets how long a response is usable goes in parseFreshness, in freshness.go.
//     A new field of freshness must also go in record.go, or other replicas will lack it.
//     If it is addressed to shared caches, as s-maxage is, decide what it does in controlOf,
//     isPublic, forbids and web.MakePrivate too, which all name s-maxage.
//   - One that a request sends goes in requestDirectivesOf and rejects, in directives.go.
//
// A route's own settings reach this package as a [Policy].
package cache
