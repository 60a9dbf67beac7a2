// Package handover passes the size of a Deployment from its manifest to an autoscaler.
//
// Kubernetes sets a Deployment to one pod when spec.replicas leaves the manifest that is applied.
// It does so for a client-side apply if the last manifest had the field, and for a server-side
// apply if nobody else owns it.
package handover

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// A deployment holds only the fields that Replicas takes a share in.
type deployment struct {
	meta.TypeMeta `json:",inline"`
	Metadata      struct {
		Name string `json:"name"`
		// ResourceVersion makes a patch fail if an autoscaler has changed the size since it was read.
		ResourceVersion string            `json:"resourceVersion"`
		Annotations     map[string]string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Replicas int32 `json:"replicas"`
	} `json:"spec"`
}

// Replicas lets the Deployment namespace/name keep its size through an apply of either kind that
// leaves the size out. It changes no pod, and does nothing if there is no such Deployment.
func Replicas(ctx context.Context, client rest.Interface, fullName string) error {
	namespace, name, _ := strings.Cut(fullName, "/")
	send := func(request *rest.Request) (d deployment, err error) {
		body, err := request.AbsPath("/apis/apps/v1/namespaces", namespace, "deployments", name).Do(ctx).Raw()
		if err == nil {
			err = json.Unmarshal(body, &d)
		}
		return d, err
	}
	patch := func(kind types.PatchType, d deployment) (deployment, error) {
		body, _ := json.Marshal(d) // it has only text and a number
		return send(client.Patch(kind).Param("fieldManager", "seawall-handover").Body(body))
	}

	d, err := send(client.Get())
	if errors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read the Deployment %s: %w", fullName, err)
	}
	if last, had := withoutReplicas(d.Metadata.Annotations[core.LastAppliedConfigAnnotation]); had {
		d.Metadata.Annotations = map[string]string{core.LastAppliedConfigAnnotation: last}
		if d, err = patch(types.MergePatchType, d); err != nil {
			return fmt.Errorf("take the size out of the last manifest of %s: %w", fullName, err)
		}
	}
	d.Metadata.Annotations = nil
	if _, err := patch(types.ApplyPatchType, d); err != nil {
		return fmt.Errorf("become an owner of the size of %s: %w", fullName, err)
	}
	return nil
}

// withoutReplicas removes spec.replicas from a manifest in JSON, and reports whether it was there.
func withoutReplicas(manifest string) (shorter string, had bool) {
	var fields map[string]any
	if json.Unmarshal([]byte(manifest), &fields) != nil {
		return manifest, false
	}
	_, had, _ = unstructured.NestedFieldNoCopy(fields, "spec", "replicas")
	unstructured.RemoveNestedField(fields, "spec", "replicas")
	text, _ := json.Marshal(fields) // it has just been read from JSON
	return string(text), had
}
