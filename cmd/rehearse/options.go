package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// These bound a rehearsal, so that a mistyped number is refused.
const (
	maxRate     = 100_000
	maxArrivals = 50_000_000
	maxVisitors = 100_000
	maxInFlight = 100_000
	maxDuration = time.Hour
	maxTimeout  = 5 * time.Minute
)

type options struct {
	scenario             scenario
	rate, peak, visitors int
	duration             time.Duration
	room                 string
	habits               habits
	scriptAddresses      int
	defences             defences

	url, path, method, body, ca string
	headers                     []string
	expected                    expectation

	timeout    time.Duration
	inFlight   int
	thresholds thresholds

	out, envoy, sidecar string
}

// command reads the command line, and calls do with options that make sense.
func command(do func(*options) error) *cobra.Command {
	o := new(options)
	cmd := &cobra.Command{
		Use:           "rehearse steady|spike|stampede|sale|script",
		Short:         "Play a scenario of load against a local stack, or against an edge that is your own.",
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.complete(args, cmd.Flags().Changed); err != nil {
				return err
			}
			if err := o.check(); err != nil {
				return err
			}
			return do(o)
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&o.url, "url", "", "an edge that is your own (default: a local stack)")
	f.StringVar(&o.path, "path", "", "the path and query (default: those of --url, or the scenario's)")
	f.StringVar(&o.method, "method", "", "the method (default: GET, or POST with --body)")
	f.StringArrayVarP(&o.headers, "header", "H", nil, "a header, as 'Name: value'; may be repeated")
	f.StringVar(&o.body, "body", "", "the body, or @FILE")
	f.StringVar(&o.expected.redirect, "expect-redirect", "", "the start of the path or URL to which the shop redirects a request that has succeeded")
	f.StringVar(&o.expected.text, "expect-text", "", "text that is in the body of an answer only if the request has succeeded")
	f.StringVar(&o.ca, "ca", "", "the PEM file of a private authority")
	f.IntVar(&o.rate, "rate", 50, "requests a second, or in a sale, arriving visitors")
	f.IntVar(&o.peak, "peak", 0, "requests a second in the middle third of a spike (default: ten times --rate)")
	f.DurationVar(&o.duration, "duration", 0, "how long the load lasts (default: 15s, or for a sale at most 2m)")
	f.IntVar(&o.visitors, "visitors", 300, "the size of the crowd in a stampede or a sale, or 1000 against a script")
	f.StringVar(&o.room, "room", "sale", "the waiting room of a sale")
	f.DurationVar(&o.habits.stay, "stay", 0, "how long a sale's visitors take to buy, each from half to one and a half times this")
	f.Var(&o.habits.noShows, "no-shows", "the share of a sale's visitors who stop polling once they have a place, such as 20%")
	f.Var(&o.habits.idlers, "idlers", "the share of a sale's buyers who let their session expire instead of leaving")
	f.IntVar(&o.scriptAddresses, "script-addresses", 20, "how many addresses the script joins from")
	f.IntVar(&o.defences.placesPerIP, "places-per-ip", 0, "the places_per_ip of the room that meets the script")
	f.DurationVar(&o.defences.work, "work", 0, "that room's proof of work")
	f.DurationVar(&o.defences.maxSession, "max-session", 0, "that room's max_session")
	f.Var(&o.defences.codeShare, "code-share", "give each visitor a code, for a lane with this share, such as 90%")
	f.DurationVar(&o.timeout, "timeout", 10*time.Second, "how long a request may take, from when it was due")
	f.IntVar(&o.inFlight, "in-flight", 10_000, "the most requests under way at once")
	f.DurationVar(&o.thresholds.p99, "max-p99", 0, "fail if the 99th percentile of latency is longer")
	f.Var(&o.thresholds.errors, "max-errors", "fail if a larger share are errors, such as 0.1%")
	f.Var(&o.thresholds.success, "min-success", "fail if a smaller share succeed, such as 99%")
	f.IntVar(&o.thresholds.fetches, "max-fetches", 0, "fail if the origin is asked more often")
	f.StringVar(&o.out, "out", "dist/rehearsal", "where to write, before .json and .html")
	f.StringVar(&o.envoy, "envoy", "envoy", "the local stack's Envoy")
	self, _ := os.Executable() // without it, the default is the extproc on PATH
	f.StringVar(&o.sidecar, "sidecar", filepath.Join(filepath.Dir(self), "extproc"), "the local stack's sidecar")
	// Without this, the help would show 0% as a threshold that holds by default.
	f.Lookup("max-errors").DefValue, f.Lookup("min-success").DefValue = "", ""
	return cmd
}

