package cache

import (
	"bytes"
	"encoding/gob"
	"time"

	"seawall/cache/internal/redisstore"
	"seawall/internal/web"
)

// meta is an entry without its body, as Redis holds it. One without a Status
// only says by which headers the responses of a partition are stored or, if it has
// no Vary either, that the URL is split.
//
// It is a stored format: a field may be added, but never renamed or retyped. The
// encoding is gob, since a header's value need not be valid UTF-8. A copy that lacks a
// new field gives it its zero value, which for a duration is not the same as unset.
type meta struct {
	Status     int
	Header     [][2]string
	Vary, Tags []string
	HeadOnly   bool
	Public     bool
	Authorized bool
	VaryAdded  bool

	Took, Age, InitialAge              time.Duration
	Lifetime, WhileRevalidate, IfError time.Duration
	// VariantsFor is how much longer the variants of a partition are usable.
	VariantsFor time.Duration
}

// records returns what Redis is to hold for an entry of a partition. variantsUntil is
// that of the partition's item, if its responses vary.
func (e *entry) records(now time.Time, at location, partition digest, policy *Policy, variantsUntil time.Time) []redisstore.Record {
	m := meta{
		Status: e.status, Vary: e.vary, Tags: e.tags, HeadOnly: e.headOnly, Public: e.public, Authorized: e.authorized,
		VaryAdded: e.varyAdded,
		Took:      e.received.Sub(e.fetched), Age: now.Sub(e.received),
		Lifetime: e.lifetime, WhileRevalidate: e.whileRevalidate, IfError: e.ifError, InitialAge: e.initialAge,
	}
	for _, f := range e.header {
		m.Header = append(m.Header, [2]string{f.Name, f.Value})
	}
	ttl := e.usableFor(now, policy)
	records := []redisstore.Record{seal(at, e.id, redisstore.Record{Version: e.version, Meta: m.encode(), Body: e.body, TTL: ttl})}
	if e.id != partition {
		m = meta{Vary: e.vary, VariantsFor: max(variantsUntil.Sub(now), -varyMemory)}
		ttl = max(ttl, m.VariantsFor+varyMemory)
		records = append(records, seal(at, partition, redisstore.Record{Version: e.version, Meta: m.encode(), TTL: ttl}))
	}
	return records
}

// splitRecord tells the replicas that wait for the response at id that the URL is split.
func splitRecord(at location, id digest, version string) redisstore.Record {
	return seal(at, id, redisstore.Record{Version: version, Meta: meta{}.encode(), TTL: splitLifetime})
}

func (m meta) encode() []byte {
	var out bytes.Buffer
	_ = gob.NewEncoder(&out).Encode(m) // Every field is of a type that gob can encode.
	return out.Bytes()
}

// entryOf decodes a shared copy. held is how long Redis had kept it at the time asked.
// Ages travel as durations, so the clocks of the replicas need not agree. For a record
// that holds no response, the entry's lifetime is that of the partition's variants.
func entryOf(at location, id digest, r redisstore.Record, asked time.Time, held time.Duration) (*entry, error) {
	r, err := unseal(at, id, r)
	if err != nil {
		return nil, err
	}
	var m meta
	if err := gob.NewDecoder(bytes.NewReader(r.Meta)).Decode(&m); err != nil {
		return nil, err
	}
	received := asked.Add(-held - m.Age)
	e := &entry{
		id: id, version: r.Version, status: m.Status, body: r.Body, vary: m.Vary, tags: m.Tags,
		headOnly: m.HeadOnly, public: m.Public, authorized: m.Authorized, varyAdded: m.VaryAdded,
		fetched: received.Add(-m.Took), received: received, jitter: newJitter(),
		freshness: freshness{lifetime: m.Lifetime, whileRevalidate: m.WhileRevalidate, ifError: m.IfError, initialAge: m.InitialAge},
	}
	if m.Status == 0 {
		e.lifetime = m.VariantsFor
	}
	for _, f := range m.Header {
		e.header = append(e.header, web.Field{Name: f[0], Value: f[1]})
	}
	return e, nil
}
