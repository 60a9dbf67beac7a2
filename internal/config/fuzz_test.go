package config

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"testing"

	yamlv2 "go.yaml.in/yaml/v2"
	"go.yaml.in/yaml/v4"
)

// refused reports whether a file was refused, which must be with a list of mistakes.
func refused(t *testing.T, err error) bool {
	t.Helper()
	mistakes, ok := errors.AsType[Mistakes](err)
	if err != nil && (!ok || len(mistakes) == 0) {
		t.Fatalf("got the error %#v, want mistakes", err)
	}
	for _, m := range mistakes {
		if m.File == "" || m.Problem == "" || strings.Contains(m.String(), "\n") {
			t.Errorf("want one line with a file and a problem, got %q", m)
		}
	}
	return err != nil
}

// A file is refused line by line, or else each of its routes can be relied on.
func FuzzFile(f *testing.F) {
	f.Add(clean)
	f.Add("limits: {a: &a {key: 'header:x', rate: 1/s, burst: 2}, b: {<<: *a, key: ip}}\nroutes: [{name: r, match: {prefix: /%61/}, limits: [a, b]}]")
	f.Add("keys_file: keys.json\nredis: {url: 'redis://r:1/2'}\nrooms: {s: {capacity: 5, rate: 1/s, opens_at: 2027-01-10 10:00 Asia/Seoul}}")
	f.Add("kafka: {brokers: 'k:1'}\nroutes: [{name: w, match: {methods: POST}, buffer: {topic: t, max_body: 1KiB}}]\nworkloads: {w: {}}")
	f.Add(`routes: [{match: {path: ["/{a}/**/*.css", /b/], host: "*.c"}, bypass: true}, {match: {query: q}}, {match: {path: /{a}}}]`)
	f.Add(`{"routes": [null, &a [*a]], "listen": 1}`)
	f.Fuzz(func(t *testing.T, text string) {
		file, err := load(text)
		if refused(t, err) {
			return
		}
		if again, err := load(text); err != nil || again.Digest != file.Digest || len(file.Digest) != 12 {
			t.Fatalf("a second reading differs: %v", err)
		}
		names := map[string]bool{"": true, "-": true}
		for _, r := range file.Routes {
			if names[r.Name] {
				t.Errorf("a route is named %q", r.Name)
			}
			names[r.Name] = true
			for _, p := range r.Compile().Paths {
				if lead, _ := p.LiteralPrefix(); lead != "" && path.Clean(lead) != lead {
					t.Errorf("the pattern %s is not plain", p)
				}
			}
			for _, name := range r.Limits {
				if file.Limits[name] == nil {
					t.Errorf("route %s has the unknown limit %q", r.Name, name)
				}
			}
		}
	})
}

// A plainRule is a Descriptor as the YAML library reads it, which is how
// envoyproxy/ratelimit does.
type plainRule struct {
	Key, Value string
	Shadow     bool `yaml:"shadow_mode"`
	Limit      struct {
		Requests  uint32 `yaml:"requests_per_unit"`
		Unlimited bool
	} `yaml:"rate_limit"`
	Descriptors []plainRule
}

func plainRules(nodes []*Descriptor) (rules []plainRule) {
	for _, n := range nodes {
		r := plainRule{Key: n.Key, Value: n.Value, Shadow: bool(n.ShadowMode), Descriptors: plainRules(n.Descriptors)}
		if n.RateLimit != nil {
			r.Limit.Requests, r.Limit.Unlimited = uint32(n.RateLimit.RequestsPerUnit), bool(n.RateLimit.Unlimited)
		}
		rules = append(rules, r)
	}
	return rules
}

func loadRuleFile(text string) (*File, error) {
	files := map[string]string{"f.yaml": "rls: {rules: rules}", "rules/": "a.yaml\n", "rules/a.yaml": text}
	return LoadWith("f.yaml", func(name string) ([]byte, error) {
		if text, ok := files[name]; ok {
			return []byte(text), nil
		}
		return nil, fs.ErrNotExist
	})
}

// A rule file that both we and the YAML library accept means the same to both.
func FuzzRuleFile(f *testing.F) {
	f.Add("domain: shop\ndescriptors:\n- key: ip\n  rate_limit: {unit: second, requests_per_unit: 0x10}\n  descriptors:\n  - {key: path, value: /a*, shadow_mode: yes}")
	f.Add("domain: &key a\ndescriptors: [&a {key: *key, value: 1, rate_limit: {unlimited: true}}, {<<: [*a], value: ~}]")
	f.Add("domain: a\ndescriptors: &a [{key: !!str k, descriptors: *a}]")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := loadRuleFile(text)
		var want struct {
			Domain      string
			Descriptors []plainRule
		}
		if refused(t, err) || yamlv2.Unmarshal([]byte(text), &want) != nil || want.Domain == "" {
			return
		}
		rules, ok := file.RLS.Domains[want.Domain]
		// As text, an empty list is the same as none.
		ours, _ := yaml.Marshal(plainRules(rules))
		theirs, _ := yaml.Marshal(want.Descriptors)
		if !ok || string(ours) != string(theirs) {
			t.Errorf("in domain %q, got\n%s\nwant\n%s", want.Domain, ours, theirs)
		}
	})
}
