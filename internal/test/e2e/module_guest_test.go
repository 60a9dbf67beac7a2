package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"seawall/internal/test/rig"
)

const moduleStreams = "seawall_module_streams"

const quickRoutes = `
routes:
  - {match: {prefix: /bypass}, bypass: true}
  - {match: {prefix: /hit}, cache: {ttl: 1h}}
`

// wantQuickAnswers asks on so many connections that each worker is all but sure to get one.
func wantQuickAnswers(s *rig.Stack) {
	for _, r := range rig.Crowd(32, func(i int) *rig.Response { return s.Get([]string{"/bypass", "/hit"}[i%2]) })() {
		r.WantBody("origin")
	}
}

// The proof is the order: the quick requests begin after the others, and end while those still wait.
func testWorkersNeverWait(t *testing.T, top topic) {
	const crowd = 50
	redis := rig.StartRedis(t)
	s := rig.Start(t, rig.Options{FrontEnd: rig.Module, Workers: 4, Config: patientRedis(redis, "timeout: 1s").Config + fmt.Sprintf(`
kafka: {brokers: ['%s'], timeout: 1m}
limits: {all: {key: global, rate: 1000/s}}`+quickRoutes+`
  - {match: {prefix: /limited}, limits: all}
  - {match: {prefix: /orders}, buffer: {topic: %s}}`, top.Address, top.name)})
	rig.Eventually(t, "the page is stored", func() bool { return strings.Contains(s.Get("/hit").Header.Get("Cache-Status"), "hit") })
	s.Do("POST", "/orders", "first").Want(202)

	top.Process.Signal(syscall.SIGSTOP)
	defer top.Process.Signal(syscall.SIGCONT)
	writes := rig.Crowd(crowd, func(i int) *rig.Response { return s.Do("POST", "/orders", fmt.Sprint(i)) })
	s.AwaitMetric(moduleStreams, crowd)

	// No request waits over a second for Redis, which a busy machine may need for the quick ones. Then it tries again.
	rig.Eventually(t, "the quick requests overtake all that wait for Redis", func() bool {
		s.AwaitMetric("seawall_limit_redis_up", 1)
		s.AwaitMetric(moduleStreams, crowd)
		redis.Servers[0].Process.Signal(syscall.SIGSTOP)
		defer redis.Servers[0].Process.Signal(syscall.SIGCONT)
		limited := rig.Crowd(crowd, func(int) *rig.Response { return s.Get("/limited") })
		defer limited()
		rig.Eventually(t, "they wait, or have given up", func() bool {
			return s.Metric(moduleStreams) == 2*crowd || s.Metric("seawall_limit_redis_up") == 0
		})
		wantQuickAnswers(s)
		return s.Metric(moduleStreams) == 2*crowd && s.Metric("seawall_limit_redis_up") == 1
	})
	top.Process.Signal(syscall.SIGCONT)
	for _, r := range writes() {
		r.Want(202)
	}
}

func TestModuleServesWhileNobodyReadsItsLog(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, rig.Options{FrontEnd: rig.Module, Workers: 4, Config: quickRoutes, ServeFlags: []string{"--log-level", "debug"}})
	s.Envoy.Kill()
	unread, stderr, err := os.Pipe()
	rig.Must(t, err)
	t.Cleanup(func() { unread.Close(); stderr.Close() })
	cmd := s.EnvoyCommand(s.Bootstrap())
	cmd.Stderr = stderr
	s.RunEnvoy(cmd)
	// Each is logged with its path. Together they are more than the pipe and the module's queue hold.
	for range 200 {
		s.Get("/" + strings.Repeat("a", 30_000)).WantBody("origin")
	}
	wantQuickAnswers(s)
}

func TestModulePanicEndsOneRequest(t *testing.T) {
	t.Parallel()
	// Resume runs on a request's goroutine, and the others in Envoy's hooks.
	methods := []string{"Start", "Resume", "ResponseHead"}
	library, p := rig.ModuleThatPanics(t, methods...), startPods(t, 0)
	s := rig.Start(t, rig.Options{FrontEnd: rig.Module, StagesPanic: true, Config: holding(p, "hold: 1m, settle: 0s"), EditEnvoy: func(bootstrap string) string {
		return strings.ReplaceAll(bootstrap, rig.Tool(t, "module"), library)
	}})
	bystander := hold(s, 1)[0]
	for _, method := range methods[:2] {
		s.Get("/", "Panic: "+method).WantRefusal(503, "internal_error")
		s.Do("POST", "/", "a body", "Panic: "+method).WantRefusal(503, "internal_error")
	}
	p.Store(1)
	bystander.Await().WantBody("origin")
	wantFetches(t, s, 1)
	s.Get("/page", "Panic: ResponseHead").WantRefusal(503, "internal_error")
	s.Get("/page").WantBody("origin")
	rig.AwaitOutput(t, s.Envoy, "staged")
}

