package main

import (
	"fmt"
	"time"
)

// A scenario is a shape of load.
type scenario struct {
	name     string
	flags    []string      // those that shape it
	path     string        // the default, on the local stack
	duration time.Duration // the default
	queues   bool          // whether each arrival goes through the line first
	scripted bool          // whether a script competes with the visitors
	plan     func(*options) plan
	describe func(*options) string
}

func scenarios() []scenario {
	return []scenario{{
		name: "steady", flags: []string{"rate", "duration"}, path: "/catalog", duration: 15 * time.Second,
		plan: func(o *options) plan { return plan{steadyPhase(o.rate, o.duration)} },
		describe: func(o *options) string {
			return fmt.Sprintf("%d requests a second for %v", o.rate, o.duration)
		},
	}, {
		name: "spike", flags: []string{"rate", "peak", "duration"}, path: "/search", duration: 15 * time.Second,
		plan: func(o *options) plan {
			third := o.duration / 3
			return plan{steadyPhase(o.rate, third), steadyPhase(o.peak, third), steadyPhase(o.rate, third)}
		},
		describe: func(o *options) string {
			return fmt.Sprintf("%d requests a second for %v, with %d in the middle third", o.rate, o.duration, o.peak)
		},
	}, {
		name: "stampede", flags: []string{"visitors"}, path: "/catalog", duration: time.Second,
		plan: func(o *options) plan { return plan{{count: o.visitors}} },
		describe: func(o *options) string {
			return fmt.Sprintf("%d requests at the same instant", o.visitors)
		},
	}, {
		name: "sale", flags: []string{"rate", "duration", "visitors", "room", "stay", "no-shows", "idlers"}, path: "/checkout", duration: 2 * time.Minute,
		queues: true, plan: crowdPlan,
		describe: func(o *options) string {
			return fmt.Sprintf("%d visitors join the room “%s”, %d a second, and the sale ends within %v",
				o.visitors, o.room, o.rate, o.duration)
		},
	}, {
		name: "script", path: "/checkout", duration: 2 * time.Minute, queues: true, scripted: true, plan: crowdPlan,
		flags: []string{"rate", "duration", "visitors", "stay", "script-addresses", "places-per-ip", "work", "max-session", "code-share"},
		describe: func(o *options) string {
			return fmt.Sprintf("%d visitors, %d a second, meet a script with %d addresses for at most %v, in a room with %v",
				o.visitors, o.rate, o.scriptAddresses, o.duration, &o.defences)
		},
	}}
}

func crowdPlan(o *options) plan {
	return plan{{count: o.visitors, length: time.Duration(o.visitors) * time.Second / time.Duration(o.rate)}}
}
