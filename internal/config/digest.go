package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"
)

// These settings may differ among the replicas of one fleet.
var perMachine = []string{".listen", ".state_dir", ".cache.replay"}

// digest stands for what a document says, whatever the order of its keys.
func digest(root *yaml.Node) string {
	var lines []string
	var walk func(key string, n *yaml.Node)
	walk = func(key string, n *yaml.Node) {
		switch {
		case n == nil, slices.Contains(perMachine, key):
		case n.Kind == yaml.MappingNode:
			lines = append(lines, key)
			for pair := range slices.Chunk(n.Content, 2) {
				walk(key+"."+pair[0].Value, pair[1])
			}
		case n.Kind == yaml.SequenceNode:
			for i, item := range n.Content {
				walk(index(key, i), item)
			}
		case key == ".redis.url", key == ".cache.redis.url":
			var u RedisURL
			_ = u.parse(n.Value) // it has been checked, and its password must not be open to guesses
			lines = append(lines, fmt.Sprint(key, u.Address, u.DB))
		default:
			lines = append(lines, key+"="+n.Value)
		}
	}
	walk("", root)
	slices.Sort(lines)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", lines))
	return hex.EncodeToString(sum[:6])
}
