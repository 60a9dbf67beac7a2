package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"seawall/internal/test/rig"
	"seawall/room"
)

// aclInTheManual returns the rules of one of the manual's ACLs, for the password "secret".
func aclInTheManual(t *testing.T, title string) []string {
	text := strings.Replace(example(t, "managed-redis.md", "text title="+title), "PASSWORD", "secret", 1)
	return strings.Fields(strings.TrimPrefix(text, "user seawall "))
}

// A script's rare branch may not run in any test, so the ACL is held to the scripts' text too.
func TestACLListsWhatTheScriptsCall(t *testing.T) {
	called := map[string]bool{"+eval": true, "+evalsha": true, "+ping": true, "+scan": true, "+subscribe": true} // by Go alone
	repository := os.DirFS("../../..")
	for _, folder := range []string{"buffer", "cache", "internal", "limiter", "room", "scaling"} {
		rig.Must(t, fs.WalkDir(repository, folder, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".lua") {
				return err
			}
			source, err := fs.ReadFile(repository, path)
			for _, call := range regexp.MustCompile(`call\(\s*['"](\w+)['"]`).FindAllSubmatch(source, -1) {
				called["+"+strings.ToLower(string(call[1]))] = true
			}
			return err
		}))
	}
	allowed := aclInTheManual(t, "acl")
	for command := range called {
		if !slices.Contains(allowed, command) {
			t.Errorf("add %s to the manual's ACL", command)
		}
	}
	for _, rule := range allowed {
		if strings.HasPrefix(rule, "+") && !called[rule] {
			t.Errorf("nothing needs %s in the manual's ACL", rule)
		}
	}
}

// A wholeShop is two replicas and a drain, with every feature on that uses Redis.
type wholeShop struct {
	*testing.T
	replicas []*rig.Stack
	drain    *rig.Drain
}

func startWholeShop(t *testing.T, d *rig.Deployment, top topic, kafka string, files map[string]string) *wholeShop {
	pod := rig.StartOrigin(t, nil)
	opts := sale("capacity: 1, workload: shop",
		"  - {match: {prefix: /api}, limits: [site, per-ip, per-key]}",
		"  - {match: {prefix: /flood}, limits: [strict]}",
		"  - {name: page, match: {prefix: /page}, cache: {ttl: 1m}}",
		fmt.Sprintf("  - {match: {prefix: /orders}, buffer: {topic: %s}}", top.name),
		"limits: {site: {key: global, rate: 6/d}, per-ip: {key: ip, rate: 99/d}, per-key: {key: 'header:x-key', rate: 99/d},",
		"  strict: {key: global, rate: 100000/s, without_redis: refuse}}",
		fmt.Sprintf("workloads: {shop: {ready: {urls: ['http://%s/']}, per_pod: {visitors: 10}}}", pod.Address()), kafka)
	maps.Copy(opts.Files, files)
	s := &wholeShop{T: t, replicas: startFleet(t, 2, d, opts)}
	s.drain = s.replicas[0].StartDrain(d.Config + kafka + withKeys + top.drain(s.replicas[0].Origin, ""))
	return s
}

// sharesEverything checks that each feature works across the two replicas.
func (s *wholeShop) sharesEverything() {
	s.Helper()
	a, b := s.replicas[0], s.replicas[1]
	for _, replica := range s.replicas {
		replica.AwaitMetric("seawall_limit_redis_up", 1)
		awaitRoom(s.T, replica, "the line runs", func(r room.Status) bool { return r.Reachable && r.Replicas == 2 && r.Capacity == 1 })
	}
	wantAdmitted(s.T, 6, a.Client, "/api")
	wantAdmitted(s.T, 0, b.Client, "/api")

	first := arrive(s.T, a.Client).becomes("admitted")
	// A line that has only just reached Redis may put a join off until the next poll.
	second := arrive(s.T, b.Client)
	rig.Eventually(s.T, "the second has a place", func() bool { second.poll(); return second.answer["no_place"] == nil })
	second.waitsBehind(0)
	first.leave()
	second.becomes("admitted")
	for _, action := range []string{"pause", "resume"} {
		steer(s.T, a, action)
	}

	a.Get("/page").Want(200)
	rig.Eventually(s.T, "a copy is shared", func() bool {
		target := fmt.Sprint("/page/", time.Now().UnixNano())
		a.Get(target).Want(200)
		time.Sleep(50 * time.Millisecond) // the copy is stored after the response
		b.Get(target).Want(200)
		return b.Metric(`seawall_cache_lookups_total{result="shared",route="page"}`) > 0
	})
	a.Do("POST", "/page", "").Want(200)

	receipt := receiptOf(a.Do("POST", "/orders", "one", "Idempotency-Key: k"))
	b.Do("POST", "/orders", "one", "Idempotency-Key: k").Want(202, "Location: "+receipt)
	rig.Eventually(s.T, "the write is done", func() bool { return strings.Contains(b.Get(receipt).Body, `"done"`) })
}

