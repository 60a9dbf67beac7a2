package config

import (
	"fmt"
	"slices"
	"strings"
)

// checkBuffers compares the topics that routes write to with those that are drained. Either may be
// another file's business, but a stray topic on both sides is a misspelling.
func (l *loader) checkBuffers() {
	buffered := l.Topics()
	var undrained, unfed []string
	for _, topic := range buffered {
		if l.Drains[topic] == nil {
			undrained = append(undrained, topic)
		}
	}
	for _, topic := range sortedKeys(l.Drains) {
		takesLetters := func(from string) bool { return l.DrainOf(from).DeadLetter == topic }
		if !slices.Contains(buffered, topic) && !slices.ContainsFunc(slices.Concat(buffered, sortedKeys(l.Drains)), takesLetters) {
			unfed = append(unfed, topic)
		}
	}

	switch {
	case len(buffered) == 0 || len(l.Drains) == 0:
	case len(undrained) > 0 && len(unfed) > 0:
		for _, topic := range unfed {
			l.require(false, join("drains", topic), "no route buffers to the topic %s, and nothing drains %s; expected the same topic in both places",
				topic, strings.Join(undrained, " or "))
		}
	default:
		for _, topic := range undrained {
			l.warn(l.bufferKey(topic)+".topic", "drains has no entry for the topic %s, so its writes wait unless something else reads them", topic)
		}
		for _, topic := range unfed {
			l.warn(join("drains", topic), "no route of this file buffers to the topic %s", topic)
		}
	}

	switch {
	case l.KeysFile != "":
	case len(buffered) > 0:
		l.warn(l.bufferKey(buffered[0]), "without keys_file nothing can be sealed, so forms and writes with credentials are forwarded, not buffered")
	case len(l.Drains) > 0:
		l.warn("drains", "without the sidecar's keys_file a drain cannot open sealed writes, and halts at the first")
	}
}

// bufferKey returns the key of the first buffer on a topic, which must have one.
func (l *loader) bufferKey(topic string) string {
	return index("routes", slices.IndexFunc(l.Routes, func(r *Route) bool { return r.Buffer != nil && r.Buffer.Topic == topic })) + ".buffer"
}

func (l *loader) warn(key, format string, args ...any) {
	l.Warnings = append(l.Warnings, Mistake{l.name, l.lineOf(key), key, fmt.Sprintf(format, args...)})
}
