//go:build keda

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

// A scaled is the Deployment shop under the chart's ScaledObject. The test plays the kubelet and
// the endpoint controller, and makes each pod ready as soon as it exists. All else is real.
type scaled struct {
	*testing.T
	cluster *rig.KEDA
	stack   *rig.Stack
	apps    []*app
	sizes   []int // each number of replicas that has been asked for
	ready   int
}

func startScaled(t *testing.T, replicas int) *scaled {
	s := &scaled{T: t, cluster: rig.StartKEDA(t), sizes: []int{replicas}}
	s.cluster.Apply("/apis/apps/v1/namespaces/shop/deployments/shop", fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop},
  spec: {replicas: %d, selector: {matchLabels: {app: shop}}, template: {metadata: {labels: {app: shop}},
    spec: {containers: [{name: shop, image: shop, resources: {requests: {cpu: 100m}}}]}}}}`, replicas))
	allowSeawall(t, s.cluster.Kubernetes)
	return s
}

// install applies the ScaledObject that the chart makes for the workload shop. As in a real
// install, KEDA sees it before Seawall is up.
func (s *scaled) install(opts rig.Options, workloads, scaling string) {
	opts.Config += "\n" + workloads
	s.stack = startFleet(s.T, 1, rig.StartRedis(s.T), opts)[0]
	s.stack.Sidecar.Kill()

	helm := exec.Command(rig.Tool(s, "helm"), "template", "seawall", "../../../charts/seawall", "--namespace=shop", "--values=-", "--show-only=templates/scaledobjects.yaml")
	helm.Stdin = strings.NewReader("{edge: {upstream: 'shop:80'}, config: {" + workloads + "}, scaling: {workloads: {shop: {" + scaling + "}}}}")
	manifest, err := rig.Output(helm)
	rig.Must(s, err)
	const path = "/apis/keda.sh/v1alpha1/namespaces/shop/scaledobjects/shop"
	s.cluster.Apply(path, regexp.MustCompile(`seawall-scaler\S+`).ReplaceAllString(manifest, s.stack.Scaler.Address))
	s.until("KEDA has missed the scaler", func() bool { return s.cluster.Failures() >= 4 })
	s.stack.StartSidecar()
}

// until keeps the pods ready and the visitors polling until a condition holds.
func (s *scaled) until(what string, holds func() bool) {
	s.Helper()
	defer func() {
		s.Logf("%s: the Deployment's sizes are %v", what, s.sizes)
		if s.Failed() {
			_, hpa := s.cluster.Do(http.MethodGet, "/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers/keda-hpa-shop", "")
			s.Log("the HPA is ", hpa)
		}
	}()
	rig.Eventually(s, what, func() bool {
		var scale struct{ Spec, Status struct{ Replicas int } }
		_, body := s.cluster.Do(http.MethodGet, "/apis/apps/v1/namespaces/shop/deployments/shop/scale", "")
		rig.Must(s, json.Unmarshal([]byte(body), &scale))
		s.sizes = slices.Compact(append(s.sizes, scale.Spec.Replicas))
		if scale.Status.Replicas != s.ready {
			s.ready = scale.Status.Replicas
			var endpoints []string
			for i := range s.ready {
				endpoints = append(endpoints, fmt.Sprintf("10.0.0.%d ready: true", i+1))
			}
			s.cluster.SetEndpoints("a", "IPv4", endpoints...)
		}
		for _, a := range s.apps {
			if a.token == "" {
				a.poll()
			}
		}
		return holds()
	})
}

func (s *scaled) size() int { return s.sizes[len(s.sizes)-1] }

// stays checks that the size holds for more syncs than the HPA's stabilization window has.
func (s *scaled) stays() {
	s.Helper()
	changes, readings := len(s.sizes), s.cluster.Readings()
	s.until("the HPA has synced 15 times", func() bool { return s.cluster.Readings() >= readings+15 })
	if len(s.sizes) != changes {
		s.Fatalf("the Deployment has gone through %v", s.sizes[changes-1:])
	}
}

func (s *scaled) join(n int) {
	for range n {
		a := arrive(s.T, s.stack.From(fmt.Sprint("127.0.0.", len(s.apps)+2)))
		a.poll()
		s.apps = append(s.apps, a)
	}
}

func (s *scaled) allInside() bool {
	return !slices.ContainsFunc(s.apps, func(a *app) bool { return a.token == "" })
}

func TestKEDAFollowsALineUpAndDown(t *testing.T) {
	var load atomic.Int64
	prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"data": {"resultType": "scalar", "result": [1, "%d"]}}`, load.Load())
	}))
	t.Cleanup(prometheus.Close)
	s := startScaled(t, 1)
	s.install(sale("capacity: 60, workload: shop"), fmt.Sprintf("workloads: {shop: {%s, per_pod: {visitors: 1}, recovery: 1s, guards: [{prometheus: %q, query: load, max: 80}]}}",
		readyIn(s.cluster.Kubernetes), prometheus.URL), "max: 80")

	s.join(37)
	s.until("37 are inside", s.allInside)
	s.stays()
	s.join(s.size() + 3 - len(s.apps))
	s.until("three more are inside, for whom an HPA would add no pod", s.allInside)
	s.stays()

	load.Store(90)
	s.until("the guard has stopped admission", func() bool { return s.stack.Metric(gauge("admission_share")) == 0 })
	s.join(60 - len(s.apps))
	s.stays()
	load.Store(0)
	s.until("the room is full", s.allInside)
	if !slices.IsSorted(s.sizes) || s.size() > 66 {
		t.Errorf("on the way up, the Deployment has gone through %v", s.sizes)
	}

	s.stays() // this also ends the fleet's first minute, in which it asks for the pods that there are
	top := len(s.sizes) - 1
	for _, a := range s.apps[5:] {
		a.leave()
	}
	s.until("five pods are left", func() bool { return s.size() == 5 })
	s.stays()
	if down := s.sizes[top:]; !slices.IsSortedFunc(down, func(a, b int) int { return b - a }) {
		t.Errorf("on the way down, the Deployment has gone through %v", down)
	}
}

// The workload has no guard, and so has the CPU trigger. Its pods are not counted.
func TestKEDAMeetsAScheduleWithinTheTolerance(t *testing.T) {
	s := startScaled(t, 37)
	s.install(rig.Options{}, fmt.Sprintf("workloads: {shop: {schedule: [{at: %q, for: 1h, pods: 40}]}}", time.Now().Format(time.RFC3339)), "min: 37, max: 80")
	s.until("the HPA reads the schedule", func() bool { return s.cluster.Readings() > 0 })
	readings := s.cluster.Readings()
	s.until("the HPA has had time to follow", func() bool { return s.cluster.Readings() >= readings+15 })
	s.until("the pods have come", func() bool { return s.size() >= 40 })
	s.stays()
	if !slices.Equal(s.sizes, []int{37, 43}) {
		t.Errorf("the Deployment has gone through %v", s.sizes)
	}
}
