// Package secrets generates the chart's keys and certificates inside the cluster, so that the
// rendered manifests need not contain them.
package secrets

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// A Cluster reads and updates Secrets, which are named as namespace/name.
//
// An update fails if the Secret has changed since it was read. So of two Jobs that
// run at once, one fails, and finds the other's work when it is run again.
type Cluster struct{ client *rest.RESTClient }

// Connect finds the API server as kubectl does, or else as a pod does.
func Connect() (*Cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, new(clientcmd.ConfigOverrides)).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("find the Kubernetes API, as a pod or by a kubeconfig: %w", err)
	}
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(core.SchemeGroupVersion, new(core.Secret))
	meta.AddToGroupVersion(scheme, core.SchemeGroupVersion)
	config.APIPath, config.GroupVersion, config.UserAgent, config.Timeout = "/api", &core.SchemeGroupVersion, "seawall", 30*time.Second
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("make a Kubernetes client: %w", err)
	}
	return &Cluster{client}, nil
}

// Client returns the connection to the API server.
func (c *Cluster) Client() rest.Interface { return c.client }

// FillKeys adds keys.json and admin.token to a Secret, each only if it is missing.
func (c *Cluster) FillKeys(ctx context.Context, name string) error {
	secret, err := c.get(ctx, name)
	if err != nil {
		return err
	}
	missing, err := NewKeys()
	if err != nil {
		return err
	}
	maps.DeleteFunc(missing, func(key string, _ []byte) bool { return len(secret.Data[key]) > 0 })
	if len(missing) == 0 {
		return nil
	}
	return c.update(ctx, secret, missing)
}

// FillCertificates puts new certificates into the server's and the client's Secrets, unless
// both already have the same authority. If only one is filled, both are replaced.
func (c *Cluster) FillCertificates(ctx context.Context, serverName, clientName, host string) error {
	server, err := c.get(ctx, serverName)
	if err != nil {
		return err
	}
	client, err := c.get(ctx, clientName)
	if err != nil {
		return err
	}
	if authority := server.Data[authorityKey]; len(authority) > 0 && bytes.Equal(authority, client.Data[authorityKey]) {
		return nil
	}
	serverFiles, clientFiles, err := NewCertificates(host, time.Now())
	if err != nil {
		return err
	}
	if err := c.update(ctx, server, serverFiles); err != nil {
		return err
	}
	return c.update(ctx, client, clientFiles)
}

func (c *Cluster) get(ctx context.Context, fullName string) (*core.Secret, error) {
	namespace, name, _ := strings.Cut(fullName, "/")
	secret := new(core.Secret)
	if err := c.client.Get().Namespace(namespace).Resource("secrets").Name(name).Do(ctx).Into(secret); err != nil {
		return nil, fmt.Errorf("read the Secret %s: %w", fullName, err)
	}
	return secret, nil
}

func (c *Cluster) update(ctx context.Context, secret *core.Secret, files Files) error {
	if secret.Data == nil {
		secret.Data = Files{}
	}
	maps.Copy(secret.Data, files)
	if err := c.client.Put().Namespace(secret.Namespace).Resource("secrets").Name(secret.Name).Body(secret).Do(ctx).Error(); err != nil {
		return fmt.Errorf("update the Secret %s/%s: %w", secret.Namespace, secret.Name, err)
	}
	return nil
}