// patientRedis keeps a busy machine from passing for a slow Redis.
func patientRedis(d *rig.Deployment, settings string) *rig.Deployment {
	d.Config = strings.Replace(d.Config, "{", "{"+settings+", ", 1)
	return d
}

// A broker takes seconds to start, so these share one.
func TestEveryUserOfRedis(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t)
	for name, test := range map[string]func(*testing.T, topic){
		"acl-proxy": func(t *testing.T, top topic) {
			testLeastACL(t, top, patientRedis(rig.StartShardedRedis(t, 1), "timeout: 1s"))
		},
		"acl-cluster": func(t *testing.T, top topic) {
			testLeastACL(t, top, patientRedis(rig.StartShardedRedis(t, 2), "timeout: 1s, cluster: true"), aclInTheManual(t, "acl-cluster")...)
		},
		"renewal": testRenewedSecrets,
		"pause":   testPausedSidecar,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k.Create(t, name, name+"-dead")
			test(t, topic{k, name})
		})
	}
}

func testLeastACL(t *testing.T, top topic, d *rig.Deployment, more ...string) {
	for _, server := range d.Servers {
		rig.Must(t, server.ACLSetUser(t.Context(), "seawall", append(aclInTheManual(t, "acl"), more...)...).Err())
	}
	d.Config = strings.Replace(d.Config, "redis://", "redis://seawall:secret@", 1)
	s := startWholeShop(t, d, top, top.Config, nil)
	s.sharesEverything()
	for _, server := range d.Servers {
		for _, denied := range server.ACLLog(t.Context(), 100).Val() {
			t.Errorf("the ACL denied the %s %s", denied.Reason, denied.Object)
		}
	}
	for _, replica := range s.replicas {
		if log := replica.Sidecar.Output(); strings.Contains(log, `"level":"ERROR"`) {
			t.Errorf("the log is %s", log)
		}
	}
}

// The processes start with secrets that the servers do not take, as if those had expired.
func testRenewedSecrets(t *testing.T, top topic) {
	d, stale := patientRedis(rig.StartTLSRedis(t), "timeout: 1s"), rig.NewCertificate(t)
	renewed := maps.Clone(d.Files)
	maps.Copy(renewed, top.Files)
	d.Files = map[string]string{
		"redis.crt": stale.PEM, "redis.key": stale.KeyPEM, "redis.password": "stale",
		"kafka.crt": stale.PEM, "kafka.key": stale.KeyPEM, "kafka.password": "stale",
	}
	s := startWholeShop(t, d, top, fmt.Sprintf("kafka: {brokers: ['%s'], tls: {ca_file: kafka.crt, cert_file: kafka.crt, key_file: kafka.key},\n"+
		"  sasl: {mechanism: plain, username: seawall, password_file: kafka.password}}\n", top.Secure), nil)
	for _, replica := range s.replicas {
		if replica.Metric("seawall_limit_redis_up") != 0 {
			t.Fatal("Redis took the stale certificate")
		}
		for name, text := range renewed {
			replica.Write(name, text)
		}
	}
	s.sharesEverything()
}

