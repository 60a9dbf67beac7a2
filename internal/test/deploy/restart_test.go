package deploy

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"seawall/envoy"
	"seawall/internal/config"
	"seawall/internal/test/rig"
)

func podOf(t *testing.T, rendered string) string {
	return split(t, rendered).find(t, "Deployment", "seawall").child("spec", "template").String()
}

// valuesOf writes values with a configuration, for any mode.
func valuesOf(t *testing.T, mode, text string) string {
	path := filepath.Join(t.TempDir(), "values.yaml")
	rig.WriteFile(t, path, object{
		"mode": mode, "config": parse(t, text), "edge": object{"upstream": "shop:80"},
		"istio":        object{"hosts": []string{"shop.example"}, "selector": object{"a": "b"}},
		"envoyGateway": object{"gateway": "shop", "listeners": []object{{"name": "http"}}},
	}.String())
	return "--values=" + path
}

// load reads a configuration as the sidecar does.
func load(keys, text string) (*config.File, error) {
	return config.LoadWith("seawall.yaml", func(path string) ([]byte, error) {
		if path == "keys.json" {
			return []byte(keys), nil
		}
		return []byte("keys_file: keys.json\n" + text), nil
	})
}

// fits reports whether a reload leaves the sidecar with nothing to say about Envoy.
func fits(was, next *config.File) bool {
	exact, err := envoy.Fit(was, next, false)
	return exact && err == nil
}

const reloadable = `redis: {url: "redis://redis:6379"}
cache: {max_waiters: 10000}
limits: {per-ip: {key: ip, rate: 20/s}}
rooms: {sale: {capacity: 5}}
workloads: {shop: {ready: {urls: ["http://shop:80"]}, hold: 0s}}
routes:
  - {name: first, match: {prefix: /first}, limits: per-ip}
  - {name: hook, match: {prefix: /hook}, bypass: true}
  - {name: shop, match: {prefix: /shop}, workload: shop}
`

func TestPodsRollOnlyWhenAReloadWouldBeRefused(t *testing.T) {
	t.Parallel()
	keys := rig.Extproc(t, "keygen")
	was, err := load(keys, reloadable)
	rig.Must(t, err)
	for _, mode := range []string{"edge", "istio", "istio-ext-authz", "envoy-gateway"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			before := podOf(t, template(t, valuesOf(t, mode, reloadable)))
			for _, c := range []struct {
				old, next string
				rolls     bool
			}{
				{"capacity: 5", "capacity: 9", false},
				{"20/s", "1/s", false},
				{"10000", "20000", false},
				{"/first", "/other", false},
				{"routes:\n", "routes:\n  - {match: {prefix: /new}, limits: per-ip}\n", false},
				{"workload: shop}", "workload: shop, limits: per-ip}", false},
				{"6379\"", "6379\", prefix: other", true},
				{"cache: {", "cache: {redis: {url: 'redis://other:6379'}, ", true},
				{"routes:", "kafka: {brokers: 'kafka:9092'}\nroutes:", true},
				{"10000", "70000", true},
				{"routes:", "cors: {origins: 'https://app.example'}\nroutes:", true},
				{"hold: 0s", "hold: 30s", true},
				{"workload: shop}", "workload: shop, room: sale}", true},
				{"bypass: true", "limits: per-ip", true},
				{"/hook", "/callback", true},
				{"/first", "/hook/first", true},
				{"routes:\n", "routes:\n  - {match: {prefix: /hook/new}, limits: per-ip}\n", true},
			} {
				text := strings.Replace(reloadable, c.old, c.next, 1)
				next, err := load(keys, text)
				rig.Must(t, err)
				refused := !fits(was, next) || was.Redis.Fingerprint() != next.Redis.Fingerprint() ||
					was.Cache.Redis.Fingerprint() != next.Cache.Redis.Fingerprint() || was.Kafka.Fingerprint() != next.Kafka.Fingerprint()
				if rolls := podOf(t, template(t, valuesOf(t, mode, text))) != before; rolls != c.rolls || refused != c.rolls {
					t.Errorf("%q in place of %q rolls the pods: %v, and is refused as a reload: %v", c.next, c.old, rolls, refused)
				}
			}
		})
	}
}

// Each pair of files differs in one line, or in the order of two.
func TestNoRefusedReloadIsLeftWithoutARestart(t *testing.T) {
	t.Parallel()
	keys, random := rig.Extproc(t, "keygen"), rand.New(rand.NewPCG(15, 1))
	for refused := 0; refused < 40; {
		draw := []func(*rand.Rand) string{randomFile, randomPatterns}[refused%2]
		text := draw(random)
		lines, others := slices.Collect(strings.Lines(text)), slices.Collect(strings.Lines(draw(random)))
		if i := 1 + random.IntN(len(lines)-1); random.IntN(4) == 0 {
			lines[i], lines[i-1] = lines[i-1], lines[i]
		} else {
			lines[i] = others[i]
		}
		changed := strings.Join(lines, "")
		was, err := load(keys, text)
		next, nextErr := load(keys, changed)
		if err != nil || nextErr != nil || fits(was, next) {
			continue
		}
		refused++
		if podOf(t, template(t, valuesOf(t, "istio", text))) == podOf(t, template(t, valuesOf(t, "istio", changed))) {
			t.Errorf("the pods do not roll from\n%s\nto\n%s", text, changed)
		}
	}
}

func TestNewPasswordRollsThePods(t *testing.T) {
	t.Parallel()
	k := startCluster(t)
	pod := func(password, other, authority string) string {
		k.Apply("/api/v1/namespaces/shop/secrets/redis", object{
			"apiVersion": "v1", "kind": "Secret", "metadata": object{"name": "redis"}, "stringData": object{"password": password, "other": other},
		}.String())
		return podOf(t, template(t, example("minimal"), "--dry-run=server", "--kubeconfig", k.Kubeconfig("admin"), "--set", "secrets={redis},files.ca="+authority+",files.page="+other,
			"--set", "config.redis.url=rediss://redis:6379,config.redis.password_file=../secrets/redis/password,config.redis.ca_file=ca"))
	}
	before := pod("a", "a", "a")
	if password, other, authority := pod("b", "a", "a") != before, pod("a", "b", "a") != before, pod("a", "a", "b") != before; !password || other || !authority {
		t.Errorf("the pods roll on a new password: %v, on files that Redis does not need: %v, on a new authority: %v", password, other, authority)
	}
}
