package deploy

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"

	"seawall/internal/app/proc"
	"seawall/internal/config"
	"seawall/internal/test/rig"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	rig.Must(t, err)
	return string(text)
}

func sprint(values ...any) string { return strings.TrimSpace(fmt.Sprintln(values...)) }

// A node stands in for the kubelet. It runs a pod's containers as processes, in
// the order and with the hooks that the manifest gives.
type node struct {
	release release
	// names holds pairs of a name in the cluster and an address on loopback.
	names []string
	env   []string
	// disk is the folder of the persistent volume. By default each pod gets a new one.
	disk string
}

type pod struct {
	t       *testing.T
	spec    core.PodSpec
	root    string
	volumes map[string]string // the folder of each, by its name
	ports   map[int32]config.Address
	local   *strings.Replacer
	running []running // in the order of their start
}

type running struct {
	core.Container
	*proc.Process
}

func secretOf(name string, files map[string]string) object {
	data := map[string]any{}
	for key, text := range files {
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	return object{"kind": "Secret", "metadata": map[string]any{"name": name}, "data": data}
}

// files returns what a ConfigMap or a Secret holds.
func files(t *testing.T, o object) map[string]string {
	all := map[string]string{}
	for name := range o.child("data") {
		if all[name] = o.text("data", name); o.text("kind") == "Secret" {
			plain, err := base64.StdEncoding.DecodeString(all[name])
			rig.Must(t, err)
			all[name] = string(plain)
		}
	}
	return all
}

func (r release) podSpec(t *testing.T, deployment string) core.PodSpec {
	t.Helper()
	var d apps.Deployment
	r.find(t, "Deployment", deployment).into(t, &d)
	return d.Spec.Template.Spec
}

func (n node) start(t *testing.T, deployment string) *pod {
	t.Helper()
	return n.run(t, n.release.podSpec(t, deployment))
}

func (n node) run(t *testing.T, spec core.PodSpec) *pod {
	t.Helper()
	root, err := os.MkdirTemp("", "pod") // short enough to hold a Unix socket
	rig.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	p := &pod{t: t, spec: spec, root: root, volumes: map[string]string{}, ports: map[int32]config.Address{}}

	containers := slices.Concat(p.spec.InitContainers, p.spec.Containers)
	pairs := slices.Clone(n.names)
	for _, dir := range []string{"/etc/seawall", "/opt/seawall", "/run/seawall", "/var/lib/seawall"} {
		pairs = append(pairs, dir, root+dir)
	}
	for _, c := range containers {
		for _, port := range c.Ports {
			address := rig.FreeAddress(t)
			p.ports[port.ContainerPort] = address
			pairs = append(pairs, fmt.Sprint("0.0.0.0:", port.ContainerPort), address.Address, fmt.Sprint("127.0.0.1:", port.ContainerPort), address.Address)
			pairs = append(pairs, fmt.Sprint("[::]:", port.ContainerPort), "[::]:"+portOf(address.Address))
		}
	}
	p.local = strings.NewReplacer(pairs...)

	for i, c := range containers {
		// Only what this container and those before it mount is there.
		for _, mount := range c.VolumeMounts {
			p.mount(n, mount)
		}
		cmd := p.command(c, slices.Concat(c.Command, c.Args))
		cmd.Env = n.env
		if i < len(p.spec.InitContainers) && c.RestartPolicy == nil {
			_, err := rig.Output(cmd)
			rig.Must(t, err)
			continue
		}
		p.running = append(p.running, running{c, rig.RunCommand(t, cmd, p.probed(c, c.ReadinessProbe))})
		for _, probe := range []*core.Probe{cmp.Or(c.StartupProbe, c.ReadinessProbe), c.ReadinessProbe, c.LivenessProbe} {
			rig.Eventually(t, c.Name+" passes "+probe.HTTPGet.Path, func() bool {
				resp, err := http.Get("http://" + p.probed(c, probe).Address + probe.HTTPGet.Path)
				return err == nil && resp.Body.Close() == nil && resp.StatusCode == 200
			})
		}
	}
	return p
}

func (p *pod) mount(n node, mount core.VolumeMount) {
	dir := filepath.Join(p.root, mount.MountPath)
	if _, err := os.Stat(dir); err == nil {
		return
	}
	if mount.SubPath != "" {
		rig.Must(p.t, os.Link(filepath.Join(p.volumes[mount.Name], mount.SubPath), dir))
		return
	}
	rig.Must(p.t, os.MkdirAll(dir, 0o700))
	p.volumes[mount.Name] = dir
	var source object
	switch v := p.spec.Volumes[slices.IndexFunc(p.spec.Volumes, func(v core.Volume) bool { return v.Name == mount.Name })]; {
	case v.ConfigMap != nil:
		source = n.release.find(p.t, "ConfigMap", v.ConfigMap.Name)
	case v.Secret != nil:
		source = n.release.find(p.t, "Secret", v.Secret.SecretName)
		for _, item := range v.Secret.Items {
			if source.text("data", item.Key) == "" {
				p.t.Fatalf("the pod waits for %s in the Secret %s", item.Key, v.Secret.SecretName)
			}
		}
	case v.PersistentVolumeClaim != nil:
		n.release.find(p.t, "PersistentVolumeClaim", v.PersistentVolumeClaim.ClaimName)
		rig.Must(p.t, os.Remove(dir))
		rig.Must(p.t, os.Symlink(cmp.Or(n.disk, p.t.TempDir()), dir))
	}
	for name, text := range files(p.t, source) {
		rig.WriteFile(p.t, filepath.Join(dir, name), p.local.Replace(text))
	}
}

// ourImage gives the name by which rig.Tool knows each program of the Dockerfile.
var ourImage = map[string]string{"/extproc": "extproc", "/libseawall.so": "module"}

func (p *pod) command(c core.Container, words []string) *exec.Cmd {
	image := ourImage
	switch {
	case strings.HasPrefix(c.Image, "envoyproxy/envoy:distroless-v1.39."):
		image = map[string]string{"/usr/local/bin/envoy": "envoy-oldest-for-module"}
	case strings.HasPrefix(c.Image, "envoyproxy/envoy:"):
		image = map[string]string{"/usr/local/bin/envoy": "envoy"}
	}
	if !filepath.IsAbs(words[0]) {
		words = append([]string{"/extproc"}, words...) // our image's entry point
	}
	var args []string
	for _, word := range words {
		switch {
		case image[word] != "":
			word = rig.Tool(p.t, image[word])
		case slices.ContainsFunc(c.VolumeMounts, func(m core.VolumeMount) bool { return m.MountPath == word }):
			word = p.root + word
		default:
			word = p.local.Replace(word)
		}
		args = append(args, word)
	}
	return exec.Command(args[0], args[1:]...)
}

func (p *pod) probed(c core.Container, probe *core.Probe) config.Address {
	return p.ports[c.Ports[slices.IndexFunc(c.Ports, func(port core.ContainerPort) bool { return port.Name == probe.HTTPGet.Port.StrVal })].ContainerPort]
}

func (p *pod) file() string { return filepath.Join(p.root, "etc/seawall/config/seawall.yaml") }

// terminate runs all hooks at once, and then stops the containers, the last first.
func (p *pod) terminate() {
	var hooks sync.WaitGroup
	for _, c := range p.running {
		switch {
		case c.Lifecycle == nil:
		case c.Lifecycle.PreStop.Sleep != nil:
			hooks.Go(func() { time.Sleep(time.Duration(c.Lifecycle.PreStop.Sleep.Seconds) * time.Second) })
		default:
			hooks.Go(func() {
				if _, err := rig.Output(p.command(c.Container, c.Lifecycle.PreStop.Exec.Command)); err != nil {
					p.t.Errorf("the hook of %s: %v", c.Name, err)
				}
			})
		}
	}
	hooks.Wait()
	for _, c := range slices.Backward(p.running) {
		if err := c.Stop(); err != nil {
			p.t.Errorf("%s ended with %v", c.Name, err)
		}
	}
}
