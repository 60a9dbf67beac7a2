package deploy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

// job returns the pod of the Job that runs a command, or nil.
func (r release) job(command string) object {
	for _, o := range r {
		if pod := o.child("spec", "template", "spec"); o.text("kind") == "Job" && pod.text("containers", 0, "args", 0) == command {
			return pod
		}
	}
	return nil
}

// argsOf returns the arguments of a Job's pod, which may be nil.
func argsOf(pod object) (args []string) {
	for _, container := range pod.children("containers") {
		for _, word := range container["args"].([]any) {
			args = append(args, word.(string))
		}
	}
	return args
}

// runJob runs a Job's command once, with the rights of its account.
func (s syncer) runJob(r release, command string, flags ...string) error {
	pod := r.job(command)
	return s.runAs(pod.text("serviceAccountName"), append(argsOf(pod), flags...)...)
}

func (s syncer) wantJobToFail(r release, reason string) {
	s.t.Helper()
	rig.Eventually(s.t, "the Job says: "+reason, func() bool {
		err := s.runJob(r, "join-gateway", "--patience=0s")
		if err == nil {
			s.t.Fatal("the Job has succeeded")
		}
		return strings.Contains(err.Error(), reason)
	})
}

// One API server serves both of these, since it takes a while to start.
func TestJoiningAnIstioGateway(t *testing.T) {
	t.Parallel()
	k := startCluster(t)
	istio := split(t, template(t, example("istio"), "--set-json", `istio.selector={"gateway.networking.k8s.io/gateway-name": "shop"}`))
	define(t, k, istio)
	k.Apply("/api/v1/namespaces/istio-system", "{apiVersion: v1, kind: Namespace, metadata: {name: istio-system}}")

	t.Run("Istio passes requests until a pod has been ready", func(t *testing.T) {
		s, shop := syncer{k, t}, startShop(t)
		// The gateway has the EnvoyFilters as the cluster holds them, and no sidecar.
		gateway := func() site {
			now := split(t, template(t, example("istio")))
			now.fillSecrets(t)
			for i, o := range now {
				if o.text("kind") == "EnvoyFilter" {
					now[i] = s.get(pathOf(o))
				}
			}
			return startGateway(t, now, rig.FreeAddress(t).Address, shop)
		}
		s.apply(istio...)
		s.wantJobToFail(istio, "no pod is available yet")
		gateway().want(200, "GET", "/checkout")
		s.reportAvailable()
		rig.Must(t, s.runJob(istio, "join-gateway"))
		s.apply(istio...)
		gateway().want(503, "GET", "/checkout")
	})

	// This is the question that istiod asks before it gives a gateway a key.
	t.Run("a gateway that Istio makes gets its certificate", func(t *testing.T) {
		s := syncer{k, t}
		s.apply(istio...)
		mayList := func(account, namespace string) bool {
			_, body := k.Do(http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews", fmt.Sprintf(`{apiVersion: authorization.k8s.io/v1, kind: SubjectAccessReview,
  spec: {user: "system:serviceaccount:istio-system:%s", resourceAttributes: {verb: list, resource: secrets, namespace: %s}}}`, account, namespace))
			return parse(t, body).at("status", "allowed") == true
		}
		rig.Eventually(t, "the gateway may list its namespace's Secrets", func() bool { return mayList("shop-istio", "istio-system") })
		if mayList("shop-istio", "shop") || mayList("blog-istio", "istio-system") {
			t.Error("the right reaches too far")
		}
	})
}
