package scaling

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	discovery "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/ptr"
)

const (
	// A watch on a dead connection looks like one with no changes. So each lasts only
	// watchFor, and the list that follows shows whether the server still answers.
	watchFor    = 10 * time.Second
	listTimeout = 3 * time.Second
)

// A Service names the Kubernetes Service whose endpoints are a workload's pods.
type Service struct {
	Name string
	// Namespace is by default that of the kubeconfig's context, or of this pod.
	Namespace string
	// Kubeconfig is by default found as kubectl finds it, or else this pod's own.
	Kubeconfig string
}

// Kubernetes returns a Source that watches a Service's EndpointSlices.
func Kubernetes(service Service) (Source, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = service.Kubeconfig, nil
	overrides := new(clientcmd.ConfigOverrides)
	overrides.Context.Namespace = service.Namespace
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("find the Kubernetes API, as a pod or by a kubeconfig: %w", err)
	}
	if service.Namespace, _, err = loader.Namespace(); err != nil {
		return nil, fmt.Errorf("find the namespace: %w", err)
	}

	// The typed clients would bring every API group into the binary.
	scheme := runtime.NewScheme()
	if err := discovery.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config.APIPath, config.GroupVersion, config.UserAgent = "/apis", &discovery.SchemeGroupVersion, "seawall"
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("make a Kubernetes client: %w", err)
	}
	return &endpoints{client, service}, nil
}

type endpoints struct {
	client  *rest.RESTClient
	service Service
}

func (e *endpoints) subject() string { return e.service.Namespace + "/" + e.service.Name }

func (e *endpoints) watch(ctx context.Context, _ *slog.Logger, report func(float64, error)) {
	every(ctx, time.Second, func() {
		if err := e.follow(ctx, report); err != nil {
			report(0, fmt.Errorf("EndpointSlices of %s: %w", e.subject(), err))
		}
	})
}

func (e *endpoints) request() *rest.Request {
	return e.client.Get().Namespace(e.service.Namespace).Resource("endpointslices").MaxRetries(0).
		Param("labelSelector", discovery.LabelServiceName+"="+e.service.Name)
}

// follow lists the slices, and then watches them for a while.
func (e *endpoints) follow(ctx context.Context, report func(float64, error)) error {
	var list discovery.EndpointSliceList
	if err := e.request().Timeout(listTimeout).Do(ctx).Into(&list); err != nil {
		return err
	}
	slices := map[string]*discovery.EndpointSlice{}
	for _, slice := range list.Items {
		slices[slice.Name] = &slice
	}
	report(countReady(slices), nil)

	ctx, cancel := context.WithTimeout(ctx, watchFor)
	defer cancel()
	changes, err := e.request().Param("watch", "true").Param("resourceVersion", list.ResourceVersion).Watch(ctx)
	if err != nil {
		return err
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		slice, ok := change.Object.(*discovery.EndpointSlice)
		switch {
		case !ok:
			if err := apierrors.FromObject(change.Object); ctx.Err() == nil && apierrors.ReasonForError(err) != meta.StatusReasonExpired {
				return err
			}
			return nil
		case change.Type == watch.Deleted:
			delete(slices, slice.Name)
		default:
			slices[slice.Name] = slice
		}
		report(countReady(slices), nil)
	}
	return nil
}

// countReady counts each pod once, though it may be in two slices while it moves,
// and is in one for each address family. A Service that publishes its unready
// addresses calls them all ready, so serving must hold too.
func countReady(slices map[string]*discovery.EndpointSlice) float64 {
	families, most := map[discovery.AddressType]map[string]bool{}, 0
	for _, slice := range slices {
		pods := families[slice.AddressType]
		if pods == nil {
			pods = map[string]bool{}
			families[slice.AddressType] = pods
		}
		for _, e := range slice.Endpoints {
			c := e.Conditions
			if ptr.Deref(c.Ready, true) && ptr.Deref(c.Serving, true) && !ptr.Deref(c.Terminating, false) && len(e.Addresses) > 0 {
				pods[e.Addresses[0]] = true
			}
		}
		most = max(most, len(pods))
	}
	return float64(most)
}
