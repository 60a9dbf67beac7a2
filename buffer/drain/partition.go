package drain

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/buffer/internal/checkpoint"
	"seawall/buffer/internal/record"
)

const (
	// laneRecords is how many records of one lane are held in memory. Of the rest, only the offsets are.
	laneRecords = 256
	// poolLanes leaves room in a checkpoint for other senders, even beside two addresses that are stuck.
	poolLanes = 320
	// recordOverhead is about what a record takes beside its bytes.
	recordOverhead = 1 << 10
)

// A partition holds the records that have been read from it, and are not finished. The queue's lock guards it.
type partition struct {
	number int32
	// saved is what the next checkpoint starts from. While the partition is being restored,
	// its Heads are those that have not been read yet.
	saved checkpoint.Checkpoint
	next  int64 // the offset to read next
	// missing counts the unfinished records that a restore has not found, until trim reports them.
	missing int64

	lanes      map[string]*lane // by their key
	heads      []*lane          // in the order of their first offsets
	fromPool   map[string]int   // how many lanes each pool has given out
	unfinished int
	records    map[int64]*kgo.Record // those that are in memory
	bytes      int
	wanted     int64 // the offset of a record that is due and not in memory, or -1

	running int
	// changed says that there is something to commit, and awaited that workers wait for that.
	changed bool
	awaited []chan struct{}
	// unrecordedCount grows with each outcome that Redis has not taken. needsRepair says
	// that some of those are not in this process's memory either.
	unrecordedCount int
	needsRepair     bool

	// leaving ends when the partition is to be given up, and ctx when its grace has passed.
	leaving, ctx context.Context
	leave, abort context.CancelFunc
}

// A lane holds one sender's unfinished writes, of which only the first can be sent.
//
// A write that keeps no order has a lane to itself. One address has at most poolLanes such lanes, and
// its further writes wait in its pool, which is a lane that sends nothing.
type lane struct {
	key string
	// pool is that of a write which keeps no order, and is the key of the pool's own lane.
	pool    string
	offsets []int64
	first   progress
	streak  streak
}

func (l *lane) isPool() bool { return l.pool != "" && l.key == l.pool }

// ownKey returns the key of the lane that an unordered write has to itself.
func ownKey(offset int64) string { return "@" + strconv.FormatInt(offset, 10) }

// progress is how far a lane's first write has come.
type progress struct {
	running bool
	// sent says that the origin may have the write.
	sent bool
	// failures counts its tries, and counted those that use up its attempts.
	failures, counted int
	// The write is not tried before its backoff has passed, nor before the time that the origin has named.
	backoffUntil, retryAt time.Time
	client                *string // where it came from, once that has been looked up
}

func (p *progress) due() time.Time {
	if p.retryAt.After(p.backoffUntil) {
		return p.retryAt
	}
	return p.backoffUntil
}

// newPartition returns a partition that goes on from a checkpoint, and is read from an offset that is not after it.
func newPartition(number int32, saved checkpoint.Checkpoint, from int64) *partition {
	p := &partition{
		number: number, saved: saved, next: from, lanes: map[string]*lane{}, records: map[int64]*kgo.Record{}, wanted: -1,
		fromPool: map[string]int{}, changed: true, needsRepair: saved.Unrecorded != nil,
	}
	p.ctx, p.abort = context.WithCancel(context.Background())
	p.leaving, p.leave = context.WithCancel(p.ctx)
	return p
}

// restoring reports whether records before the frontier are still to be read. No write may finish
// until then, or the later ones of its lane would be taken for finished too.
func (p *partition) restoring() bool { return p.next < p.saved.Frontier }

