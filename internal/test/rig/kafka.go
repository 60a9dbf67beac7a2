package rig

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/internal/app/proc"
	"seawall/internal/config"
)

// Kafka is a real broker. Beside its plain listener it has one that asks for a
// client's certificate and for SASL.
type Kafka struct {
	Process *proc.Process
	Address config.Address
	// Config is the kafka section for the plain listener.
	Config string
	// Secure is the other listener. Files holds kafka.crt, kafka.key and the
	// password of the user "seawall" in kafka.password.
	Secure config.Address
	Files  map[string]string

	t    testing.TB
	node proc.Kafka
}

// StartKafka runs a broker until the test ends.
func StartKafka(t testing.TB) *Kafka {
	const password = "kafka-password"
	cert, dir := NewCertificate(t), t.TempDir()
	k := &Kafka{t: t, Address: FreeAddress(t), Secure: FreeAddress(t)}
	k.Config = fmt.Sprintf("kafka: {brokers: ['%s']}\n", k.Address)
	k.Files = map[string]string{"kafka.crt": cert.PEM, "kafka.key": cert.KeyPEM, "kafka.password": password + "\r\n"}
	WriteFile(t, filepath.Join(dir, "keys.pem"), cert.KeyPEM+cert.PEM)
	WriteFile(t, filepath.Join(dir, "trust.pem"), cert.PEM)
	k.node = proc.Kafka{Launcher: Tool(t, "kafka"), Dir: dir, Address: k.Address, Controller: FreeAddress(t), QuickStart: true}
	k.node.Properties = fmt.Sprintf(`listeners=PLAINTEXT://%s,CONTROLLER://%s,SASL_SSL://%s
ssl.keystore.type=PEM
ssl.keystore.location=%[4]s/keys.pem
ssl.truststore.type=PEM
ssl.truststore.location=%[4]s/trust.pem
listener.name.sasl_ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_seawall=%[5]q;
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
`, k.Address, k.node.Controller, k.Secure, dir, password)
	user := "=[name=seawall,password=" + password + "]"
	Must(t, k.node.Format(t.Context(), "--add-scram", "SCRAM-SHA-256"+user, "--add-scram", "SCRAM-SHA-512"+user))
	k.Start()
	return k
}

// Start runs the broker, again if it has been killed.
func (k *Kafka) Start() {
	k.t.Helper()
	var err error
	k.Process, err = k.node.Start(k.t.Context())
	Must(k.t, err)
	own(k.t, "Kafka", k.Process)
}

func dialKafka(t testing.TB, broker string, opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(broker), kgo.MetadataMinAge(50*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond))...)
	Must(t, err)
	t.Cleanup(client.Close)
	return client
}

// Dial returns a client of the plain listener.
func (k *Kafka) Dial(t testing.TB) *kgo.Client { return dialKafka(t, k.Address.Address) }

// Create makes topics of four partitions.
func (k *Kafka) Create(t testing.TB, topics ...string) {
	t.Helper()
	Must(t, proc.CreateTopics(t.Context(), k.Dial(t), 4, nil, topics...))
}

// Records returns all that a topic holds, in each partition's order.
func Records(t testing.TB, broker, topic string) (records []*kgo.Record) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	client := dialKafka(t, broker, kgo.ConsumeTopics(topic))
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	Must(t, err)
	Must(t, ends.Error())
	var total int64
	ends.Each(func(end kadm.ListedOffset) { total += end.Offset })
	for int64(len(records)) < total {
		fetches := client.PollFetches(ctx)
		Must(t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// A Drain is a process of extproc drain.
type Drain struct {
	*proc.Process
	AdminPort
}

// StartDrain runs a drain on a file, without its listen section, that lies beside
// the stack's.
func (s *Stack) StartDrain(text string, flags ...string) *Drain {
	s.t.Helper()
	d := &Drain{AdminPort: AdminPort{s.t, FreeAddress(s.t)}}
	file := filepath.Join(s.Dir, "drain.yaml")
	WriteFile(s.t, file, fmt.Sprintf("listen: {drain: %q}\n%s", d.Admin, text))
	var err error
	d.Process, err = proc.Start(s.t.Context(), exec.Command(Tool(s.t, "extproc"), append([]string{"drain", "--config", file}, flags...)...), d.Admin)
	Must(s.t, err)
	own(s.t, "the drain", d.Process)
	return d
}
