package proc

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/internal/config"
)

// Kafka is a cluster of one node.
type Kafka struct {
	// Launcher runs a class of Kafka's.
	Launcher            string
	Dir                 string
	Address, Controller config.Address
	// Properties are lines that replace or add to the broker's settings.
	Properties string
	// QuickStart leaves out Java's optimising compiler, which a short run never repays.
	QuickStart bool
}

func (k Kafka) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, k.Launcher, args...)
	if k.QuickStart {
		cmd.Env = append(os.Environ(), "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 "+os.Getenv("JAVA_TOOL_OPTIONS"))
	}
	return cmd
}

func (k Kafka) file() string { return filepath.Join(k.Dir, "kafka.properties") }

// Format prepares the folder. args go to Kafka's storage tool.
func (k Kafka) Format(ctx context.Context, args ...string) error {
	_, controllerPort, _ := net.SplitHostPort(k.Controller.Address) // Ports made it
	properties := fmt.Sprintf(`process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:%s
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://%s,CONTROLLER://%s
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL
log.dirs=%s
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
group.initial.rebalance.delay.ms=0
broker.session.timeout.ms=3000
broker.heartbeat.interval.ms=500
log.cleaner.dedupe.buffer.size=2097152
%s`, controllerPort, k.Address, k.Controller, filepath.Join(k.Dir, "data"), k.Properties)
	if err := os.WriteFile(k.file(), []byte(properties), 0o600); err != nil {
		return err
	}
	args = append([]string{"kafka.tools.StorageTool", "format", "--cluster-id", "c2Vhd2FsbC10ZXN0LTAwMQ", "--config", k.file()}, args...)
	if out, err := k.command(ctx, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("format Kafka's storage: %w\n%s", err, out)
	}
	return nil
}

// Start runs the broker on a folder that has been formatted.
func (k Kafka) Start(ctx context.Context) (*Process, error) {
	return Start(ctx, k.command(context.WithoutCancel(ctx), "kafka.Kafka", k.file()), k.Address)
}

// CreateTopics returns once each partition of the topics has a leader that answers.
func CreateTopics(ctx context.Context, client *kgo.Client, partitions int32, settings map[string]*string, topics ...string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	admin := kadm.NewClient(client)
	for {
		_, err := admin.CreateTopics(ctx, partitions, 1, settings, topics...)
		if err == nil {
			var ends kadm.ListedOffsets
			if ends, err = admin.ListEndOffsets(ctx, topics...); err == nil {
				err = ends.Error()
			}
		}
		if err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}