func TestModuleLeavesSignalsToEnvoy(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, rig.Options{FrontEnd: rig.Module, Config: quickRoutes, EnvoyArgs: []string{"--component-log-level", "main:info"}})
	for signal, line := range map[syscall.Signal]string{syscall.SIGHUP: "caught and eating SIGHUP", syscall.SIGUSR1: "caught SIGUSR1"} {
		s.Envoy.Signal(signal)
		rig.AwaitOutput(t, s.Envoy, line)
		wantQuickAnswers(s)
	}
	if reloads := s.Metric(`seawall_config_reloads_total{result="ok"}`); reloads != 0 {
		t.Errorf("Seawall has reloaded %g times", reloads)
	}
	for signal, line := range map[syscall.Signal]string{syscall.SIGTERM: "caught ENVOY_SIGTERM", syscall.SIGINT: "caught SIGINT"} {
		wantQuickAnswers(s)
		s.Envoy.Signal(signal)
		rig.Must(t, awaitExit(t, s.Envoy))
		wantText(t, s.Envoy.Output(), line, `"msg":"stopped"`)
		s.StartSidecar()
	}
}

func TestModuleValidatesBesideARunningEnvoy(t *testing.T) {
	t.Parallel()
	opts := sale("capacity: 1", "state_dir: state")
	opts.FrontEnd = rig.Module
	s := rig.Start(t, opts)
	arrive(t, s.Client).is("admitted")

	// It would fail if it bound the ports. While the running one is stopped, any write is the other's.
	s.Envoy.Signal(syscall.SIGSTOP)
	defer s.Envoy.Signal(syscall.SIGCONT)
	validate := func() error {
		_, err := rig.Output(s.EnvoyCommand(s.Bootstrap(), "--mode", "validate"))
		return err
	}
	before := fileTimes(t, s.Dir)
	rig.Must(t, validate())
	if after := fileTimes(t, s.Dir); !maps.Equal(before, after) {
		t.Errorf("the files went from %v to %v", before, after)
	}
	s.Write("other.yaml", "{}")
	twoFiles := strings.Replace(s.Bootstrap(), "seawall.yaml", "other.yaml", 1)
	if _, err := rig.Output(s.EnvoyCommand(twoFiles, "--mode", "validate")); err == nil || !strings.Contains(err.Error(), "cannot run it on") {
		t.Errorf("a filter and an extension with different files gave %v", err)
	}
	s.Configure("routes: []\nlimitz: {}\n")
	if err := validate(); err == nil || !strings.Contains(err.Error(), "seawall.yaml:3") || !strings.Contains(err.Error(), "limitz") {
		t.Errorf("a bad file gave %v", err)
	}
}

func fileTimes(t *testing.T, dir string) map[string]int64 {
	times := map[string]int64{}
	rig.Must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			times[path] = info.ModTime().UnixNano()
		}
		return err
	}))
	return times
}

func TestModuleJoinsASidecarAmidASale(t *testing.T) {
	t.Parallel()
	opts := sale("capacity: 1", patientRedis(rig.StartRedis(t), "timeout: 1s").Config)
	opts.FrontEnd, opts.Files["keys.json"] = rig.Sidecar, rig.Extproc(t, "keygen")
	sidecar := rig.Start(t, opts)
	inside, first := arrive(t, sidecar.Client).becomes("admitted"), arrive(t, sidecar.Client).waitsBehind(0)

	opts.FrontEnd = rig.Module
	module := rig.Start(t, opts)
	inside.at(module).buy().WantBody("origin")
	first.at(module).waitsBehind(0)
	second := arrive(t, module.Client).waitsBehind(1).at(sidecar).waitsBehind(1)
	inside.leave()
	inside.at(sidecar).hasEnded()
	first.at(sidecar).becomes("admitted")

	rig.Must(t, sidecar.Sidecar.Stop())
	first.at(module).buy().WantBody("origin")
	second.at(module).is("waiting")
	first.leave()
	second.becomes("admitted")
}

func TestLineInStateDirMovesToTheModule(t *testing.T) {
	t.Parallel()
	opts := sale("capacity: 1", "state_dir: "+t.TempDir())
	opts.FrontEnd, opts.Files["keys.json"] = rig.Sidecar, rig.Extproc(t, "keygen")
	sidecar := rig.Start(t, opts)
	inside := arrive(t, sidecar.Client).is("admitted")
	first, second := arrive(t, sidecar.Client).waitsBehind(0), arrive(t, sidecar.Client).waitsBehind(1)
	rig.Must(t, sidecar.Sidecar.Stop())

	opts.FrontEnd = rig.Module
	module := rig.Start(t, opts)
	inside.at(module).buy().WantBody("origin")
	second.at(module).waitsBehind(1)
	first.at(module).waitsBehind(0)
	inside.leave()
	first.becomes("admitted")
}
