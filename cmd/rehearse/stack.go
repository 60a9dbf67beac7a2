package main

import (
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"time"

	"seawall/envoy"
	"seawall/internal/app/proc"
)

//go:embed seawall.yaml
var configuration string

// A stack is Envoy, the sidecar and a toy shop, on loopback.
type stack struct {
	*proc.Stack
	address string // Envoy's
	shop    shop
}

func startStack(ctx context.Context, o *options) (*stack, error) {
	processes, err := proc.NewStack(o.envoy, o.sidecar)
	if err != nil {
		return nil, err
	}
	s := &stack{Stack: processes}
	if err := s.start(ctx, o); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *stack) start(ctx context.Context, o *options) (err error) {
	file := "cache: {replay: 'http://$ENVOY'}\n" + configuration
	if o.scenario.scripted {
		if file, err = o.defences.configuration(o.visitors, s.Dir); err != nil {
			return err
		}
	}
	if err := s.StartOrigin(ctx, &s.shop); err != nil {
		return err
	}
	edge, err := s.StartEdge(ctx, file, envoy.Options{})
	if err != nil {
		return err
	}
	s.address = edge.Address.Address
	return s.awaitReady(ctx)
}

// awaitReady waits for one answer through Envoy, which listens before it
// serves. Its start would otherwise be measured as a stall.
func (s *stack) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.address+readyPath, nil)
	if err != nil {
		return err
	}
	for {
		if resp, err := http.DefaultClient.Do(req); err == nil {
			_ = resp.Body.Close()
			if resp.StatusCode == http.StatusOK {
				return nil
			}
		}
		if !sleepUntil(ctx, time.Now().Add(20*time.Millisecond)) {
			return fmt.Errorf("no answer came through Envoy: %w", ctx.Err())
		}
	}
}
