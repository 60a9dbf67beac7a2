package chaos

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	pb "seawall/internal/gen/externalscaler"
	"seawall/internal/test/rig"
)

const (
	fleetSize = 3
	capacity  = 6
	// patience bounds every wait. It is reached only by a run that is stuck.
	patience = 45 * time.Second
	// redisTimeout is five times the default, so that a busy machine seldom reaches it.
	// The pulses of the faults are longer to match.
	redisTimeout = 250 * ms
)

// bounds are the settings of every run. The capacity holds the sale back, and the rate the club.
var bounds = Bounds{
	Replicas: fleetSize, Session: 4 * time.Second, EventPods: 40,
	Rooms:  map[string]Room{"sale": {Capacity: capacity, Rate: 9, Guarded: true}, "club": {Capacity: capacity, Rate: 3}},
	Limits: map[Action]Limit{Spend: {Rate: 9, Burst: 6}, Search: {Rate: 2, Burst: 3}, Shop: {Rate: 1, Burst: 3}},
}

// features is what the fleet runs. Names with $ stand for the bounds and the addresses.
const features = `
keys_file: keys.json
admin_token_file: admin.token
identity: {jwks_file: login.json, audience: shop}
cache: {memory: 16MiB, replay: "http://$ENVOY"}
workloads:
  shop:
    ready: {urls: ["http://$ORIGIN/health/1", "http://$ORIGIN/health/2"]}
    per_pod: {visitors: 5, rps: 500}
    hold: 2s
    recovery: 1s
    guards: [{name: db, prometheus: "$PROMETHEUS", query: '$QUERY', max: 0.8}]
  event:
    per_pod: {rps: 500}
    schedule: [{at: "$NOW", for: 24h, pods: $PODS}]
rooms:
  sale: {$sale, workload: shop}
  club: {$club, require_login: true}
  gala: {capacity: 4, session: 2s, $gala, challenge: {work: 100ms}, lanes: {fans: {codes_file: fans.csv, share: 50%}}}
limits:
  api: {key: global, $spend}
  search: {key: ip, $search}
  shop: {key: token, $shop}
  reserve: {key: global, rate: 1000/s, without_redis: refuse}
routes:
  - {match: {prefix: /sale/pay}, room: sale, workload: shop, ends_session: true}
  - {match: {prefix: /sale}, room: sale, workload: shop, limits: shop}
  - {match: {prefix: /club/pay}, room: club, ends_session: true}
  - {match: {prefix: /club}, room: club, limits: shop}
  - {match: {prefix: /gala}, room: gala}
  - {match: {prefix: /api}, limits: api}
  - {match: {prefix: /search}, limits: search}
  - {match: {prefix: /reserve}, limits: reserve}
  - {match: {prefix: /catalog}, cache: {ttl: 1s, stale_while_revalidate: 2s, stale_if_error: 1m, strip_cookies: true, max_wait: 2s}}
  - {match: {prefix: /stock}, cache: {ttl: 1h, strip_cookies: true, max_wait: 2s}}
  - {match: {prefix: /account}, cache: {ttl: 5s, stale_if_error: 1m, max_wait: 2s}}
  - {match: {prefix: /my}, cache: {max_wait: 2s}}
  - {match: {prefix: /orders}, buffer: {topic: $TOPIC}}
`

// A fleet is the replicas, all that they rest on, and the balancer before them.
type fleet struct {
	t      *testing.T
	redis  *redisSite
	kafka  *rig.Kafka
	pool   poolSeries
	origin *rig.Origin
	drain  *rig.Drain
	slots  [fleetSize]*slot

	drainConfig string
	keys, login string // key sets

	mu sync.Mutex // guards each slot's current and serving
}

// A slot is an Envoy, and the place of its sidecar. With the module, Envoy is also the slot's Sidecar.
type slot struct {
	*rig.Stack
	index  int
	config string
	scaler pb.ExternalScalerClient
	// envoyAdmin is set only with the module.
	envoyAdmin string
	// process guards Sidecar, and the files that a sidecar reads as it starts.
	process sync.Mutex

	current *replica
	serving bool // the balancer sends it requests
}

// A replica is one run of a slot's sidecar.
type replica struct {
	Replica
	*slot
	requests sync.WaitGroup // those under way
}

