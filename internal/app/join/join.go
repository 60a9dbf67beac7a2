// Package join completes the chart's installation into a gateway. It waits until Seawall has a
// pod and the gateway has taken its filter, and only then has the gateway fail closed.
package join

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"seawall/internal/loop"
)

// A Step is about the object at a path of the Kubernetes API. It applies a JSON merge
// patch if it has one, and otherwise waits until the object is ready.
type Step struct{ Path, Patch string }

// A Cluster takes steps.
type Cluster struct {
	client *http.Client
	server string
}

// Connect finds the API server as kubectl does, or else as a pod does.
func Connect() (*Cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, new(clientcmd.ConfigOverrides)).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("find the Kubernetes API, as a pod or by a kubeconfig: %w", err)
	}
	config.UserAgent, config.Timeout = "seawall", 30*time.Second
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("make a Kubernetes client: %w", err)
	}
	return &Cluster{client, strings.TrimSuffix(config.Host, "/")}, nil
}

// Take tries a step until it succeeds. Once patience has passed, it returns what stands in the way.
func (c *Cluster) Take(ctx context.Context, step Step, patience time.Duration) error {
	for deadline := time.Now().Add(patience); ; {
		err := c.try(ctx, step)
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) || !loop.Sleep(ctx, 500*time.Millisecond) {
			return fmt.Errorf("%s: %w", step.Path, err)
		}
	}
}

func (c *Cluster) try(ctx context.Context, step Step) error {
	method := http.MethodGet
	if step.Patch != "" {
		method = http.MethodPatch
	}
	req, err := http.NewRequestWithContext(ctx, method, c.server+step.Path, strings.NewReader(step.Patch))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/merge-patch+json")
	resp, err := c.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<10)) // the status alone says enough
		return fmt.Errorf("the API server answered %s: %s", resp.Status, text)
	}
	if step.Patch != "" {
		return nil
	}
	var o object
	if err := json.NewDecoder(resp.Body).Decode(&o); err != nil {
		return fmt.Errorf("read the object: %w", err)
	}
	return o.checkReady()
}