// Each pause is longer than what some user of Redis waits, and the last is longer than all.
func testPausedSidecar(t *testing.T, top topic) {
	d := patientRedis(rig.StartRedis(t), "timeout: 800ms")
	d.Distance(5 * time.Millisecond) // so that a pause finds replies on their way
	s := startWholeShop(t, d, top, top.Config, nil)
	a := s.replicas[0]
	a.AwaitMetric("seawall_limit_redis_up", 1)
	logged := len(a.Sidecar.Output())

	const mostSent = 5000
	var stop atomic.Bool
	var sent, unavailable atomic.Int64
	var load sync.WaitGroup
	for _, send := range []func(n int64) *rig.Response{
		func(int64) *rig.Response { return a.Get("/flood") },
		func(n int64) *rig.Response { return a.Get(fmt.Sprint("/page/", n)) },
		func(n int64) *rig.Response { return a.Do("POST", "/orders", "x", fmt.Sprint("Idempotency-Key: k", n)) },
		func(int64) *rig.Response { return arrive(t, a.Client).send() },
	} {
		load.Go(func() {
			for ; !stop.Load() && sent.Load() < mostSent; time.Sleep(time.Millisecond) {
				if send(sent.Add(1)).Header.Get("Seawall-Reason") == "limits_unavailable" {
					unavailable.Add(1)
				}
			}
		})
	}
	runAWhile := func() {
		before := sent.Load()
		time.Sleep(250 * time.Millisecond)
		rig.Eventually(t, "requests are answered", func() bool { return sent.Load() >= min(before+4, mostSent) })
	}
	for _, pause := range []int{950, 950, 950, 1200, 1200} {
		runAWhile()
		a.Sidecar.Signal(syscall.SIGSTOP)
		time.Sleep(time.Duration(pause) * time.Millisecond)
		a.Sidecar.Signal(syscall.SIGCONT)
	}
	runAWhile()
	stop.Store(true)
	load.Wait()
	blame := regexp.MustCompile(`.*(cannot reach|does not answer).*`).FindAllString(a.Sidecar.Output()[logged:], -1)
	if unavailable.Load() > 0 || len(blame) > 0 {
		t.Errorf("%d of %d requests got 503, and the log says:\n%s", unavailable.Load(), sent.Load(), strings.Join(blame, "\n"))
	}
}

func TestHalfARenewalBreaksNoConnection(t *testing.T) {
	t.Parallel()
	d := rig.StartTLSRedis(t)
	client := d.Dial()
	rig.WriteFile(t, filepath.Join(d.Dir(), "redis.key"), rig.NewCertificate(t).KeyPEM)
	rig.Must(t, client.Ping(t.Context()).Err())
}

func TestLoginAtSentinels(t *testing.T) {
	t.Parallel()
	acl := strings.Join(aclInTheManual(t, "acl-sentinel"), " ")
	for name, c := range map[string]struct{ sentinel, settings string }{
		"the URL's user":    {"user default off\nuser seawall " + acl, ""},
		"a user of its own": {"user default off\nuser watcher " + acl, ", sentinel_username: watcher"},
		"only a password":   {"requirepass secret", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, sentinel := rig.StartLoneSentinel(t, c.sentinel)
			rig.Must(t, d.Servers[0].ACLSetUser(t.Context(), "seawall", "on", ">other", "+@all").Err())
			rig.WriteFile(t, filepath.Join(d.Dir(), "sentinel.password"), "secret")
			d.Config = fmt.Sprintf("redis: {url: 'redis://seawall:other@%s', sentinel_master: shop, sentinel_password_file: sentinel.password%s}", sentinel, c.settings)
			if user, err := d.Dial().Do(t.Context(), "acl", "whoami").Text(); user != "seawall" {
				t.Errorf("the master knows us as %q: %v", user, err)
			}
		})
	}
}

func TestSidecarSaysWhatToChangeForItsRedis(t *testing.T) {
	t.Parallel()
	plain := rig.StartRedis(t).Servers[0]
	rig.Must(t, plain.ACLSetUser(t.Context(), "reader", "on", ">secret", "~*", "+@read").Err())
	for want, redis := range map[string]func(*testing.T) string{
		"set redis.cluster to true": func(t *testing.T) string { return rig.StartShardedRedis(t, 2).Config },
		"set redis.cluster to false": func(*testing.T) string {
			return fmt.Sprintf("redis: {url: 'redis://%s', cluster: true}", plain.Address)
		},
		"its ACL is too narrow": func(*testing.T) string { return fmt.Sprintf("redis: {url: 'redis://reader:secret@%s'}", plain.Address) },
		"check the user in cache.redis.url": func(*testing.T) string {
			return fmt.Sprintf("cache: {redis: {url: 'redis://reader:wrong@%s'}}", plain.Address)
		},
	} {
		t.Run(want, func(t *testing.T) {
			s := start(t, redis(t), nil)
			rig.Eventually(t, "the log says what to change", func() bool { return strings.Contains(s.Sidecar.Output(), want) })
			s.Get("/").Want(200)
		})
	}
}