// startFleet starts all that a plan needs. One that kills Kafka gets a broker of its own. The
// first slots are the modules.
func startFleet(t *testing.T, sh *shared, shop http.Handler, p plan, modules int) *fleet {
	name := fmt.Sprint("episode-", sh.episodes.Add(1))
	f := &fleet{
		t: t, kafka: sh.kafka, pool: poolSeries{sh, t, name}, origin: rig.StartOrigin(t, shop.ServeHTTP),
		keys: rig.Extproc(t, "keygen"), login: rig.Extproc(t, "keygen"),
	}
	if p.has(KafkaKilled) {
		f.kafka = rig.StartKafka(t)
	}
	f.kafka.Create(t, name, name+"-dead")
	f.pool.export("0.1")
	t.Cleanup(func() { sh.poolUse.Delete(name) })
	f.redis = startRedisSite(t, p.has(RedisSentinel))

	files := map[string]string{"keys.json": f.keys, "login.json": f.login, "fans.csv": galaCodesFile(), "admin.token": "a-token-that-only-this-test-knows"}
	maps.Copy(files, f.redis.Files)
	kafka := fmt.Sprintf("kafka: {brokers: ['%s'], timeout: 2s}\n", f.kafka.Address)
	for i := range f.slots {
		s := &slot{index: i, config: f.redis.config(i) + kafka + f.features(name), serving: true}
		opts := rig.Options{Config: s.config, Files: files, Origin: f.origin, ServeFlags: []string{"--pprof"}}
		if i < modules || rig.UsesModule(t) {
			s.envoyAdmin = rig.FreeAddress(t).Address
			opts.FrontEnd, opts.Workers, opts.EnvoyFlags = rig.Module, 2, []string{"--admin", s.envoyAdmin}
		}
		s.Stack = rig.Start(t, opts)
		s.scaler, s.current = dialScaler(t, s.Scaler.Address), &replica{Replica: Replica{Slot: i}, slot: s}
		f.slots[i] = s
	}
	f.drainConfig = f.redis.config(fleetSize) + kafka + fmt.Sprintf("keys_file: keys.json\ndrains: {%s: {url: 'http://%s'}}\n", name, f.origin.Address())
	f.startDrain()
	for _, s := range f.slots {
		f.await("the replicas have met", func() bool { return s.Metric("seawall_limit_replicas") == fleetSize })
	}
	return f
}

func (f *fleet) features(topic string) string {
	blanks := []string{
		"$ORIGIN", f.origin.Address().Address, "$PROMETHEUS", f.pool.prometheus, "$QUERY", f.pool.query(),
		"$NOW", time.Now().Format(time.RFC3339), "$PODS", fmt.Sprint(bounds.EventPods), "$TOPIC", topic,
		"$gala", fmt.Sprintf("places_per_ip: %d, max_session: %v", galaPlacesPerIP, galaMaxSession),
	}
	for name, room := range bounds.Rooms {
		blanks = append(blanks, "$"+name, fmt.Sprintf("capacity: %d, rate: %g/s, session: %v", room.Capacity, room.Rate, bounds.Session))
	}
	for action, limit := range bounds.Limits {
		blanks = append(blanks, "$"+string(action), fmt.Sprintf("rate: %g/s, burst: %d", limit.Rate, limit.Burst))
	}
	return strings.NewReplacer(blanks...).Replace(features)
}

func dialScaler(t *testing.T, address string) pb.ExternalScalerClient {
	soon := grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 100 * ms, Multiplier: 1, MaxDelay: 100 * ms}, MinConnectTimeout: patience}
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithConnectParams(soon))
	rig.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return pb.NewExternalScalerClient(conn)
}

// startDrain gives the drain the first slot's keys.json, and so it takes part in a rotation.
func (f *fleet) startDrain() { f.drain = f.slots[0].StartDrain(f.drainConfig) }

// serving returns the replicas to which the balancer sends requests.
func (f *fleet) serving() []*replica {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.servingLocked()
}

func (f *fleet) servingLocked() (replicas []*replica) {
	for _, s := range f.slots {
		if s.serving {
			replicas = append(replicas, s.current)
		}
	}
	return replicas
}

// pick chooses a replica by a random number. The caller must tell it when the request is done.
func (f *fleet) pick(choice int) *replica {
	f.mu.Lock()
	defer f.mu.Unlock()
	replicas := f.servingLocked()
	r := replicas[choice%len(replicas)]
	r.requests.Add(1)
	return r
}

// withdraw gives a slot no more requests, and returns its replica.
func (f *fleet) withdraw(s *slot) *replica {
	f.mu.Lock()
	defer f.mu.Unlock()
	s.serving = false
	return s.current
}

// restore gives requests to a slot's next replica.
func (f *fleet) restore(s *slot) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s.current, s.serving = &replica{Replica: s.current.successor(), slot: s}, true
}

func (f *fleet) await(what string, holds func() bool) {
	f.t.Helper()
	if !within(patience, holds) {
		f.t.Fatalf("gave up waiting until %s", what)
	}
}

// adminPage returns a page of an admin port, or "" if the process does not give it.
func adminPage(p rig.AdminPort, path string) string {
	client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get("http://" + p.Admin.Address + path)
	if err != nil {
		return ""
	}
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		return ""
	}
	return string(page)
}

// within reports whether a condition came to hold in time.
func within(limit time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(100 * ms) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
