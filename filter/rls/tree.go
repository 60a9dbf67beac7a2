package rls

import (
	"bytes"
	"encoding/binary"
	"strings"
	"sync/atomic"

	"seawall/internal/config"
)

// An Entry is one step of a descriptor.
type Entry struct{ Key, Value string }

// A ruleNode is a node of a domain's rules, arranged for matching.
//
// envoyproxy/ratelimit joins a key and its value with an underscore before it compares them,
// in rules and in descriptors alike. So the rule {key: a_b} also matches the entry a=b, and a
// key that ends in * is a pattern.
type ruleNode struct {
	*config.Descriptor
	label    string // for metrics: the path to it, as envoyproxy/ratelimit names it
	children map[Entry]*ruleNode
	named    map[string]*ruleNode // the same children, by their joined names
	patterns []*ruleNode          // the children with a wildcard, in the file's order
	literals [][]byte             // what lies between the wildcards of its own name

	// postpaid is set once the rule has been checked with no hits, as Envoy does for a cost
	// that it knows only after the response. A domain's root stands for its overrides.
	postpaid atomic.Bool
}

func newRuleNode(d *config.Descriptor, label string) *ruleNode {
	n := &ruleNode{Descriptor: d, label: label, children: map[Entry]*ruleNode{}, named: map[string]*ruleNode{}, literals: literalsOf(d)}
	for _, c := range d.Descriptors {
		child := newRuleNode(c, strings.TrimPrefix(label+"."+strings.ToValidUTF8(c.Name(), "?"), "."))
		n.children[Entry{c.Key, c.Value}], n.named[c.Name()] = child, child
		if len(child.literals) > 1 {
			n.patterns = append(n.patterns, child)
		}
	}
	return n
}

// literalsOf splits a rule's name at its wildcards. In a key, only a * that ends the name is one.
func literalsOf(d *config.Descriptor) [][]byte {
	if prefix, ok := strings.CutSuffix(d.Key, "*"); ok && d.Value == "" {
		return [][]byte{[]byte(prefix), nil}
	}
	literals := bytes.Split([]byte(d.Value), []byte("*"))
	literals[0] = append([]byte(d.Key+"_"), literals[0]...)
	return literals
}

// child prefers the exact value, then the first pattern, then the bare key.
func (n *ruleNode) child(e Entry) *ruleNode {
	if c := n.children[e]; c != nil && e.Value != "" {
		return c
	}
	name := append(append(append(make([]byte, 0, 128), e.Key...), '_'), e.Value...)
	if c := n.named[string(name)]; c != nil {
		return c
	}
	for _, c := range n.patterns {
		if c.covers(name) {
			return c
		}
	}
	if c := n.children[Entry{Key: e.Key}]; c != nil {
		return c
	}
	return n.named[e.Key]
}

func (n *ruleNode) covers(name []byte) bool {
	last := len(n.literals) - 1
	name, begins := bytes.CutPrefix(name, n.literals[0])
	name, ok := bytes.CutSuffix(name, n.literals[last])
	for _, literal := range n.literals[1:last] {
		if ok {
			_, name, ok = bytes.Cut(name, literal)
		}
	}
	return begins && ok
}

// match follows the entries down, and never back up. It returns the node that
// the last one leads to, if any, and appends the name of their counter to key.
func (n *ruleNode) match(entries []Entry, key []byte) (*ruleNode, []byte) {
	for _, e := range entries {
		n = n.child(e)
		if n == nil {
			return nil, key
		}
		if n.ShareThreshold {
			e.Value = n.Value
		}
		key = e.appendTo(key)
	}
	return n, key
}

// appendTo writes each length first, so that no two descriptors share a name.
func (e Entry) appendTo(key []byte) []byte {
	for _, text := range [...]string{e.Key, e.Value} {
		key = append(binary.AppendUvarint(key, uint64(len(text))), text...)
	}
	return key
}
