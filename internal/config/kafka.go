package config

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"seawall/internal/web"
)

const (
	defaultBufferMemory = 64 << 20
	defaultMaxBody      = 256 << 10
	// largestBody leaves room for headers within Kafka's default of 1 MB a batch,
	// and is within Envoy's default buffer of 1 MiB.
	largestBody = 900 << 10
	// longestPreferredWait is short because Envoy must wait that long for a sidecar that hangs.
	longestPreferredWait = 20 * time.Second
)

// Kafka says where writes are kept.
type Kafka struct {
	Brokers []Broker   `yaml:"brokers"`
	TLS     *ClientTLS `yaml:"tls"`
	SASL    *SASL      `yaml:"sasl"`
	// Timeout is how long a write waits for its acknowledgement.
	Timeout time.Duration `yaml:"timeout"`
	// Memory bounds the writes that have not been acknowledged.
	Memory Size `yaml:"memory"`
	// Remember is how long receipts and idempotency keys last.
	Remember time.Duration `yaml:"remember"`

	Secure *tls.Config // nil without TLS

	source string // the path of the configuration file
}

// Fingerprint changes with any setting that a client is made from. It does not change when the
// password or a certificate is renewed.
func (k *Kafka) Fingerprint() [sha256.Size]byte {
	if k == nil {
		return [sha256.Size]byte{}
	}
	var login SASL
	if k.SASL != nil {
		login = *k.SASL
		login.Password = ""
	}
	return sha256.Sum256(fmt.Append(nil, k.Brokers, k.TLS, login, k.Timeout, k.Memory, k.Remember))
}

// A Broker is the host and port of one of Kafka's servers.
type Broker string

func (b *Broker) parse(text string) error {
	if addr, err := ParseAddress(text); err != nil || addr.Network != "tcp" {
		return errors.New("one host and its port, such as 127.0.0.1:9092")
	}
	*b = Broker(text)
	return nil
}

// SASL is a login at the brokers.
type SASL struct {
	Mechanism    Mechanism `yaml:"mechanism"`
	Username     string    `yaml:"username"`
	PasswordFile string    `yaml:"password_file"`

	Password string
}

// A Mechanism is a way to log in.
type Mechanism string

// The mechanisms.
const (
	Plain       Mechanism = "PLAIN"
	ScramSHA256 Mechanism = "SCRAM-SHA-256"
	ScramSHA512 Mechanism = "SCRAM-SHA-512"
)

func (m *Mechanism) parse(text string) error {
	*m = Mechanism(strings.ToUpper(text))
	if *m != Plain && *m != ScramSHA256 && *m != ScramSHA512 {
		return errors.New("PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
	}
	return nil
}

// A RouteBuffer sends a route's writes to Kafka.
type RouteBuffer struct {
	Topic   string `yaml:"topic"`
	MaxBody Size   `yaml:"max_body"`
	// Wait is how long a write waits for the origin's response, before it gets a receipt instead.
	Wait time.Duration `yaml:"wait"`
	// Headers are stored where any consumer can read them, unless they are credentials.
	Headers []HeaderName `yaml:"headers"`
}

// LongestWait returns the most that a client is granted of the wait that it prefers.
func (b *RouteBuffer) LongestWait() time.Duration { return max(b.Wait, longestPreferredWait) }

// Topics returns the topics that routes write to.
func (f *File) Topics() (topics []string) {
	for _, r := range f.Routes {
		if r.Buffer != nil && !slices.Contains(topics, r.Buffer.Topic) {
			topics = append(topics, r.Buffer.Topic)
		}
	}
	return topics
}

func (l *loader) checkKafka() {
	k := l.Kafka
	if k == nil {
		return
	}
	l.require(len(k.Brokers) > 0, "kafka.brokers", "missing; expected addresses such as [127.0.0.1:9092]")
	l.defaultDuration("kafka.timeout", &k.Timeout, 5*time.Second)
	l.require(k.Timeout >= 2*time.Second && k.Timeout <= time.Minute, "kafka.timeout", "expected 2s to 1m")
	l.defaultDuration("kafka.remember", &k.Remember, 24*time.Hour)
	l.require(k.Remember >= time.Minute, "kafka.remember", "expected at least 1m")
	k.Memory = cmp.Or(k.Memory, defaultBufferMemory)
	l.require(k.Memory >= 1<<20, "kafka.memory", "expected at least 1MiB")
	if s := k.SASL; s != nil {
		l.require(s.Mechanism != "", "kafka.sasl.mechanism", "missing; expected PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
		l.require(s.Username != "", "kafka.sasl.username", "missing; expected the name to log in with")
		l.require(s.PasswordFile != "", "kafka.sasl.password_file", "missing; expected the file that holds the password")
	}
	k.source = l.name
	l.readKafkaSecrets(k)
}

func (l *loader) readKafkaSecrets(k *Kafka) {
	if k.TLS != nil {
		k.Secure = l.readClientTLS("kafka.tls", *k.TLS)
	}
	if s := k.SASL; s != nil {
		s.Password = l.readSecret("kafka.sasl.password_file", s.PasswordFile)
	}
}

var topicPattern = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

func (l *loader) checkTopic(key, topic string) {
	l.require(topicPattern.MatchString(topic) && topic != "." && topic != "..", key,
		"expected a topic's name, of up to 249 letters, digits, . _ and -")
}

// reservedHeaders may not be listed in buffer.headers. They describe one connection, or are
// set by Seawall.
var reservedHeaders = []HeaderName{
	"connection", "content-length", "expect", "host", "idempotency-key", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade",
}

func (l *loader) checkRouteBuffer(key string, r *Route) {
	b := r.Buffer
	l.require(l.given("kafka"), key, "expected kafka at the top of the file, to say where the brokers are")
	l.checkTopic(key+".topic", b.Topic)
	b.MaxBody = cmp.Or(b.MaxBody, defaultMaxBody)
	l.require(b.MaxBody <= largestBody, key+".max_body", "expected at most 900KiB")
	l.require(b.Wait <= time.Minute, key+".wait", "expected at most 1m")
	l.require(b.Wait == 0 || l.given("redis"), key+".wait", "expected redis at the top of the file, since the origin's response comes back through it")
	for i, name := range b.Headers {
		l.require(!slices.Contains(reservedHeaders, name) && !strings.HasPrefix(string(name), "seawall-"), index(key+".headers", i),
			"expected a header other than %s, which Seawall sets or which belongs to one connection", name)
	}
	writes := func(m Method) bool { return !web.IsSafe(string(m)) }
	l.require(len(r.Match.Methods) == 0 || slices.ContainsFunc(r.Match.Methods, writes), key,
		"expected a route that matches a method that writes, such as POST")
}
