package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"

	"seawall/internal/app/proc"
	"seawall/internal/config"
)

// A contender is one path through one edge.
type contender struct {
	name    string
	edge    *edge
	request func(n int64) string
	status  int
	// forwards says whether the origin must see every request, or none.
	forwards bool
	// fills says that it sees some, as they fill the cache.
	fills bool
	// needsRedis fails the run if the edge has ever decided without Redis.
	needsRedis bool
	// connections, if set, replaces the flag. warmUp is the requests that must come first.
	connections int
	warmUp      int64
	// peers are the contenders whose service this one's is compared with.
	peers []*contender

	turns []turn
}

// A turn is what one contender did in one round. Times are in microseconds.
type turn struct {
	perSecond, p50, p99   float64
	envoy, service, redis float64 // CPU a request
	commands              float64 // of Redis, a request
}

func (t turn) cost() float64          { return t.service + t.redis }
func (t turn) costWithEnvoy() float64 { return t.cost() + t.envoy }

// race gives each contender a turn in every round, so that a slow spell of the
// machine falls on all alike, and prints the medians.
func (l *lab) race(ctx context.Context, contenders []*contender) error {
	all := contenders
	contenders = slices.DeleteFunc(slices.Clone(all), func(c *contender) bool {
		return !slices.ContainsFunc(all, func(o *contender) bool {
			return strings.Contains(o.name, l.only) && (o == c || slices.Contains(o.peers, c))
		})
	})
	for round := range l.rounds + 1 {
		for _, c := range contenders {
			if round == 0 {
				if err := l.warm(ctx, c); err != nil {
					return fmt.Errorf("%s: %w", c.name, err)
				}
				continue
			}
			t, err := l.turn(ctx, c)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			c.turns = append(c.turns, t)
		}
	}
	if err := l.report(contenders); err != nil {
		return err
	}
	for _, c := range contenders {
		if l.profiles != "" && c.peers != nil && c.edge.file != nil {
			if err := l.profile(ctx, c.name, c.edge, l.loadFor(c, 0)); err != nil {
				return fmt.Errorf("profile %s: %w", c.name, err)
			}
		}
	}
	return nil
}

func (l *lab) loadFor(c *contender, d time.Duration) load {
	return load{address: c.edge.address, connections: cmp.Or(c.connections, l.connections), duration: d, request: c.request, status: c.status}
}

func (l *lab) warm(ctx context.Context, c *contender) error {
	work := l.loadFor(c, time.Second)
	if c.warmUp > 0 {
		work.count, work.duration = c.warmUp, 5*time.Minute
	}
	_, err := work.run(ctx)
	return err
}

func (l *lab) turn(ctx context.Context, c *contender) (turn, error) {
	stopEnvoy, stopService := meter(c.edge.envoy), meter(c.edge.service)
	stopRedis := c.edge.redis.meter(ctx)
	began, fetches := time.Now(), l.fetches.Load()
	latencies, err := l.loadFor(c, l.duration).run(ctx)
	elapsed := time.Since(began)
	envoyCPU, envoyErr := stopEnvoy()
	serviceCPU, serviceErr := stopService()
	redisCPU, commands, redisErr := stopRedis()
	if err := errors.Join(err, envoyErr, serviceErr, redisErr); err != nil {
		return turn{}, err
	}
	n := len(latencies)
	fetches = l.fetches.Load() - fetches
	if c.forwards && fetches != int64(n) || !c.forwards && !c.fills && fetches != 0 {
		return turn{}, fmt.Errorf("the origin saw %d of %d requests", fetches, n)
	}
	if c.needsRedis && c.edge.lostRedis() {
		return turn{}, errors.New("it lost Redis")
	}
	micros := func(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
	return turn{
		perSecond: float64(n) / elapsed.Seconds(), p50: micros(latencies[n/2]), p99: micros(latencies[n*99/100]),
		envoy: micros(envoyCPU) / float64(n), service: micros(serviceCPU) / float64(n),
		redis: micros(redisCPU) / float64(n), commands: commands / float64(n),
	}, nil
}

// meter returns a function that says how much CPU p has used since this call.
func meter(p *proc.Process) func() (time.Duration, error) {
	before, _, beforeErr := usage(p)
	return func() (time.Duration, error) {
		after, _, err := usage(p)
		return after - before, errors.Join(beforeErr, err)
	}
}

func (l *lab) report(contenders []*contender) error {
	fmt.Printf("\nMedians of %d rounds of %s, %d connections. CPU is in microseconds a request.\n", l.rounds, l.duration, l.connections)
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	ratio := "ratio (range), and with Envoy"
	if l.wholePath {
		ratio = "ratio of all the CPU (range)"
	}
	fmt.Fprintln(out, "path\treq/s\tp50 ms\tp99 ms\tEnvoy CPU\tservice CPU\tRedis CPU\tRedis commands\t"+ratio)
	for _, c := range contenders {
		over := func(value func(round int, t turn) float64) []float64 {
			values := make([]float64, len(c.turns))
			for round, t := range c.turns {
				values[round] = value(round, t)
			}
			slices.Sort(values)
			return values
		}
		median := func(value func(turn) float64) float64 {
			return median(over(func(_ int, t turn) float64 { return value(t) }))
		}
		fmt.Fprintf(out, "%s\t%.0f\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\t%.3f\t", c.name,
			median(func(t turn) float64 { return t.perSecond }),
			median(func(t turn) float64 { return t.p50 / 1000 }), median(func(t turn) float64 { return t.p99 / 1000 }),
			median(func(t turn) float64 { return t.envoy }), median(func(t turn) float64 { return t.service }),
			median(func(t turn) float64 { return t.redis }), median(func(t turn) float64 { return t.commands }))
		for _, peer := range c.peers {
			ratios := over(func(round int, t turn) float64 { return t.cost() / peer.turns[round].cost() })
			ratiosWithEnvoy := over(func(round int, t turn) float64 { return t.costWithEnvoy() / peer.turns[round].costWithEnvoy() })
			if l.wholePath {
				fmt.Fprintf(out, "%s of %s\t", withRange(ratiosWithEnvoy), peer.name)
			} else {
				fmt.Fprintf(out, "%s, %.2f of %s\t", withRange(ratios), ratiosWithEnvoy[len(ratiosWithEnvoy)/2], peer.name)
			}
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}

// withRange prints the median of some sorted values, and their range.
func withRange(sorted []float64) string {
	return fmt.Sprintf("%.2f (%.2f to %.2f)", sorted[len(sorted)/2], sorted[0], sorted[len(sorted)-1])
}

func (l *lab) profile(ctx context.Context, name string, e *edge, work load) error {
	work.duration = 8 * time.Second
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		_, err := work.run(ctx)
		return err
	})
	group.Go(func() error {
		profile, err := e.admin(ctx, "/debug/pprof/profile?seconds=8")
		if err != nil {
			return err
		}
		name := strings.NewReplacer(" ", "-", ",", "", ":", "").Replace(name)
		return errors.Join(os.MkdirAll(l.profiles, 0o750), os.WriteFile(filepath.Join(l.profiles, name+".pprof"), profile, 0o600))
	})
	return group.Wait()
}

func (e *edge) lostRedis() bool {
	return strings.Contains(cmp.Or(e.service, e.envoy).Output(), "ERROR")
}

// admin returns a page of Seawall's admin port.
func (e *edge) admin(ctx context.Context, path string) ([]byte, error) {
	return fetch(ctx, e.file.Listen.Admin, path)
}

func fetch(ctx context.Context, from config.Address, path string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+from.Address+path, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}
