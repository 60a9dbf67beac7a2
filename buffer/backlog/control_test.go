package backlog

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"seawall/internal/test/rig"
)

var orders = Queue{Topic: "orders", Group: "tills"}

// The tests' real broker has no authorizer, and does not show its requests.
func startFake(t *testing.T) (*kfake.Cluster, *Client) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, orders.Topic))
	rig.Must(t, err)
	t.Cleanup(cluster.Close)
	client, err := NewClient([]kgo.Opt{kgo.SeedBrokers(cluster.ListenAddrs()...)})
	rig.Must(t, err)
	t.Cleanup(client.Close)
	return cluster, client
}

// followFor follows the Control until it has been asked for so many times. Each is answered
// with an error if there is one.
func followFor(t *testing.T, cluster *kfake.Cluster, client *Client, times int64, refusal *kerr.Error) (obeyed []Control, log string) {
	var asked atomic.Int64
	cluster.ControlKey(kmsg.OffsetFetch.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		asked.Add(1)
		if refusal == nil {
			return nil, nil, false
		}
		resp := req.ResponseKind().(*kmsg.OffsetFetchResponse)
		resp.Groups = []kmsg.OffsetFetchResponseGroup{{Group: orders.controlGroup(), ErrorCode: refusal.Code}}
		return resp, nil, true
	})
	var out bytes.Buffer
	var following sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	following.Go(func() {
		client.Follow(ctx, orders, slog.New(slog.NewTextHandler(&out, nil)), func(c Control) { obeyed = append(obeyed, c) })
	})
	rig.Eventually(t, "the broker has been asked", func() bool { return asked.Load() > times })
	stop()
	following.Wait()
	return obeyed, out.String()
}

func TestALoginThatMayNotReadTheControlStillDrains(t *testing.T) {
	cluster, client := startFake(t)
	obeyed, log := followFor(t, cluster, client, 2, kerr.GroupAuthorizationFailed)
	if len(obeyed) != 1 || obeyed[0] != (Control{}) || strings.Count(log, "may not read") != 1 {
		t.Errorf("got %v, and the log\n%s", obeyed, log)
	}
}

func TestAControlOfALaterFormatIsNotTakenForNone(t *testing.T) {
	cluster, client := startFake(t)
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: orders.Topic, Metadata: `{"format":2,"stopped":true}`})
	rig.Must(t, kadm.NewClient(client.kafka).CommitAllOffsets(t.Context(), orders.controlGroup(), offsets))
	if obeyed, log := followFor(t, cluster, client, 1, nil); len(obeyed) > 0 || !strings.Contains(log, "this release cannot read") {
		t.Errorf("got %v, and the log\n%s", obeyed, log)
	}
}

// A later version of the request would leave the retention out, without an error.
func TestAPauseIsCommittedWithItsOwnRetention(t *testing.T) {
	cluster, client := startFake(t)
	var retention atomic.Int64
	cluster.ControlKey(kmsg.OffsetCommit.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		retention.Store(req.(*kmsg.OffsetCommitRequest).RetentionTimeMillis)
		return nil, nil, false
	})
	rig.Must(t, client.Steer(t.Context(), orders, func(c *Control) { c.Paused = true }))
	if got := time.Duration(retention.Load()) * time.Millisecond; got < 10*365*24*time.Hour || !client.Read(t.Context(), orders).Paused() {
		t.Errorf("the pause is kept for %s", got)
	}
}