// add takes in the next record, and holds it in memory if the partition has less than room bytes there.
// It returns false if the record was finished before.
func (p *partition) add(r *kgo.Record, room int) bool {
	p.next = r.Offset + 1
	var head *checkpoint.Head
	for len(p.saved.Heads) > 0 && p.saved.Heads[0].Offset <= r.Offset {
		if p.saved.Heads[0].Offset == r.Offset {
			head = &p.saved.Heads[0]
		}
		p.saved.Heads = p.saved.Heads[1:]
	}
	l, old := p.laneOf(r), r.Offset < p.saved.Frontier
	if l == nil && head == nil && old {
		head = p.adopt(r)
	}
	if l == nil && (head != nil || !old) {
		l = p.open(r, head)
	}
	if l != nil {
		l.offsets = append(l.offsets, r.Offset)
		p.unfinished++
		p.offer(r, room)
	}
	if old && !p.restoring() && p.saved.Orphans != nil {
		p.missing, p.saved.Orphans = max(p.saved.Unfinished-int64(p.unfinished), 0), nil
	}
	return l != nil
}

// adopt returns a head for a record that followed one which Kafka has removed, or nil.
func (p *partition) adopt(r *kgo.Record) *checkpoint.Head {
	if p.saved.Orphans == nil {
		return nil
	}
	id := checkpoint.LaneID(cmp.Or(record.PoolOf(r.Key), string(r.Key)))
	i := slices.IndexFunc(p.saved.Orphans, func(h checkpoint.Head) bool { return h.Lane == id && h.Offset < r.Offset })
	if i < 0 {
		return nil
	}
	return &checkpoint.Head{Offset: r.Offset, Pooled: p.saved.Orphans[i].Pooled}
}

// laneOf returns the lane that has a record or would take it, or nil.
func (p *partition) laneOf(r *kgo.Record) *lane {
	if pool := record.PoolOf(r.Key); pool != "" {
		return cmp.Or(p.lanes[ownKey(r.Offset)], p.lanes[pool])
	}
	return p.lanes[string(r.Key)]
}

// open makes the lane that begins with the newest record. head is what the checkpoint says of that, or nil.
func (p *partition) open(r *kgo.Record, head *checkpoint.Head) *lane {
	l := &lane{key: string(r.Key), pool: record.PoolOf(r.Key), first: progress{sent: head != nil && head.Sent}}
	switch {
	case l.pool == "":
	case head != nil && head.Pooled, head == nil && p.fromPool[l.pool] >= poolLanes:
		l.key = l.pool
	default:
		l.key = ownKey(r.Offset)
		p.fromPool[l.pool]++
	}
	p.lanes[l.key], p.heads = l, append(p.heads, l)
	return l
}

// offer holds a record in memory, if it is wanted, or will soon be needed and there is room.
func (p *partition) offer(r *kgo.Record, room int) {
	l := p.laneOf(r)
	if l == nil || p.records[r.Offset] != nil {
		return
	}
	i, found := slices.BinarySearch(l.offsets, r.Offset)
	if found && (r.Offset == p.wanted || p.bytes < room && (i == 0 || i < laneRecords && l.first.failures == 0)) {
		p.records[r.Offset] = record.Clone(r)
		p.bytes += record.Size(r) + recordOverhead
	}
}

func (p *partition) forget(offset int64) {
	if r := p.records[offset]; r != nil {
		p.bytes -= record.Size(r) + recordOverhead
		delete(p.records, offset)
	}
}

// shed frees the memory of a lane that has to wait.
func (p *partition) shed(l *lane, room int) {
	for _, offset := range l.offsets[1:min(len(l.offsets), laneRecords)] {
		p.forget(offset)
	}
	if p.bytes > room {
		p.forget(l.offsets[0])
	}
}

// startable returns the lanes whose writes a checkpoint has room for.
func (p *partition) startable() []*lane {
	if p.restoring() || p.leaving.Err() != nil {
		return nil
	}
	return p.heads[:min(len(p.heads), checkpoint.MaxHeads)]
}

