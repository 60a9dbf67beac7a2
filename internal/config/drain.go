package config

import (
	"cmp"
	"crypto/tls"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"seawall/internal/keyring"
)

// A Drain says how the writes of one topic reach their origin.
type Drain struct {
	URL         URL           `yaml:"url"`
	Host        string        `yaml:"host"`
	TokenFile   string        `yaml:"token_file"`
	TLS         ClientTLS     `yaml:"tls"`
	Rate        Rate          `yaml:"rate"`
	Concurrency Count         `yaml:"concurrency"`
	Timeout     time.Duration `yaml:"timeout"`
	Attempts    Count         `yaml:"attempts"`
	// Idempotent says that the origin drops repeats by Idempotency-Key.
	Idempotent bool   `yaml:"idempotent"`
	DeadLetter string `yaml:"dead_letter"`
	Group      string `yaml:"group"`

	Token  string
	Secure *tls.Config
}

func (l *loader) checkDrain(topic string, d *Drain) {
	key := join("drains", topic)
	l.require(l.given("kafka"), key, "expected kafka at the top of the file, to say where the brokers are")
	l.checkTopic(key, topic)
	l.require(d.URL != "", key+".url", "missing; expected the origin's address, such as http://shop:8080")
	u, _ := url.Parse(string(d.URL)) // a URL has been parsed before
	l.require(u.User == nil && u.RequestURI() == "/", key+".url",
		"expected only an address such as http://shop:8080, since each write brings its own path")
	l.require(u.Scheme == "https" || !l.given(key+".tls"), key+".tls", "expected a url that begins with https://")
	l.require(httpguts.ValidHostHeader(d.Host), key+".host", "expected a host's name, with or without a port")
	d.Token, d.Secure = l.readSecret(key+".token_file", d.TokenFile), l.readClientTLS(key+".tls", d.TLS)

	d.Rate = cmp.Or(d.Rate, Rate{100, time.Second})
	d.Concurrency, d.Attempts = cmp.Or(d.Concurrency, 8), cmp.Or(d.Attempts, 10)
	l.require(d.Concurrency <= 1000, key+".concurrency", "expected at most 1000")
	l.defaultDuration(key+".timeout", &d.Timeout, 30*time.Second)
	d.Group, d.DeadLetter = d.groupOf(topic), d.deadLetterOf(topic)
	if l.isValid(key) {
		l.checkTopic(key+".dead_letter", d.DeadLetter)
		l.require(!l.deadLettersLoop(topic), key+".dead_letter",
			"expected a topic other than the one that is drained, whose dead letters do not lead back to it")
	}
}

// deadLettersLoop reports whether the chain of dead-letter topics leads back to topic, so that
// a write which keeps failing would circulate for ever.
func (l *loader) deadLettersLoop(topic string) bool {
	at := topic
	for range l.Drains {
		d := l.Drains[at]
		if d == nil {
			break
		}
		at = d.deadLetterOf(at)
		if at == topic {
			return true
		}
	}
	return false
}

func (d *Drain) deadLetterOf(topic string) string { return cmp.Or(d.DeadLetter, topic+"-dead") }

func (d *Drain) groupOf(topic string) string { return cmp.Or(d.Group, "seawall-"+topic) }

// DrainOf returns a topic's entry in drains, with its group and dead-letter topic filled in. For
// a topic that has no entry, only those two are set.
func (f *File) DrainOf(topic string) Drain {
	d := *cmp.Or(f.Drains[topic], new(Drain))
	d.Group, d.DeadLetter = d.groupOf(topic), d.deadLetterOf(topic)
	return d
}

// LoadBuffers reads what the buffer's commands need: kafka, the topics of the routes, the groups and
// dead-letter topics of the drains, and those of "redis" and "keys_file" that are among more. It opens
// no other secret, and ignores the mistakes in the rest of the file.
func LoadBuffers(path string, more ...string) (*File, error) {
	data, err := Read(path)
	if err != nil {
		return nil, err
	}
	l := &loader{document: newDocument(path), File: new(File), read: Read}
	if root := l.parse(data); root != nil {
		l.decode(root, "", reflect.ValueOf(l.File).Elem())
	}
	l.require(l.Kafka != nil || l.invalid[""], "kafka", "missing; expected where the brokers are")
	l.checkKafka()
	if slices.Contains(more, "redis") {
		l.checkRedis("redis", l.Redis)
	} else {
		l.Redis = nil
	}
	if slices.Contains(more, "keys_file") {
		l.Keys = l.readKeys("keys_file", l.KeysFile, keyring.ParseOwn)
	}
	mistakes := slices.DeleteFunc(l.mistakes, func(m Mistake) bool {
		section, _, _ := strings.Cut(m.Key, ".")
		return !slices.Contains(more, section) && section != "" && section != "kafka" && section != "drains"
	})
	if len(mistakes) > 0 {
		return nil, mistakes
	}
	return l.File, nil
}
