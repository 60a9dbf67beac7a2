// Command bench measures Seawall behind a real Envoy, beside its peers, in one
// run. All load goes to loopback, and is bounded in count or in time.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	envoy, sidecar    string
	library, released string
	redis, ratelimit  string
	kafka             string
	varnish, nginx    string
	rounds            int
	duration          time.Duration
	connections       int
	backlog           int64
	only              string
	profiles, chart   string
}

// A suite is one table of results.
type suite struct {
	name string
	run  func(context.Context, *lab) error
}

func main() {
	var opts options
	flag.StringVar(&opts.envoy, "envoy", "envoy", "Envoy's program")
	flag.StringVar(&opts.sidecar, "sidecar", "bin/extproc", "Seawall's program")
	flag.StringVar(&opts.library, "module", "bin/libseawall.so", "Seawall's module")
	flag.StringVar(&opts.released, "released", "bin/extproc-first", "the program of Seawall's first release")
	flag.StringVar(&opts.redis, "redis", "redis-server", "Redis's program")
	flag.StringVar(&opts.ratelimit, "ratelimit", "ratelimit", "the program of envoyproxy/ratelimit")
	flag.StringVar(&opts.varnish, "varnish", "varnishd", "Varnish's program")
	flag.StringVar(&opts.nginx, "nginx", "nginx", "nginx's program")
	flag.StringVar(&opts.kafka, "kafka", "kafka", "a program that runs a class of Kafka's")
	flag.IntVar(&opts.rounds, "rounds", 5, "rounds, in each of which every contender has a turn")
	flag.DurationVar(&opts.duration, "duration", 3*time.Second, "the length of a turn")
	flag.IntVar(&opts.connections, "connections", 64, "client connections")
	flag.Int64Var(&opts.backlog, "backlog", 1_000_000, "the writes in the largest backlog, to which the others are scaled")
	flag.StringVar(&opts.only, "only", "", "run only the contenders whose name holds this text")
	flag.StringVar(&opts.profiles, "profiles", "", "a folder for a CPU profile of the sidecar, from one more turn")
	flag.StringVar(&opts.chart, "chart", "", "a file for the SVG of the suite spike")
	names := flag.String("suites", "module,workers,fills,cpu,limits,stampede,writes,accepting,draining,backlog,growth,patterns,loading,overload,shedding,spike,memory,line,codes,rooms", "the suites to run")
	floor := flag.String("floor", "", "serve as the floor at this address, and do nothing else")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if *floor != "" {
		err = serveFloor(ctx, *floor)
	} else {
		err = runSuites(ctx, opts, strings.Split(*names, ","))
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func runSuites(ctx context.Context, opts options, names []string) error {
	suites := []suite{
		{"module", moduleSuite}, {"workers", workersSuite}, {"fills", fillsSuite},
		{"cpu", cpuSuite}, {"limits", limitsSuite}, {"stampede", stampedeSuite}, {"writes", writesSuite}, {"growth", growthSuite},
		{"patterns", patternsSuite}, {"loading", loadingSuite}, {"overload", overloadSuite}, {"spike", spikeSuite},
		{"memory", memorySuite}, {"line", lineSuite}, {"accepting", acceptingSuite}, {"draining", drainingSuite}, {"backlog", backlogSuite},
		{"codes", codesSuite}, {"rooms", roomsSuite}, {"shedding", sheddingSuite},
	}
	for _, name := range names {
		i := slices.IndexFunc(suites, func(s suite) bool { return s.name == name })
		if i < 0 {
			return fmt.Errorf("there is no suite %q", name)
		}
		l, err := newLab(ctx, opts)
		if err != nil {
			return err
		}
		err = suites[i].run(ctx, l)
		l.Close()
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
