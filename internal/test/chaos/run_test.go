package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

// ciSeeds are those of make test. Each of the first 200 is in make test-slow.
const ciSeeds = "53,4,5,12,31,35,54,55,73"

// ciModuleSeed is the one episode that make test also runs on modules. It kills one replica and restarts another.
const ciModuleSeed = 31

var (
	modules  = flag.Int("modules", 0, "how many of the replicas are modules; the others are sidecars, unless SEAWALL_TEST_MODULE is set")
	seedList = flag.String("seeds", ciSeeds, "the episodes to run, such as 3,10-12")
	binary   = flag.String("extproc", "", "run this `program` in place of a build of the source")
	length   = flag.Duration("soak", 0, "run TestSoak for this long, on the first of the seeds")
)

func prepare(t *testing.T) ([]uint64, *shared) {
	seeds, err := parseSeeds(*seedList)
	rig.Must(t, err)
	if *binary != "" {
		rig.UseExtproc(*binary)
	}
	sh := startShared(t)
	rig.Tool(t, "extproc") // so that no episode's clock runs during the build
	return seeds, sh
}

// TestOverlappingFaults runs an episode for each seed, each on a fleet of its own.
func TestOverlappingFaults(t *testing.T) {
	seeds, sh := prepare(t)
	episode := func(name string, seed uint64, modules int) {
		if modules > 0 || rig.UsesModule(t) {
			rig.Tool(t, "module")
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := planOf(seed)
			t.Log(p)
			s := startStage(t, sh, seed, p, modules)
			// A no-show keeps a seat empty for ten seconds, so only some episodes have one.
			s.crowd.noShow.Store(seed%4 == 0)
			s.finish(s.round(p))
		})
	}
	for _, seed := range seeds {
		episode(fmt.Sprint("seed_", seed), seed, *modules)
	}
	if *seedList == ciSeeds && *modules == 0 && !rig.UsesModule(t) {
		episode(fmt.Sprint("modules_seed_", ciModuleSeed), ciModuleSeed, fleetSize)
	}
}

// TestSoak stages one plan after another on the same fleet, and watches it for growth.
func TestSoak(t *testing.T) {
	if *length == 0 {
		t.Skip("it needs -soak")
	}
	const fewestReadings = 6
	seeds, sh := prepare(t)
	s := startStage(t, sh, seeds[0], nil, *modules)
	s.spared = 1
	gauges := gaugesOf(s.slots[0].AdminPort, s.drain.AdminPort)
	if s.slots[0].InModule() {
		gauges = append(gauges, moduleGauges(t, s.slots[0])...)
	}
	random := rand.New(rand.NewPCG(seeds[0], 0))
	recovered := true
	for recovered && (s.now() < *length || len(gauges[0].readings) < fewestReadings) {
		recovered = s.round(draw(random, func(k Kind) bool { return k != RedisSentinel && k != DrainKilled }))
		for _, g := range gauges {
			g.readings = append(g.readings, g.read())
			t.Logf("at %v, %s: %.0f", s.now().Round(time.Second), g.name, g.readings[len(g.readings)-1])
		}
	}
	for _, g := range gauges { // first, since finish may end the test
		g.judge(t)
	}
	s.finish(recovered)
}

// startStage starts a fleet for a plan, and a crowd that fills its rooms.
func startStage(t *testing.T, sh *shared, seed uint64, p plan, modules int) *stage {
	s := &stage{clock: clock{time.Now()}}
	s.shop = &origin{clock: s.clock}
	s.fleet = startFleet(t, sh, s.shop, p, modules)
	s.redis.presale = s.redis.master.Snapshot()
	t.Cleanup(s.background.Wait)
	s.watchForStalls(t.Context())
	s.crowd = startCrowd(s.fleet, s.shop, seed)
	s.await("the rooms are full", func() bool {
		admitted := map[string]int{}
		for _, call := range s.crowd.log.read() {
			if call.admitted() {
				admitted[call.Room]++
			}
		}
		return admitted["sale"] >= capacity && admitted["club"] >= capacity
	})
	s.crowd.gathering.Store(false)
	return s
}

// round stages a plan, and reports whether the clients saw the fleet recover from it.
func (s *stage) round(p plan) (recovered bool) {
	// The line moves on after the snapshot, so that Redis has something to lose.
	s.redis.recent = s.redis.master.Snapshot()
	time.Sleep(time.Second)
	within(patience/3, s.bothRoomsHaveALine) // chance may have emptied one just now
	s.play(p)
	ended := s.now()
	// Sessions that were wrongly forgotten show only when the fleet stops presuming them.
	time.Sleep(bounds.Session)
	return within(patience, func() bool { return len(unrecovered(s.crowd.log.read(), bounds, ended, never)) == 0 })
}

// bothRoomsHaveALine reports whether each room has just told a visitor that others are ahead of it.
func (s *stage) bothRoomsHaveALine() bool {
	rooms, since := map[string]bool{}, s.now()-300*ms
	for _, call := range s.crowd.log.read() {
		if call.Sent > since && call.Ahead != nil && *call.Ahead > 0 {
			rooms[call.Room] = true
		}
	}
	return rooms["sale"] && rooms["club"]
}

// finish lets everyone in the line have their turn, and then judges the run.
func (s *stage) finish(recovered bool) {
	lacks := func(violation Violation) bool {
		s.listWrites()
		return slices.ContainsFunc(Check(s.logs(), bounds).Findings, func(f Finding) bool { return f.Violation == violation })
	}
	settles := func(violation Violation, limit time.Duration) {
		for deadline := time.Now().Add(limit); lacks(violation) && time.Now().Before(deadline); {
			time.Sleep(400 * ms)
		}
	}
	if recovered {
		settles(Vacuous, patience/3) // chance may have left a promise untried so far
		s.crowd.drainLine(patience)
	} else {
		s.crowd.drainLine(patience / 3) // it has failed already, perhaps in the line
	}
	settles(LostWrite, patience) // the drain may have a backlog
	s.crowd.followUp()
	s.listWrites() // it is read last, so that it has all that any receipt has told of

	logs := s.logs()
	report := Check(logs, bounds)
	s.t.Logf("from %s on:\n%s%+v", s.start.Format("15:04:05.000"), logs.Timeline(), report.Totals)
	for _, story := range logs.Explain(report.Findings) {
		s.t.Error(story)
	}
}

func (s *stage) logs() Logs {
	return Logs{
		Calls: s.crowd.log.read(), Gala: s.crowd.gala.read(), Arrivals: s.shop.log.read(), Commands: s.commands.read(), Letters: s.letters,
		Faults: s.faults.read(), Restarts: s.restarts.read(),
	}
}
