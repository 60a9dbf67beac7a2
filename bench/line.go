package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"text/tabwriter"
	"time"

	"seawall/internal/loop"
)

const (
	lineCapacity, lineSession = 1500, 10 * time.Second
	arrivalTime, idleTime     = time.Minute, 30 * time.Second
	saleTime                  = 2 * time.Minute

	lineConfig = `
admin_token_file: admin.token
rooms: {sale: {capacity: %d, rate: 250/s, session: %s, max_waiting: 20000000, opens_at: 2100-01-01T00:00:00Z%s}}
routes: [{match: {prefix: /buy}, room: sale}]
`
)

// lineSuite sends crowds through two replicas on one Redis. Each joins before
// the opening, waits while the room is paused, and then has two minutes of sale.
func lineSuite(ctx context.Context, l *lab) error {
	table, runs := [][]string{}, 0
	for _, run := range []*sale{
		{name: "10,000", size: 10_000},
		{name: "20,000 through Envoy", size: 20_000, envoy: true},
		{name: "140,000 with a cap and lanes", size: 140_000, fair: true},
		{name: "1,000,000", size: 1_000_000},
		{name: "ten million", size: 100_000, silent: 9_900_000},
	} {
		if !strings.Contains(run.name, l.only) {
			continue
		}
		run.lab = l
		if err := run.play(ctx); err != nil {
			return fmt.Errorf("%s: %w", run.name, err)
		}
		l.KillAll()
		for i, row := range run.rows {
			if i == len(table) {
				table = append(table, append([]string{row[0]}, make([]string, runs)...))
			}
			table[i] = append(table[i], row[1])
		}
		runs++
	}
	fmt.Println()
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range table {
		fmt.Fprintln(out, strings.Join(row, "\t"))
	}
	return out.Flush()
}

// A sale is one crowd's run. Any failure cancels its context, with the cause.
type sale struct {
	name string
	size int
	// silent visitors join beside those, and never poll, since two cores cannot carry their polls.
	silent int
	envoy  bool
	fair   bool // each visitor counts for an address of its own, which takes more memory than a code

	*lab
	*crowd
	ctx      context.Context
	fail     context.CancelCauseFunc
	store    *redisServer
	replicas []*edge
	rows     [][2]string
}

func (s *sale) row(name, format string, args ...any) {
	s.rows = append(s.rows, [2]string{name, fmt.Sprintf(format, args...)})
}

func (s *sale) must(value float64, err error) float64 {
	if err != nil {
		s.fail(err)
	}
	return value
}

func (s *sale) play(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute+time.Duration(s.silent)*200*time.Microsecond)
	defer cancel()
	s.ctx, s.fail = context.WithCancelCause(ctx)
	callers, err := s.start()
	if err != nil {
		return err
	}
	empty := s.must(s.store.info(s.ctx, "Memory", "used_memory"))
	s.crowd = newCrowd(s.size, arrivalTime, lineSession)
	acting, stop := context.WithCancel(s.ctx)
	stopped := make(chan struct{})
	go func() { s.run(acting, callers, s.fail); close(stopped) }()

	s.row("visitors", "%s", s.name)
	s.joinSilently(callers)
	s.arrive()
	s.idle(empty)
	s.selling.Store(int64(s.now()))
	s.steer("resume")
	loop.Sleep(s.ctx, saleTime)
	stop()
	<-stopped
	err = s.judge()
	if s.silent > 0 {
		s.strain(callers[0])
	}
	return errors.Join(context.Cause(s.ctx), err)
}

// start runs Redis and the replicas, and returns the crowd's connections.
func (s *sale) start() (callers []caller, err error) {
	if s.store, err = s.startRedis(s.ctx); err != nil {
		return nil, err
	}
	var settings string
	if s.fair {
		file, err := s.writeCodes(1000)
		if err != nil {
			return nil, err
		}
		settings = ", places_per_ip: 4, lanes: {fans: {share: 50%, codes_file: " + file + "}}"
	}
	for range 2 {
		replica, err := s.seawall(s.ctx, s.store.config()+fmt.Sprintf(lineConfig, lineCapacity, lineSession, settings))
		if err != nil {
			return nil, err
		}
		s.replicas = append(s.replicas, replica)
		call, err := asEnvoy(s.ctx, replica)
		for range 4 * s.connections {
			if err == nil && s.envoy {
				call, err = throughEnvoy(s.ctx, replica)
			}
			callers = append(callers, call)
		}
		if err != nil {
			return nil, err
		}
	}
	return callers, nil
}

func (s *sale) arrive() {
	s.await(func() bool { return s.joined.Load() == int64(s.size) })
	cpu := func(e *edge) float64 {
		used, _, err := usage(e.service)
		return s.must(used.Seconds(), err)
	}
	s.row("joining took, s", "%.0f", s.now().Seconds())
	s.row("cores to join in a minute: sidecars, Redis", "%.2f, %.2f",
		(cpu(s.replicas[0])+cpu(s.replicas[1]))/arrivalTime.Seconds(), cpu(&edge{service: s.store.Process})/arrivalTime.Seconds())
}

func (s *sale) idle(emptyRedis float64) {
	s.steer("pause")
	s.steer("set", "--opens-at", "now")
	s.await(func() bool { return s.ranked.Load() == int64(s.size) })

	began, polls, commands := time.Now(), s.polls.Load(), s.must(s.store.commands(s.ctx))
	loop.Sleep(s.ctx, idleTime)
	commands = s.must(s.store.commands(s.ctx)) - commands
	s.row("idle: polls a second, asked for and made", "%.0f, %.0f",
		s.pollsAsked(), float64(s.polls.Load()-polls)/time.Since(began).Seconds())
	s.row("idle: Redis commands a second", "%.1f", commands/time.Since(began).Seconds())
	s.row("idle: Redis bytes a waiter", "%.0f", (s.must(s.store.info(s.ctx, "Memory", "used_memory"))-emptyRedis)/float64(s.size+s.silent))

	live, peak, err := s.replicas[0].memory(s.ctx)
	s.row("idle: a replica's live heap, peak resident, MiB", "%.1f, %d", s.must(live, err)/mib, peak/mib)
}

// pollsAsked returns the polls a second that all waiters were asked for. The shuffle makes those who poll a fair sample.
func (s *sale) pollsAsked() float64 {
	return float64(s.asked.Load()) / 1e6 * float64(s.size+s.silent) / float64(s.size)
}

func (s *sale) judge() error {
	in, end := s.admittedVisitors(), s.now()
	most := mostInside(in)
	passed, longest := s.overtaken(in, end)
	s.row("sale: admitted", "%d", len(in))
	s.row("sale: most inside, of 1500", "%d", most)
	s.row("sale: passed by over 2 s; longest lead", "%d; %.1f s", passed, longest.Seconds())
	s.row("sale: lapsed; tickets that bought twice", "%d; %d", s.lapsed.Load(), s.reentered.Load())
	s.row("estimate error: median / p90 / in range", "%s", s.estimateError(end))
	if most > lineCapacity {
		return fmt.Errorf("%d were inside at once", most)
	}
	return nil
}

func (s *sale) steer(action string, flags ...string) {
	args := append([]string{"room", action, "sale", "--config", s.replicas[0].path}, flags...)
	if out, err := exec.CommandContext(s.ctx, s.sidecar, args...).CombinedOutput(); err != nil {
		s.fail(fmt.Errorf("%s: %w: %s", action, err, out))
	}
}

func (s *sale) await(holds func() bool) {
	for !holds() && s.ctx.Err() == nil {
		loop.Sleep(s.ctx, 100*time.Millisecond)
	}
}
