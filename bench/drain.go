package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"seawall/buffer"
	"seawall/internal/app/proc"
	"seawall/internal/config"
	"seawall/internal/services/kafkaconn"
	"seawall/internal/web"
)

// stuckAccount is the sender whose writes the origin never takes.
const stuckAccount = "stuck"

// A drainLab is a lab with a broker, whose topics it fills and then has drained.
type drainLab struct {
	*lab
	client *kgo.Client
	kafka  string // the section of a file
	file   *config.File
	runs   int
}

func newDrainLab(ctx context.Context, l *lab) (*drainLab, error) {
	_, client, kafka, err := l.startKafka(ctx)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, client.Close)
	e, err := l.Configure(keysLine + kafka)
	if err != nil {
		return nil, err
	}
	return &drainLab{lab: l, client: client, kafka: kafka, file: e.File}, nil
}

// A backlog is writes that all come from one address.
type backlog struct {
	topic string
	count int64
	size  int // of a body
	// account returns who sends write number n, or "" if it has no credential.
	account func(n int64) string
}

func anonymous(int64) string { return "" }

// fill stores a backlog with the sidecar's own code. It leaves out HTTP, which would take most of the time.
func (l *drainLab) fill(ctx context.Context, b backlog) error {
	if err := proc.CreateTopics(ctx, l.client, 8, nil, b.topic, b.topic+"-dead"); err != nil {
		return err
	}
	k, quiet := l.file.Kafka, slog.New(slog.DiscardHandler)
	store, err := buffer.New(buffer.Options{Kafka: kafkaconn.Options(k, quiet), Timeout: time.Minute, Memory: 1 << 30, Remember: k.Remember, Log: quiet})
	if err != nil {
		return err
	}
	defer store.Close()
	store.Configure(l.file.Keys, []string{b.topic})

	body := []byte(orderJSON(b.size))
	// Large batches fill a topic quickly, and small ones keep a small backlog in order.
	writers := min(max(b.count/500, 8), 1024)
	_, err = load{connections: int(writers), count: b.count, duration: 20 * time.Minute, direct: func(n int64) error {
		req := &web.Request{
			Method: "POST", Scheme: "https", Host: "shop.example", Target: fmt.Sprint("/orders/", n), Client: netip.AddrFrom4([4]byte{10, 0, 0, 1}), HasBody: true,
			Header: web.Header{{Name: "content-type", Value: "application/json"}, {Name: "user-agent", Value: "bench"}},
		}
		if account := b.account(n); account != "" {
			req.Header.Add("authorization", "Bearer "+account)
		}
		_, err := store.Accept(&buffer.Write{Topic: b.topic, Request: req, Body: body, Readable: func(string) bool { return false }})
		return err
	}}.run(ctx)
	return err
}

// A drainOrigin takes the writes of a drain, and counts them.
type drainOrigin struct {
	delay time.Duration
	// stuckStatus is its answer to the stuck account.
	stuckStatus int

	first                   atomic.Pointer[time.Time] // when the first request came
	taken, refused, repeats atomic.Int64
	seen                    sync.Map // the paths of the writes that it has taken
}

func (o *drainOrigin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.first.CompareAndSwap(nil, new(time.Now()))
	_, _ = io.Copy(io.Discard, r.Body) // a body that is cut short makes no difference here
	time.Sleep(o.delay)
	if r.Header.Get("Authorization") == "Bearer "+stuckAccount {
		if o.refused.Add(1); o.stuckStatus == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "2")
		}
		w.WriteHeader(o.stuckStatus)
		return
	}
	if _, again := o.seen.LoadOrStore(r.URL.Path, true); again {
		o.repeats.Add(1)
	}
	o.taken.Add(1)
	w.WriteHeader(http.StatusCreated)
	_, _ = io.WriteString(w, `{"state":"ordered"}`)
}

// A drainRun is one drain with a Redis, in a consumer group of its own.
type drainRun struct {
	*proc.Process
	redis *redisServer
	admin config.Address
}

// startDrain runs a drain of a topic from its start. If origin is nil, nothing listens at the drain's url.
func (l *drainLab) startDrain(ctx context.Context, topic, settings string, origin *drainOrigin) (*drainRun, error) {
	redis, err1 := l.startRedis(ctx)
	admin, err2 := l.Ports.Next()
	url, err3 := l.Ports.Next()
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	if origin != nil {
		if err := l.StartOrigin(ctx, origin); err != nil {
			return nil, err
		}
		url = l.Origin
	}
	l.runs++
	path := filepath.Join(l.Dir, "drain.yaml")
	text := fmt.Sprintf("listen: {drain: %q}\n%sdrains: {%s: {url: 'http://%s', group: run-%d, %s}}\n", admin, keysLine+l.kafka+redis.config(), topic, url, l.runs, settings)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return nil, err
	}
	cmd := exec.Command(l.sidecar, "drain", "--config", path)
	// In the chart's container, a drain would set this limit itself.
	cmd.Env = append(os.Environ(), "GOMEMLIMIT="+cmp.Or(os.Getenv("GOMEMLIMIT"), fmt.Sprint(drainMemory-64, "MiB")))
	p, err := l.Keep(proc.Start(ctx, cmd, admin))
	return &drainRun{p, redis, admin}, err
}

func (d *drainRun) stop() {
	d.Kill()
	d.redis.Kill()
}

// await waits until a condition holds. It fails if that takes over five minutes, or the drain ends.
func (d *drainRun) await(ctx context.Context, what string, holds func() bool) error {
	tick, limit := time.NewTicker(10*time.Millisecond), time.After(5*time.Minute)
	defer tick.Stop()
	for !holds() {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return ctx.Err()
		case <-d.Exited():
			return fmt.Errorf("the drain has ended:\n%s", d.Output())
		case <-limit:
			return fmt.Errorf("gave up waiting until %s:\n%.2000s", what, d.Output())
		}
	}
	return nil
}

// retries returns how many deliveries have failed, by the drain's own count.
func (d *drainRun) retries(ctx context.Context) (int64, error) {
	page, err := fetch(ctx, d.admin, "/metrics")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(page), "\nseawall_drain_retries_total{")
	line, _, _ := strings.Cut(rest, "\n")
	n, err := strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64)
	return int64(n), err
}
