package doctor

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"seawall/internal/config"
	"seawall/internal/probe"
)

const (
	// samples is how many connections look for replicas behind the edge.
	samples = 50
	// maxClockSkew is the difference of two clocks above which sessions and buckets suffer.
	maxClockSkew = time.Second
)

// A replicaSample is what a replica said of itself, with bounds on how far its clock is ahead
// of ours.
type replicaSample struct {
	probe.Replica
	minOffset, maxOffset time.Duration
}

type fleet map[string]replicaSample

func (f fleet) add(r probe.Replica, sent, ended time.Time) {
	s := replicaSample{r, r.Time.Sub(ended), r.Time.Sub(sent)}
	if before, seen := f[r.Name]; seen {
		s.minOffset, s.maxOffset = max(s.minOffset, before.minOffset), min(s.maxOffset, before.maxOffset)
	}
	f[r.Name] = s
}

// sampleReplicas adds the replicas that answer through the edge, and returns the errors of
// the requests that failed.
func (e *examination) sampleReplicas(ctx context.Context, replicas fleet) (failures []error) {
	for range samples {
		if r := e.send(ctx, request{}); r.err == nil {
			replicas.add(r.Replica, r.sent, r.ended)
		} else {
			failures = append(failures, r.err)
		}
	}
	return failures
}

// checkReplicas reports what sampleReplicas found, adds the replicas that answer on their
// admin ports, and compares them all.
func (e *examination) checkReplicas(ctx context.Context, replicas fleet, failures []error) {
	if len(failures) > 0 {
		e.fail("replicas", fmt.Sprintf("If the reason is %s, a replica has other keys. "+
			"Otherwise see that each is up, and that each Envoy has the filter.", proofInvalid),
			"%d of %d requests failed: %v", len(failures), samples, failures[0])
	}
	for _, name := range slices.Sorted(maps.Keys(e.Admins)) {
		sent := time.Now()
		if r, err := e.Admins[name](ctx); err == nil {
			replicas.add(r, sent, time.Now())
		} else if !errors.Is(err, context.Canceled) {
			e.fail("replicas", "Give --admin as this machine reaches listen.admin.", "%s: %v", name, err)
		}
	}
	if len(replicas) > 0 {
		e.compare(replicas)
	}
}

// group names the replicas that have each value.
func (f fleet) group(value func(replicaSample) string) map[string][]string {
	groups := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		groups[value(f[name])] = append(groups[value(f[name])], name)
	}
	return groups
}

func (e *examination) compare(f fleet) {
	names := slices.Sorted(maps.Keys(f))
	if len(f) > 1 && e.File.Redis == nil {
		e.fail("replicas", "Give the file a redis, or run one replica.", "each of %v has its own line, limits and cache", names)
	} else {
		e.pass("replicas", "found %v", names)
	}

	own := Describe(e.File)
	agree := func(check, want, fix string, value func(replicaSample) string) {
		if groups := f.group(value); len(groups[want]) < len(f) {
			delete(groups, want)
			var others []string
			for _, got := range slices.Sorted(maps.Keys(groups)) {
				others = append(others, fmt.Sprintf("%q on %s", got, strings.Join(groups[got], ", ")))
			}
			e.fail(check, fix, "some differ from this file's %q: %s", want, strings.Join(others, "; "))
		} else {
			e.pass(check, "the same in this file and on every replica")
		}
	}
	agree("keys", own.Keys, "Give every replica the same keys_file, in the same order. They differ only for a while in a rotation.",
		func(s replicaSample) string { return s.Keys })
	agree("configuration", own.Config,
		"Give every replica this file. The log of one that has refused a file says why.",
		func(s replicaSample) string {
			if s.Refused {
				return s.Config + ", having refused a newer one"
			}
			return s.Config
		})

	ahead := slices.MaxFunc(names, func(a, b string) int { return int(f[a].minOffset - f[b].minOffset) })
	behind := slices.MinFunc(names, func(a, b string) int { return int(f[a].maxOffset - f[b].maxOffset) })
	if skew := f[ahead].minOffset - f[behind].maxOffset; skew > maxClockSkew {
		e.fail("clock", "Run NTP on their machines.", "%s is at least %v ahead of %s", ahead, skew.Round(100*time.Millisecond), behind)
	} else {
		e.pass("clock", "no two replicas were seen to differ by %v", maxClockSkew)
	}

	degradations := f.group(func(s replicaSample) string { return s.Degraded })
	delete(degradations, "")
	if len(degradations) > 0 {
		e.fail("degraded", "The console of each replica shows whether it still is.",
			"%s", strings.Join(slices.Sorted(maps.Keys(degradations)), "; "))
	}

	policies := f.group(func(s replicaSample) string { return s.Evicts })
	delete(policies, "")
	if len(policies) > 0 {
		e.fail("redis", "Set maxmemory-policy to noeviction. Replicas look again each minute.",
			"its policy is %s, so it may drop places and sessions", strings.Join(slices.Sorted(maps.Keys(policies)), ", "))
	} else if e.File.Redis != nil {
		e.pass("redis", "no replica has seen a policy that evicts keys")
	}
}

// Describe returns the parts of a replica's description that follow from its file alone.
func Describe(file *config.File) probe.Replica {
	var keys []string
	for _, key := range file.Keys {
		keys = append(keys, base64.RawURLEncoding.EncodeToString(key.Fingerprint[:6]))
	}
	return probe.Replica{Config: file.Digest, Keys: strings.Join(keys, ",")}
}
