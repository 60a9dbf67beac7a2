package config

import (
	"math"
	"path/filepath"
	"strings"
	"time"
)

// RLS configures the rate limit service.
type RLS struct {
	Rules        string       `yaml:"rules"`
	Shadow       bool         `yaml:"shadow"`
	Headers      bool         `yaml:"headers"`
	MergeDomains bool         `yaml:"merge_domains"`
	WithoutRedis WithoutRedis `yaml:"without_redis"`

	Domains map[string][]*Descriptor // from the files in Rules
}

// A ruleFile has envoyproxy/ratelimit's format.
type ruleFile struct {
	Domain      string        `yaml:"domain"`
	Descriptors []*Descriptor `yaml:"descriptors"`
}

// A Descriptor is a node in a domain's tree of rules. detailed_metric and value_to_metric have
// no field, since they change no answer, and Seawall puts no client's value into a metric.
type Descriptor struct {
	Key            string        `yaml:"key"`
	Value          string        `yaml:"value"`
	RateLimit      *RateLimit    `yaml:"rate_limit"`
	Descriptors    []*Descriptor `yaml:"descriptors"`
	ShadowMode     Flag          `yaml:"shadow_mode"`
	ShareThreshold Flag          `yaml:"share_threshold"`
	QuotaMode      Flag          `yaml:"quota_mode"`

	// QuotaRefuses gives QuotaMode the meaning that it has in the builds of envoyproxy/ratelimit
	// that know the key metadata: a call is refused if all of its rules in quota mode are over.
	// In the build of January 2026, such a rule never refuses.
	QuotaRefuses bool `yaml:"-"`
}

// A Flag is true or false.
type Flag bool

// Name returns the key and the value as one text, by which envoyproxy/ratelimit finds a rule.
func (d *Descriptor) Name() string {
	if d.Value == "" {
		return d.Key
	}
	return d.Key + "_" + d.Value
}

// A RateLimit is a quota for each window of one Unit.
type RateLimit struct {
	Unit            Unit        `yaml:"unit"`
	RequestsPerUnit Quota       `yaml:"requests_per_unit"`
	Unlimited       Flag        `yaml:"unlimited"`
	Name            string      `yaml:"name"`
	Replaces        []*Replaced `yaml:"replaces"`
}

// Replaced names a rate limit that another takes the place of.
type Replaced struct {
	Name string `yaml:"name"`
}

// A Unit has the numbers that Envoy's protocol gives it. Zero is none.
type Unit uint64

var unitNames = []string{1: "second", "minute", "hour", "day", "month", "year", "week"}

// Length returns 0 for a number that is no unit.
func (u Unit) Length() time.Duration {
	const day = 24 * time.Hour
	lengths := [...]time.Duration{1: time.Second, time.Minute, time.Hour, day, 30 * day, 365 * day, 7 * day, 0}
	return lengths[min(u, 8)]
}

// A Quota may be zero, which refuses everything.
type Quota int64

// badQuota stands for a value that is no quota, until that is reported.
const badQuota Quota = -1

func (l *loader) checkRLS() {
	if l.RLS == nil {
		return
	}
	l.RLS.Domains = map[string][]*Descriptor{}
	l.require(l.RLS.Rules != "", "rls.rules", "missing; expected a folder of rule files")
	if l.RLS.Rules != "" {
		l.readRuleFolder(filepath.Clean(l.resolvePath(l.RLS.Rules)) + "/")
	}
	l.require(len(l.RLS.Domains)+len(l.otherMistakes) > 0, "rls.rules", "expected a folder that holds at least one rule file")
}

func (l *loader) readRuleFolder(folder string) {
	list, err := l.read(folder)
	l.require(err == nil, "rls.rules", "expected a folder that can be read: %v", err)
	for line := range strings.Lines(string(list)) {
		if path := folder + strings.TrimSuffix(line, "\n"); strings.HasSuffix(path, "/") {
			l.readRuleFolder(path)
		} else if data, err := l.read(path); err != nil {
			l.require(false, "rls.rules", "expected files that can be read: %v", err)
		} else {
			l.readRuleFile(path, data)
		}
	}
}

func (l *loader) readRuleFile(path string, data []byte) {
	d := &ruleDocument{document: newDocument(path)}
	if file := d.read(data); len(d.mistakes) == 0 {
		earlier, repeated := l.RLS.Domains[file.Domain]
		d.require(file.Domain != "", "domain", "missing; expected the domain of this file's rules")
		d.require(!repeated || l.RLS.MergeDomains, "domain",
			"expected %q in one file only, unless rls.merge_domains is set", file.Domain)
		d.checkDescriptors("descriptors", earlier, file.Descriptors)
		l.RLS.Domains[file.Domain] = append(earlier, file.Descriptors...)
	}
	l.otherMistakes, l.Warnings = append(l.otherMistakes, d.mistakes...), append(l.Warnings, d.warnings...)
}

func (d *ruleDocument) checkDescriptors(list string, earlier, nodes []*Descriptor) {
	seen := map[[2]string]bool{}
	for _, n := range earlier {
		seen[[2]string{n.Key, n.Value}] = true
	}
	for i, n := range nodes {
		key := index(list, i)
		if n == nil {
			d.fail(key, "expected a value; remove the dash")
			continue
		}
		pair := [2]string{n.Key, n.Value}
		d.require(n.Key != "", key+".key", "missing; expected the key of a descriptor's entry")
		d.require(!seen[pair], key+".key", "expected this key and value once among its siblings")
		d.require(!bool(n.ShareThreshold) || strings.Contains(n.Value, "*") || strings.HasSuffix(n.Name(), "*"), key+".share_threshold",
			"expected a value with a * beside it")
		seen[pair] = true
		n.QuotaRefuses = bool(n.QuotaMode) && d.hasMetadata
		if bool(n.QuotaMode) && !d.hasMetadata {
			d.warn(key+".quota_mode", "this rule counts and never refuses, as in envoyproxy/ratelimit of January 2026; "+
				"to refuse as later builds do, add metadata: {}")
		}
		if n.RateLimit != nil {
			d.checkRateLimit(key+".rate_limit", n.RateLimit)
		}
		d.checkDescriptors(key+".descriptors", nil, n.Descriptors)
	}
}

func (d *ruleDocument) checkRateLimit(key string, r *RateLimit) {
	d.require(r.RequestsPerUnit != badQuota, key+".requests_per_unit", "expected a whole number from 0 to %d", uint32(math.MaxUint32))
	d.require(bool(r.Unlimited) || r.Unit != 0, key+".unit", "expected second, minute, hour, day, week, month or year, or else unlimited: true")
	d.require(!bool(r.Unlimited) || r.Unit == 0, key, "expected either a unit or unlimited: true")
	for i, replaced := range r.Replaces {
		d.require(replaced != nil && replaced.Name != "" && replaced.Name != r.Name, index(key+".replaces", i),
			"expected the name of another rate limit")
	}
}
