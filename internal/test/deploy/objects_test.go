package deploy

import (
	"net/http"
	"strings"
)

// pathOf returns the path at which the API server keeps an object.
func pathOf(o object) string {
	path, plural := "/apis/"+o.text("apiVersion"), strings.ToLower(o.text("kind"))+"s"
	if path == "/apis/v1" {
		path = "/api/v1"
	}
	if namespace := o.text("metadata", "namespace"); namespace != "" {
		path += "/namespaces/" + namespace
	}
	return path + "/" + strings.NewReplacer("cys", "cies", "xys", "xies", "sss", "sses").Replace(plural) + "/" + o.text("metadata", "name")
}

func (s syncer) apply(objects ...object) {
	s.t.Helper()
	for _, o := range objects {
		s.Apply(pathOf(o), o.String())
	}
}

func (s syncer) get(path string) object {
	s.t.Helper()
	_, body := s.Do(http.MethodGet, path, "")
	return parse(s.t, body)
}

// reportAvailable does for the sidecar's Deployment what its controller would, once a pod is ready.
func (s syncer) reportAvailable() {
	s.Apply("/apis/apps/v1/namespaces/shop/deployments/seawall/status",
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: seawall}, status: {replicas: 1, readyReplicas: 1, availableReplicas: 1}}")
}