// start gives a lane's first write to a worker.
func (p *partition) start(l *lane) {
	l.first.running = true
	p.running++
	p.saved.Frontier = max(p.saved.Frontier, l.offsets[0]+1)
}

// finish removes a lane's first write.
func (p *partition) finish(l *lane) {
	p.forget(l.offsets[0])
	p.unfinished--
	p.advance(l)
	if l.pool == "" || l.isPool() {
		return
	}
	if p.fromPool[l.pool]--; p.fromPool[l.pool] == 0 {
		delete(p.fromPool, l.pool)
	}
	p.refill(l.pool)
}

// advance takes the first offset out of a lane.
func (p *partition) advance(l *lane) {
	i := p.indexOf(l.offsets[0])
	p.heads = slices.Delete(p.heads, i, i+1)
	if l.offsets, l.first = l.offsets[1:], (progress{}); len(l.offsets) == 0 {
		delete(p.lanes, l.key)
	} else {
		p.heads = slices.Insert(p.heads, p.indexOf(l.offsets[0]), l)
	}
}

// refill gives the first write that waits in a pool a lane of its own.
func (p *partition) refill(pool string) {
	waiting := p.lanes[pool]
	if waiting == nil {
		return
	}
	offset := waiting.offsets[0]
	p.advance(waiting)
	l := &lane{key: ownKey(offset), pool: pool, offsets: []int64{offset}}
	p.lanes[l.key], p.heads = l, slices.Insert(p.heads, p.indexOf(offset), l)
	p.fromPool[pool]++
}

// trim gives up the writes before start, which Kafka has removed, and returns their number.
func (p *partition) trim(start int64) (removed int64) {
	for i := 0; i < len(p.heads) && p.heads[i].offsets[0] < start; {
		if l := p.heads[i]; l.first.running {
			i++
		} else {
			p.saved.Frontier = max(p.saved.Frontier, l.offsets[0]+1)
			p.finish(l)
			removed++
		}
	}
	for _, l := range slices.Clone(p.heads) {
		// A pool is short of lanes if they were removed while no drain ran.
		for l.isPool() && len(l.offsets) > 0 && p.fromPool[l.pool] < poolLanes && (len(p.heads) < checkpoint.MaxHeads || p.fromPool[l.pool] == 0) {
			p.refill(l.pool)
		}
	}
	removed, p.missing = removed+p.missing, 0
	p.saved.Lost += removed
	p.changed = p.changed || removed > 0
	return removed
}

// indexOf returns where in heads a lane that begins at an offset belongs.
func (p *partition) indexOf(offset int64) int {
	i, _ := slices.BinarySearchFunc(p.heads, offset, func(l *lane, offset int64) int { return cmp.Compare(l.offsets[0], offset) })
	return i
}

// checkpoint returns what to commit for a partition that has been restored.
func (p *partition) checkpoint() checkpoint.Checkpoint {
	c := p.saved
	c.Heads = nil
	for _, l := range p.heads[:p.indexOf(c.Frontier)] {
		head := checkpoint.Head{Offset: l.offsets[0], Sent: l.first.sent, Pooled: l.isPool()}
		if len(l.offsets) > 1 && l.offsets[1] < c.Frontier {
			head.Lane = checkpoint.LaneID(l.key)
		}
		c.Heads = append(c.Heads, head)
	}
	c.Unfinished = max(int64(p.unfinished)-(p.next-c.Frontier), int64(len(c.Heads)))
	return c
}

// noteUnrecorded notes that Redis has not taken a write's outcome. status is 0 unless the write is done.
func (p *partition) noteUnrecorded(offset int64, status int) {
	u := checkpoint.Unrecorded{From: offset, Status: status}
	if was := p.saved.Unrecorded; was != nil {
		u.From = min(was.From, offset)
		if u.Status = was.Status; status != 0 && status != was.Status {
			u.Status = 0
		}
	}
	p.saved.Unrecorded = &u
	p.unrecordedCount++
}
