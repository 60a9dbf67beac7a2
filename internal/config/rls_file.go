package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	"go.yaml.in/yaml/v4"
)

// A rule file is read as envoyproxy/ratelimit reads it, with version 2 of the YAML library.
// The versions disagree about repeated keys, merges and further documents, and a file must
// mean the same here as there.

// The keys that each part of a rule file takes. envoyproxy/ratelimit accepts any of them
// anywhere, and ignores one that is out of place.
var ruleKeys = map[string][]string{
	"":            {"domain", "descriptors"},
	"descriptors": {"key", "value", "rate_limit", "descriptors", "shadow_mode", "quota_mode", "share_threshold", "detailed_metric", "value_to_metric", "metadata"},
	"rate_limit":  {"unit", "requests_per_unit", "unlimited", "name", "replaces"},
	"replaces":    {"name"},
}

// A ruleDocument is one rule file that is being read.
type ruleDocument struct {
	*document
	warnings    []Mistake
	hasMetadata bool
}

func (d *ruleDocument) warn(key, problem string) {
	d.warnings = append(d.warnings, Mistake{d.name, d.lineOf(key), key, problem})
}

// read decodes the file's first document, and reports its mistakes.
func (d *ruleDocument) read(data []byte) (file ruleFile) {
	// Version 4 knows the line of each key, and explains a syntax error better.
	strict := newDocument(d.name)
	d.noteLines(strict.parse(data), "")

	var plain map[any]any
	if err := yamlv2.Unmarshal(data, &plain); err != nil {
		d.mistakes = strict.mistakes
		if len(d.mistakes) == 0 {
			d.failWith(err)
		}
		return file
	}
	for _, m := range strict.mistakes {
		d.warnings = append(d.warnings, Mistake{d.name, m.Line, "", "only the first document is read, as in envoyproxy/ratelimit"})
	}
	d.checkKeys(plain, "", "")
	if len(d.mistakes) == 0 {
		if err := yamlv2.Unmarshal(data, &file); err != nil {
			d.failWith(err)
		}
	}
	return file
}

// noteLines records where each key stands. It follows no alias.
func (d *ruleDocument) noteLines(n *yaml.Node, key string) {
	switch {
	case n == nil || len(key) > maxKeyBytes:
	case n.Kind == yaml.SequenceNode:
		for i, item := range n.Content {
			d.lines[index(key, i)] = item.Line
			d.noteLines(item, index(key, i))
		}
	case n.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(n.Content, 2) {
			d.lines[join(key, pair[0].Value)] = pair[0].Line
			d.noteLines(pair[1], join(key, pair[0].Value))
		}
	}
}

var lineOfError = regexp.MustCompile(`line (\d+): (.*)`)

// failWith reports an error of the YAML library.
func (d *ruleDocument) failWith(err error) {
	line, text := 0, strings.TrimPrefix(err.Error(), "yaml: ")
	if found := lineOfError.FindStringSubmatch(text); found != nil {
		line, _ = strconv.Atoi(found[1]) // it is all digits
		text = found[2]
	}
	d.failAt(line, "", "expected rules in the format of envoyproxy/ratelimit: %.200q", text)
}

// checkKeys refuses a key that no part of a file takes, and warns of one that is out of place.
// part names the value's entry in ruleKeys.
func (d *ruleDocument) checkKeys(value any, key, part string) {
	if len(key) > maxKeyBytes {
		d.require(len(d.mistakes) > 0, "", "expected less nesting")
		return
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			d.checkKeys(item, index(key, i), part)
		}
	case map[any]any:
		children := map[string]any{}
		for name, child := range value {
			children[fmt.Sprint(name)] = child
		}
		for _, name := range sortedKeys(children) {
			d.checkKey(children[name], join(key, name), part, name)
		}
	}
}

func (d *ruleDocument) checkKey(value any, key, part, name string) {
	takes := func(keys []string) bool { return slices.Contains(keys, name) }
	switch {
	case takes(ruleKeys[part]) && name == "metadata":
		d.hasMetadata = true
		d.warn(key, "ignored, since Seawall sends Envoy no dynamic metadata")
	case takes(ruleKeys[part]):
		if ruleKeys[name] != nil {
			d.checkKeys(value, key, name)
		}
	case slices.ContainsFunc(slices.Collect(maps.Values(ruleKeys)), takes):
		d.warn(key, "ignored in this place, as in envoyproxy/ratelimit")
	default:
		d.fail(key, "unknown key; expected one of %s", strings.Join(ruleKeys[part], ", "))
	}
}

// UnmarshalYAML leaves it to checkRateLimit to report a bad unit, since it knows the key.
func (u *Unit) UnmarshalYAML(decode func(any) error) error {
	var text string
	err := decode(&text)
	*u = Unit(max(slices.Index(unitNames, strings.ToLower(strings.TrimSpace(text))), 0))
	return err
}

// UnmarshalYAML also takes a number in quotes. It stores badQuota for checkRateLimit to report.
func (q *Quota) UnmarshalYAML(decode func(any) error) error {
	var number uint32
	if decode(&number) == nil {
		*q = Quota(number)
		return nil
	}
	var text string
	_ = decode(&text) // what is no text is no number either
	*q = badQuota
	if n, err := strconv.ParseUint(strings.TrimSpace(text), 0, 32); err == nil {
		*q = Quota(n)
	}
	return nil
}

// UnmarshalYAML also takes a word in quotes.
func (f *Flag) UnmarshalYAML(decode func(any) error) error {
	err := decode((*bool)(f))
	var text string
	if err != nil && decode(&text) == nil {
		if set, failure := parseBool(strings.TrimSpace(text)); failure == nil {
			*f, err = Flag(set), nil
		}
	}
	return err
}
