package deploy

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"

	"seawall/internal/test/rig"
)

const withModule = "--set=edge.module=true"

// A node's processes see the mounts of earlier containers too, so running the pod does not show this.
func TestOneContainerHasAllThatTwoHad(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"minimal", "edge"} {
		two, one := render(t, example(name)).podSpec(t, "seawall"), render(t, example(name), withModule).podSpec(t, "seawall")
		if len(one.Containers) != 1 {
			t.Fatalf("%s has %d containers", name, len(one.Containers))
		}
		for _, c := range one.InitContainers {
			if c.RestartPolicy != nil {
				t.Errorf("%s: %s goes on running", name, c.Name)
			}
		}
		sidecar, envoy, both := two.InitContainers[1], two.Containers[0], one.Containers[0]
		for _, mount := range slices.Concat(sidecar.VolumeMounts, envoy.VolumeMounts) {
			if !slices.ContainsFunc(both.VolumeMounts, func(m core.VolumeMount) bool { return m.String() == mount.String() }) {
				t.Errorf("%s lacks the mount %s", name, mount.Name)
			}
		}
		for _, port := range slices.Concat(sidecar.Ports, envoy.Ports) {
			if !slices.Contains(both.Ports, port) {
				t.Errorf("%s lacks the port %s", name, port.Name)
			}
		}
		if both.ReadinessProbe.String() != sidecar.ReadinessProbe.String() {
			t.Errorf("%s is ready before Seawall has warmed up", name)
		}
		linger := fmt.Sprintf("--drain-delay=%ds", envoy.Lifecycle.PreStop.Sleep.Seconds)
		if args := one.InitContainers[1].Args; !slices.Contains(args, linger) || *one.TerminationGracePeriodSeconds != *two.TerminationGracePeriodSeconds {
			t.Errorf("%s has a grace period of %d s, and wants %s in %q", name, *one.TerminationGracePeriodSeconds, linger, args)
		}
	}
}

func TestOneContainerHasTheResourcesOfTwo(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"replicas=2":                  "map[limits:map[memory:1664Mi] requests:map[cpu:1500m memory:1152Mi]] [1664MiB]",
		"resources.limits.cpu=2":      "map[limits:map[memory:1664Mi] requests:map[cpu:1500m memory:1152Mi]] [1664MiB]",
		"resources.limits.memory=1G":  "map[limits:map[memory:1978Mi] requests:map[cpu:1500m memory:1152Mi]] [1978MiB]",
		"resources.requests=null":     "map[limits:map[memory:1664Mi] requests:map[cpu:1000m memory:1152Mi]] [1664MiB]",
		"resources.requests.cpu=0.25": "map[limits:map[memory:1664Mi] requests:map[cpu:1250m memory:1152Mi]] [1664MiB]",
		"edge.resources.limits=null":  "map[limits:map[] requests:map[cpu:1500m memory:1152Mi]] []",

		"resources.limits.cpu=2,edge.resources.limits.cpu=1500m": "map[limits:map[cpu:3500m memory:1664Mi] requests:map[cpu:1500m memory:1152Mi]] [1664MiB]",
	} {
		pod := split(t, template(t, example("module"), "--set", values)).find(t, "Deployment", "seawall").child("spec", "template", "spec")
		if got := sprint(pod.at("containers", 0, "resources"), captures(`--max-memory=(\S+)`, pod.String())); got != want {
			t.Errorf("%s: got %s, want %s", values, got, want)
		}
	}
}

// The chart must refuse the limit that envoy-config would, and roll the pods when the module's share changes.
func TestChartKnowsTheModulesShareOfMemory(t *testing.T) {
	t.Parallel()
	file, pods := filepath.Join(t.TempDir(), "seawall.yaml"), map[string]string{}
	for _, c := range []struct {
		config string
		least  int
	}{
		{"{}", 640},
		{"limits: {per-ip: {key: ip, rate: 1/s}}", 640},
		{"cache: {memory: 100MiB}", 484},
		{"kafka: {brokers: 'kafka:9092'}", 704},
		{"kafka: {brokers: 'kafka:9092', memory: 1GiB}", 1664},
	} {
		rig.WriteFile(t, file, c.config)
		values := valuesOf(t, "edge", c.config)
		for limit, fits := range map[int]bool{c.least - 1: false, c.least: true} {
			_, ofChart := helm(t, "template", "seawall", chart, values, withModule,
				"--set", fmt.Sprintf("resources.limits.memory=%dMi,edge.resources.limits.memory=100Mi", limit-100))
			_, ofProgram := rig.Output(exec.Command(rig.Tool(t, "extproc"), "envoy-config", "--config", file, "--listen", "127.0.0.1:1", "--upstream", "127.0.0.1:2",
				"--filter", "module", "--module", "libseawall.so", "--max-memory", fmt.Sprint(limit, "MiB")))
			if (ofChart == nil) != fits || (ofProgram == nil) != fits {
				t.Errorf("%s in %d MiB: the chart says %v, and envoy-config %v", c.config, limit, ofChart, ofProgram)
			}
		}
		pods[podOf(t, template(t, values, withModule))] += sprint(c.least) + " "
	}
	for _, shares := range pods {
		if len(pods) != 4 || len(slices.Compact(strings.Fields(shares))) != 1 {
			t.Errorf("one of %d pods is for the limits %s", len(pods), shares)
		}
	}
}

func TestDockerfileHasThePrograms(t *testing.T) {
	t.Parallel()
	_, last, _ := strings.Cut(read(t, "../../../Dockerfile"), "FROM scratch")
	inRoot := strings.Fields(strings.Join(captures(`(?m)^COPY --from=build (.*) /$`, last), " "))
	for path := range ourImage {
		if !slices.Contains(inRoot, "/out"+path) {
			t.Errorf("the image lacks %s", path)
		}
	}
}
