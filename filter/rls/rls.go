// Package rls is Envoy's rate limit service. It reads envoyproxy/ratelimit's rules, and
// counts in the same buckets as the routes' limits do.
package rls

import (
	"context"
	"errors"
	"sync/atomic"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"seawall/filter/internal/xds"
	"seawall/internal/config"
	"seawall/internal/loop"
	"seawall/internal/services"
	"seawall/internal/web"
	"seawall/internal/wire"
)

// A Service answers the protocol by the rules of the file in force.
type Service struct {
	services *services.Services
	quotas   atomic.Pointer[quotas] // nil if the file has no rules
}

// New returns a service with the rules of the current policy.
func New(all *services.Services) *Service {
	s := &Service{services: all}
	s.Reload(all.Policy().File.RLS)
	return s
}

// Reload replaces the rules. The counters stay.
func (s *Service) Reload(rules *config.RLS) { s.quotas.Store(newQuotas(rules)) }

// Register adds the service to a server that uses wire.Codec.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	xds.RegisterUnary(server, "envoy.service.ratelimit.v3.RateLimitService", "ShouldRateLimit", s.shouldRateLimit)
}

func (s *Service) shouldRateLimit(_ context.Context, in wire.In) (_ *rlsv3.RateLimitResponse, err error) {
	defer loop.Catch(s.services.Log, &err)
	var r wire.Reader
	domain, descriptors := decode(&r, in)
	if r.Malformed {
		return nil, status.Error(codes.InvalidArgument, "the message is malformed")
	}
	allowed, header, err := s.count(domain, descriptors)
	switch {
	case errors.Is(err, errBadQuestion):
		return nil, status.Error(codes.InvalidArgument, err.Error())
	case err != nil:
		return nil, status.Error(codes.Unavailable, err.Error())
	default:
		return encode(allowed, header, descriptors), nil
	}
}

// decode reads a RateLimitRequest, by the field numbers of envoy.service.ratelimit.v3.
// It does so by hand because the generated types reject a descriptor that is not valid
// UTF-8. The call would then fail, and Envoy would let the request through.
func decode(r *wire.Reader, in wire.In) (domain string, descriptors []Descriptor) {
	hits := max(r.Field(in, 3).Uint, 1) // hits_addend
	for number, v := range r.Fields(in) {
		switch number {
		case 1: // domain
			domain = v.String()
		case 2: // descriptors
			descriptors = append(descriptors, decodeDescriptor(r, v.Bytes, hits))
		}
	}
	return domain, descriptors
}

func decodeDescriptor(r *wire.Reader, message []byte, hits uint64) (d Descriptor) {
	negative := false
	for number, v := range r.Fields(message) {
		switch number {
		case 1: // entries
			d.Entries = append(d.Entries, Entry{Key: r.Field(v.Bytes, 1).String(), Value: r.Field(v.Bytes, 2).String()})
		case 2: // limit
			d.Override = &Quota{
				Requests: uint32(r.Field(v.Bytes, 1).Uint), Unit: config.Unit(r.Field(v.Bytes, 2).Uint),
				Multiplier: uint32(r.Field(r.Field(v.Bytes, 3).Bytes, 1).Uint),
			}
		case 3: // hits_addend, which may be 0 here, unlike the request's
			hits = r.Field(v.Bytes, 1).Uint
		case 4: // is_negative_hits
			negative = v.Uint != 0
		}
	}
	d.Hits = float64(hits)
	if negative {
		d.Hits = -d.Hits
	}
	return d
}

func encode(allowed bool, header web.Header, descriptors []Descriptor) *rlsv3.RateLimitResponse {
	response := &rlsv3.RateLimitResponse{
		OverallCode:          code(!allowed),
		Statuses:             make([]*rlsv3.RateLimitResponse_DescriptorStatus, len(descriptors)),
		ResponseHeadersToAdd: make([]*corev3.HeaderValue, len(header)),
	}
	for i := range descriptors {
		response.Statuses[i] = encodeStatus(&descriptors[i])
	}
	for i, f := range header {
		response.ResponseHeadersToAdd[i] = &corev3.HeaderValue{Key: f.Name, Value: f.Value}
	}
	return response
}

func encodeStatus(d *Descriptor) *rlsv3.RateLimitResponse_DescriptorStatus {
	result := &rlsv3.RateLimitResponse_DescriptorStatus{Code: code(d.Over), LimitRemaining: d.Remaining}
	if d.Quota.Unit == 0 {
		return result
	}
	if !d.excused { // envoyproxy/ratelimit leaves it out then
		result.DurationUntilReset = durationpb.New(d.Reset)
	}
	result.CurrentLimit = &rlsv3.RateLimitResponse_RateLimit{
		Name:            d.Quota.Name,
		RequestsPerUnit: d.Quota.Requests,
		Unit:            rlsv3.RateLimitResponse_RateLimit_Unit(d.Quota.Unit), // config.Unit has the same numbers
	}
	if d.Quota.Multiplier > 0 {
		result.CurrentLimit.UnitMultiplier = wrapperspb.UInt32(d.Quota.Multiplier)
	}
	return result
}

func code(over bool) rlsv3.RateLimitResponse_Code {
	if over {
		return rlsv3.RateLimitResponse_OVER_LIMIT
	}
	return rlsv3.RateLimitResponse_OK
}
