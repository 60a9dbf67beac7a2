// Package extauthz serves Envoy's external authorization protocol. It translates
// between that protocol and the core, and decides nothing.
package extauthz

import (
	"context"
	"errors"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"seawall/filter"
	"seawall/filter/internal/xds"
	"seawall/internal/loop"
	"seawall/internal/wire"
)

// Register adds the service to a server that uses wire.Codec.
func Register(server grpc.ServiceRegistrar, f *filter.Filter, budget *filter.HoldBudget) {
	handler := func(ctx context.Context, in wire.In) (*authv3.CheckResponse, error) { return check(ctx, f, budget, in) }
	xds.RegisterUnary(server, "envoy.service.auth.v3.Authorization", "Check", handler)
}

var errMalformed = errors.New("a message from Envoy is malformed or incomplete")

// check decides one request. It answers a failure with a refusal and not with a gRPC
// error, because an Envoy that fails open would forward the request after an error.
func check(ctx context.Context, f *filter.Filter, budget *filter.HoldBudget, in wire.In) (out *authv3.CheckResponse, err error) {
	defer loop.Catch(f.Log(), &err) // for a panic that leaves no way to refuse
	req, clientHeader, ok := decode(in)
	x := f.BeginRequestOnly(req, clientHeader)
	defer x.Close()
	x.HoldWithin(budget)
	defer func() {
		if cause := recover(); cause != nil {
			out, err = encode(req, x.Fail(ctx, loop.Report(f.Log(), cause))), nil
		}
	}()
	if !ok {
		return encode(req, x.Fail(ctx, errMalformed)), nil
	}
	d, err := x.Decide(ctx)
	if err != nil {
		return nil, status.FromContextError(err).Err()
	}
	return encode(req, d), nil
}
