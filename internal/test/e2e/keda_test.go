//go:build keda

package e2e

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"seawall/internal/test/rig"
)

// The test plays the kubelet and the endpoint controller. All else is real.
func TestKEDAStartsAndStopsAPod(t *testing.T) {
	k := rig.StartKEDA(t).Kubernetes
	const deployment, scaledObject = "/apis/apps/v1/namespaces/shop/deployments/shop", "/apis/keda.sh/v1alpha1/namespaces/shop/scaledobjects/shop"
	k.Apply(deployment, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop}, spec: {replicas: 0, selector: {matchLabels: {app: shop}},
  template: {metadata: {labels: {app: shop}}, spec: {containers: [{name: shop, image: shop}]}}}}`)
	replicas := func() int {
		var d struct{ Spec struct{ Replicas int } }
		_, body := k.Do("GET", deployment, "")
		rig.Must(t, json.Unmarshal([]byte(body), &d))
		return d.Spec.Replicas
	}
	allowSeawall(t, k)
	fleet := startFleet(t, 2, rig.StartRedis(t), rig.Options{
		Config: "cache: {" + replay + "}\nworkloads: {shop: {" + readyIn(k) + ", per_pod: {rps: 100}}}\nroutes: [{workload: shop}]",
	})

	// With this interval, only a push can wake the Deployment in time.
	manifest := strings.NewReplacer("seawall-scaler.edge:9004", fleet[1].Scaler.Address, "cooldownPeriod: 300", "cooldownPeriod: 1",
		"pollingInterval: 5", "pollingInterval: 45").Replace(example(t, "scaling.md", "yaml keda"))
	k.Apply(scaledObject, manifest)
	rig.Eventually(t, "KEDA has found the workload idle", func() bool {
		_, body := k.Do("GET", scaledObject, "")
		return strings.Contains(body, "ScalerNotActive")
	})
	if n := replicas(); n != 0 {
		t.Fatalf("an idle workload has %d pods", n)
	}

	call, sent := fleet[0].Begin("GET", "/", ""), time.Now()
	rig.Eventually(t, "KEDA asks for a pod", func() bool { return replicas() == 1 })
	t.Logf("KEDA asked for a pod %s after the request", time.Since(sent).Round(time.Millisecond))
	k.SetEndpoints("a", "IPv4", "10.0.0.1 ready: true")
	call.Await().WantBody("origin")

	for replicas() != 0 {
		if time.Sleep(time.Second); time.Since(sent) > 3*time.Minute {
			t.Fatal("the pod is never taken away")
		}
	}
	if idle := time.Since(sent); idle < time.Minute {
		t.Errorf("the pod was taken away only %s after a request", idle)
	}
	t.Logf("KEDA took the pod away %s after the request", time.Since(sent).Round(time.Second))
}
