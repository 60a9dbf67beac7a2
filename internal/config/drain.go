package config

import (
	"cmp"
	"crypto/tls"
	"net/url"
	"time"

	"golang.org/x/net/http/httpguts"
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
	d.Group, d.DeadLetter = cmp.Or(d.Group, "seawall-"+topic), d.deadLetterOf(topic)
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
