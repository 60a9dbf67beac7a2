package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

const ms = time.Millisecond

// A group is faults of which a plan has at most one, since they act on the same thing.
type group struct {
	weight int // how often it is drawn
	kinds  []Kind
	// lengths are how long one of them may last once all of the plan's faults are in force.
	// Groups share some lengths, so that faults often end together, as when a node reboots.
	lengths []time.Duration
}

var (
	brief = []time.Duration{400 * ms, 400 * ms, 2000 * ms, 3500 * ms}
	usual = []time.Duration{2000 * ms, 3500 * ms, 5000 * ms}
	long  = []time.Duration{3500 * ms, 5000 * ms}

	groups = []group{
		{24, []Kind{RedisDown, RedisDown, RedisEmpty, RedisEmpty, RedisEmpty, RedisRecent, RedisRecent, RedisPresale, RedisPresale,
			RedisFlushed, RedisFrozen, RedisFrozen, RedisFailover, RedisSentinel, RedisFull, RedisFull, RedisNoClient}, usual},
		{7, []Kind{LinksSlow, LinksCut, LinkDown}, long},
		{8, []Kind{ReplicaKilled}, brief},
		{6, []Kind{ReplicaRestarted, ReplicaRestarted, ReplicaRestarted, ReplicasRolled}, brief},
		{3, []Kind{ReplicaThrottled}, long},
		{10, []Kind{RoomsOpened, RoomsOpened, RoomsOpened, RoomsPaused, RoomsClosed}, long},
		{2, []Kind{RoomsResized}, long},
		{4, []Kind{FileReloaded, FileBroken, KeysRotated}, usual},
		{3, []Kind{OriginFailing, OriginSlow, OriginMisspells}, long},
		{2, []Kind{GuardBlind}, long},
		{1, []Kind{KafkaKilled}, usual},
		{2, []Kind{DrainKilled}, usual},
	}
)

// A step is one fault of a plan.
type step struct {
	kind          Kind
	delay, length time.Duration
	choice        int // decides what else there is to choose, such as the replica
}

// A plan is the faults that are in force together.
type plan []step

// draw picks two or three faults that can be staged together, of the kinds that are allowed.
func draw(random *rand.Rand, allowed func(Kind) bool) (p plan) {
	var urn []int
	for i, g := range groups {
		urn = append(urn, slices.Repeat([]int{i}, g.weight)...)
	}
	for size := min(2+random.IntN(3), 3); len(p) < size; {
		i := urn[random.IntN(len(urn))]
		g := groups[i]
		s := step{
			kind:   g.kinds[random.IntN(len(g.kinds))],
			delay:  []time.Duration{0, 0, 700 * ms, 1500 * ms}[random.IntN(4)],
			length: g.lengths[random.IntN(len(g.lengths))],
			choice: random.IntN(1 << 16),
		}
		if allowed(s.kind) && !slices.ContainsFunc(p, func(t step) bool { return clash(s.kind, t.kind) || clash(t.kind, s.kind) }) {
			p, urn = append(p, s), slices.DeleteFunc(urn, func(j int) bool { return j == i })
		}
	}
	return p
}

// clash reports whether two faults of different groups cannot be in one plan.
func clash(a, b Kind) bool {
	switch a {
	case ReplicasRolled:
		// Once Redis and every replica have forgotten the line, nothing can restore it.
		// Any other plan restarts at most two of the three.
		return b.losesData() || b == ReplicaKilled || b == ReplicaThrottled
	case RedisSentinel:
		// Replicas connect to the address that Sentinel names, so there is no link to break.
		return b == LinksSlow || b == LinksCut || b == LinkDown
	}
	return false
}

func anyKind(Kind) bool { return true }

// planOf returns the plan of a seed's episode.
func planOf(seed uint64) plan { return draw(rand.New(rand.NewPCG(seed, 0)), anyKind) }

func (p plan) has(kind Kind) bool {
	return slices.ContainsFunc(p, func(s step) bool { return s.kind == kind })
}

func (p plan) String() string {
	var kinds []string
	for _, s := range p {
		kinds = append(kinds, string(s.kind))
	}
	return strings.Join(kinds, " + ")
}

// TestPlans looks at the seeds of make test-slow. With -v, it lists them.
func TestPlans(t *testing.T) {
	drawn := map[Kind]int{}
	for seed := uint64(1); seed <= 200; seed++ {
		p := planOf(seed)
		t.Logf("seed %d: %v", seed, p)
		if len(p) < 2 || len(p) > 3 || !slices.Equal(p, planOf(seed)) {
			t.Errorf("seed %d drew %+v, and then %+v", seed, p, planOf(seed))
		}
		forgetting := 0
		for _, s := range p {
			drawn[s.kind]++
			forgetting += map[Kind]int{ReplicaKilled: 1, ReplicaRestarted: 1, ReplicasRolled: fleetSize}[s.kind]
		}
		if forgetting >= fleetSize && slices.ContainsFunc(p, func(s step) bool { return s.kind.losesData() }) {
			t.Errorf("seed %d leaves no replica that knows the line: %v", seed, p)
		}
	}
	for kind := range new(stage).acts() {
		if drawn[kind] < 2 {
			t.Errorf("%q is drawn %d times", kind, drawn[kind])
		}
	}
}

// TestCISeedsAreVaried fails when a change to the odds calls for other seeds.
func TestCISeedsAreVaried(t *testing.T) {
	seeds, err := parseSeeds(ciSeeds)
	if err != nil {
		t.Fatal(err)
	}
	for _, together := range [][]Kind{
		{RedisEmpty, ReplicaKilled, ReplicaRestarted}, {RedisEmpty, ReplicaKilled, RoomsOpened}, {RedisRecent, LinkDown},
		{RedisFrozen, ReplicaThrottled}, {RedisFull, KeysRotated}, {RedisSentinel, DrainKilled},
		{LinksSlow, OriginSlow}, {GuardBlind, FileBroken}, {KafkaKilled, ReplicaRestarted, RoomsClosed},
	} {
		if !slices.ContainsFunc(seeds, func(seed uint64) bool {
			return !slices.ContainsFunc(together, func(k Kind) bool { return !planOf(seed).has(k) })
		}) {
			t.Errorf("none of the seeds %s draws %q", ciSeeds, together)
		}
	}
}

// parseSeeds reads a list such as 3,10-12.
func parseSeeds(list string) (seeds []uint64, err error) {
	for item := range strings.SplitSeq(list, ",") {
		if !strings.Contains(item, "-") {
			item += "-" + item
		}
		var first, last uint64
		if _, err := fmt.Sscanf(item+"\n", "%d-%d\n", &first, &last); err != nil || last < first {
			return nil, fmt.Errorf("expected seeds such as 3,10-12, but found %q", list)
		}
		for seed := first; seed <= last; seed++ {
			seeds = append(seeds, seed)
		}
	}
	return seeds, nil
}

func TestParseSeeds(t *testing.T) {
	if got, err := parseSeeds("3,10-12"); err != nil || !slices.Equal(got, []uint64{3, 10, 11, 12}) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, list := range []string{"", "5-3", "1,x", "1-2-3"} {
		if got, err := parseSeeds(list); err == nil {
			t.Errorf("%q gave %v", list, got)
		}
	}
}