// complete chooses the scenario, and fills in the defaults that depend on it.
func (o *options) complete(args []string, given func(flag string) bool) error {
	all := scenarios()
	i := slices.IndexFunc(all, func(s scenario) bool { return slices.Equal(args, []string{s.name}) })
	if i < 0 {
		return errors.New("name one scenario: steady, spike, stampede, sale or script (an edge goes after --url, and --help lists the flags)")
	}
	o.scenario = all[i]
	for _, other := range all {
		for _, flag := range other.flags {
			if given(flag) && !slices.Contains(o.scenario.flags, flag) {
				return fmt.Errorf("--%s means nothing to %s", flag, o.scenario.name)
			}
		}
	}
	// An unset variable in a script must not pass for a rehearsal of the real edge.
	if given("url") && o.url == "" {
		return errors.New("--url is empty")
	}
	if given("expect-text") && o.expected.text == "" {
		return errors.New("--expect-text is empty")
	}
	if to := o.expected.redirect; given("expect-redirect") && !strings.HasPrefix(to, "/") && !strings.Contains(to, "://") {
		return errors.New("--expect-redirect must be a path that starts with a slash, or a URL")
	}
	if o.room == "" {
		return errors.New("--room is empty")
	}
	if o.scenario.scripted {
		if err := o.completeScript(given); err != nil {
			return err
		}
	}
	if o.url == "" {
		o.path = cmp.Or(o.path, o.scenario.path)
	}
	if !given("duration") {
		o.duration = o.scenario.duration
	}
	if !given("peak") {
		o.peak = min(10*o.rate, maxRate)
	}
	o.thresholds.given = given
	return nil
}

func (o *options) completeScript(given func(flag string) bool) error {
	if !given("visitors") {
		o.visitors = 1000
	}
	if !given("rate") {
		o.rate = 20
	}
	if !given("stay") {
		o.habits.stay = 8 * time.Second
	}
	if o.url != "" {
		return errors.New("script runs only against the local stack, since each visitor needs an address of its own")
	}
	return within("script-addresses", o.scriptAddresses, 1, 1000)
}

func (o *options) check() error {
	err := cmp.Or(
		within("rate", o.rate, 1, maxRate),
		within("peak", o.peak, o.rate, maxRate),
		within("visitors", o.visitors, 1, maxVisitors),
		within("in-flight", o.inFlight, 1, maxInFlight),
		within("duration", o.duration, time.Millisecond, maxDuration),
		within("stay", o.habits.stay, 0, maxDuration),
		within("timeout", o.timeout, time.Millisecond, maxTimeout),
		within("max-p99", o.thresholds.p99, 0, maxTimeout),
		within("max-fetches", o.thresholds.fetches, 0, maxArrivals),
	)
	if err != nil {
		return err
	}
	if _, name := filepath.Split(o.out); name == "" {
		return errors.New("--out must end in a name for the files, as in reports/monday")
	}
	switch plan := o.scenario.plan(o); {
	case plan.arrivals() == 0:
		return errors.New("--duration is too short for one request at this --rate")
	case plan.arrivals() > maxArrivals:
		return fmt.Errorf("--rate and --duration come to %d requests, and the most is %d", plan.arrivals(), maxArrivals)
	case o.scenario.queues && plan.length() >= o.duration:
		return fmt.Errorf("--visitors take %v to arrive at this --rate, so --duration must be longer than that", plan.length())
	}
	return nil
}

func within[T cmp.Ordered](flag string, value, least, most T) error {
	if value < least || value > most {
		return fmt.Errorf("--%s is %v, and must be from %v to %v", flag, value, least, most)
	}
	return nil
}
