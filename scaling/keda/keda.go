// Package keda serves KEDA's external scaler protocol.
package keda

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "seawall/internal/gen/externalscaler"
	"seawall/scaling"
)

// metric is the only one. Its target is 1, so its value is the pods wanted.
const metric = "pods"

// Workloads are those that the file names at present.
type Workloads interface {
	// Workload returns nil for a name that is not among them.
	Workload(name string) *scaling.Workload
	// Stopped is closed when the process is about to end.
	Stopped() <-chan struct{}
}

// Register adds the scaler to a server.
func Register(server grpc.ServiceRegistrar, workloads Workloads) {
	pb.RegisterExternalScalerServer(server, &scaler{workloads: workloads})
}

type scaler struct {
	pb.UnimplementedExternalScalerServer
	workloads Workloads
}

func (s *scaler) find(ref *pb.ScaledObjectRef) (*scaling.Workload, error) {
	name := strings.TrimSpace(ref.GetScalerMetadata()["workload"])
	if name == "" {
		return nil, status.Error(codes.InvalidArgument, "the trigger's metadata needs `workload: NAME`")
	}
	if w := s.workloads.Workload(name); w != nil {
		return w, nil
	}
	return nil, status.Errorf(codes.NotFound, "Seawall's file has no workload %.100q", name)
}

// GetMetricSpec never depends on a reading. KEDA counts a failure towards its
// fallback only once this call has succeeded.
func (s *scaler) GetMetricSpec(_ context.Context, ref *pb.ScaledObjectRef) (*pb.GetMetricSpecResponse, error) {
	if _, err := s.find(ref); err != nil {
		return nil, err
	}
	return &pb.GetMetricSpecResponse{MetricSpecs: []*pb.MetricSpec{{MetricName: metric, TargetSize: 1, TargetSizeFloat: 1}}}, nil
}

func (s *scaler) GetMetrics(_ context.Context, req *pb.GetMetricsRequest) (*pb.GetMetricsResponse, error) {
	w, err := s.find(req.GetScaledObjectRef())
	if err != nil {
		return nil, err
	}
	if req.GetMetricName() != metric {
		return nil, status.Errorf(codes.NotFound, "there is no metric %.100q, only %q", req.GetMetricName(), metric)
	}
	now := w.Status()
	if now.Unknown != "" {
		return nil, status.Error(codes.Unavailable, now.Unknown)
	}
	return &pb.GetMetricsResponse{MetricValues: []*pb.MetricValue{{MetricName: metric, MetricValue: now.Pods, MetricValueFloat: float64(now.Pods)}}}, nil
}

func (s *scaler) IsActive(_ context.Context, ref *pb.ScaledObjectRef) (*pb.IsActiveResponse, error) {
	w, err := s.find(ref)
	if err != nil {
		return nil, err
	}
	now := w.Status()
	if !now.Active && now.Unknown != "" {
		return nil, status.Error(codes.Unavailable, now.Unknown)
	}
	return &pb.IsActiveResponse{Result: now.Active}, nil
}

// StreamIsActive pushes only a rise: into activity, or into holding. A pushed
// false would overrule the other triggers of an older KEDA, and each true
// restarts the cooldown. It ends cleanly, since KEDA backs off after an error.
func (s *scaler) StreamIsActive(ref *pb.ScaledObjectRef, stream grpc.ServerStreamingServer[pb.IsActiveResponse]) error {
	var was scaling.Status
	for {
		w, err := s.find(ref)
		if err != nil {
			return err
		}
		changed, now := w.Changed(), w.Status()
		if now.Active && !was.Active || now.Held > 0 && was.Held == 0 {
			if err := stream.Send(&pb.IsActiveResponse{Result: true}); err != nil {
				return err
			}
		}
		was = now
		select {
		case <-changed:
		case <-stream.Context().Done():
			return nil
		case <-s.workloads.Stopped():
			return nil
		}
	}
}
