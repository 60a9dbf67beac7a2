//go:build shops

package shops

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"seawall/internal/app/proc"
	"seawall/internal/config"
	"seawall/internal/test/rig"
)

// djangoConfig leaves every setting of the buffer and the drain at its default.
const djangoConfig = `keys_file: keys.json
routes: [{match: {prefix: [/orders, /api, /hooks]}, buffer: {topic: %[1]s}}]
drains: {%[1]s: {url: "http://%[2]s"}}
`

// During a deploy, the shop's port gives a 404 with standInText. While nothing listens there, a
// request that is not buffered gets a 502 with downText.
const (
	standInText = "No such app is deployed"
	downText    = "The shop is down"
)

// A django is the shop in the folder django, behind Envoy and a buffer, over HTTPS.
type django struct {
	// The stack's Origin passes on what is not buffered. The drain goes straight to gunicorn.
	*rig.Stack
	kafka     *rig.Kafka
	redis     *rig.Redis
	drain     *rig.Drain
	warehouse *warehouse

	topic, password, webhookSecret string
	tokens                         map[string]string // by user

	t                *testing.T
	config, database string
	env              []string
	listen           config.Address
	gunicorn         *proc.Process
}

// startDjango runs a shop with these users until the test ends.
func startDjango(t *testing.T, kafka *rig.Kafka, topic string, users []string) *django {
	t.Helper()
	redis := rig.StartRedis(t)
	d := &django{
		t: t, kafka: kafka, redis: redis.Servers[0], warehouse: startWarehouse(t), listen: rig.FreeAddress(t),
		topic: topic, password: "open-sesame", webhookSecret: rand.Text(), database: filepath.Join(t.TempDir(), "db.sqlite3"),
	}
	d.env = []string{
		"DJANGO_SETTINGS_MODULE=shop.settings", "PYTHONDONTWRITEBYTECODE=1", "SHOP_SECRET=" + rand.Text(), "SHOP_DATABASE=" + d.database,
		"SHOP_WAREHOUSE=" + d.warehouse.url, "SHOP_PASSWORD=" + d.password, "SHOP_WEBHOOK_SECRET=" + d.webhookSecret,
	}
	d.runPython(&d.tokens, append([]string{"-m", "shop.prepare"}, users...)...)
	d.startGunicorn()

	kafka.Create(t, topic, topic+"-dead")
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: d.listen.Address})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { http.Error(w, downText, http.StatusBadGateway) }
	d.config = redis.Config + kafka.Config + fmt.Sprintf(djangoConfig, topic, d.listen.Address)
	d.Stack = rig.Start(t, rig.Options{HTTPS: true, Config: d.config, Handler: proxy.ServeHTTP})
	d.startDrain()
	return d
}

func (d *django) python(args ...string) *exec.Cmd {
	cmd := exec.Command(rig.Tool(d.t, "django"), args...)
	cmd.Dir = "django"
	cmd.Env = append(cmd.Environ(), d.env...)
	return cmd
}

// runPython runs a program that prints JSON.
func (d *django) runPython(result any, args ...string) {
	d.t.Helper()
	out, err := rig.Output(d.python(args...))
	rig.Must(d.t, err)
	rig.Must(d.t, json.Unmarshal([]byte(out), result))
}

func (d *django) startGunicorn() {
	d.t.Helper()
	d.gunicorn = rig.RunCommand(d.t, d.python("-m", "gunicorn", "--bind", d.listen.Address, "--threads", "16", "--preload", "--no-control-socket",
		"django.core.wsgi:get_wsgi_application()"), d.listen)
}

func (d *django) startDrain() { d.drain = d.StartDrain(d.config) }

// redeploy stops the shop, has a stand-in answer 404 on its port, and starts the shop again. The
// stand-in stays while meanwhile runs, and until it has been refusing the drain for a time.
func (d *django) redeploy(refusing time.Duration, meanwhile func()) {
	d.t.Helper()
	rig.Must(d.t, d.gunicorn.Stop())
	var first atomic.Pointer[time.Time]
	stop := rig.ServeAt(d.t, d.listen, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Via") != "" {
			first.CompareAndSwap(nil, new(time.Now()))
		}
		http.Error(w, standInText, http.StatusNotFound)
	})
	meanwhile()
	rig.Eventually(d.t, "the stand-in has refused the drain", func() bool { return first.Load() != nil && time.Since(*first.Load()) >= refusing })
	stop()
	d.startGunicorn()
}

// rows returns the customer of each order in the shop's own database, by the order's reference.
func (d *django) rows() map[string][]string {
	d.t.Helper()
	const script = `import json, sqlite3, sys
print(json.dumps(sqlite3.connect(sys.argv[1], timeout=30).execute("SELECT reference, customer FROM shop_order").fetchall()))`
	var all [][2]string
	d.runPython(&all, "-c", script, d.database)
	rows := map[string][]string{}
	for _, row := range all {
		rows[row[0]] = append(rows[row[0]], row[1])
	}
	return rows
}

// These words in an order's reference tell the warehouse how to answer.
const (
	heldWord    = "held"
	soldOutWord = "gone"
)

// A warehouse is the service that the shop asks before it makes an order. By keeping its answer
// back, it holds a write in the middle of the shop's work.
type warehouse struct {
	url      string
	held     atomic.Int64
	released chan struct{}
}

func startWarehouse(t *testing.T) *warehouse {
	address := rig.FreeAddress(t)
	w := &warehouse{url: "http://" + address.Address + "/", released: make(chan struct{})}
	rig.ServeAt(t, address, func(out http.ResponseWriter, r *http.Request) {
		reference := r.FormValue("reference")
		if strings.Contains(reference, heldWord) {
			w.held.Add(1)
			select {
			case <-w.released:
			case <-r.Context().Done():
			}
		}
		if !strings.Contains(reference, soldOutWord) {
			io.WriteString(out, "in stock")
		}
	})
	return w
}
