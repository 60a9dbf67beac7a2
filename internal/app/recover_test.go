package app

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"seawall/internal/config"
	pb "seawall/internal/gen/externalscaler"
	"seawall/scaling"
	"seawall/scaling/keda"
)

type brokenWorkloads struct{ keda.Workloads }

func (brokenWorkloads) Workload(string) *scaling.Workload { panic("broken") }

func TestAHandlerThatPanicsGivesAnError(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	server := newGRPCServer(func() *config.File { return new(config.File) }, log)
	defer server.Stop()
	keda.Register(server, brokenWorkloads{})
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	client, ref := pb.NewExternalScalerClient(conn), &pb.ScaledObjectRef{ScalerMetadata: map[string]string{"workload": "shop"}}
	if _, err := client.IsActive(t.Context(), ref); status.Convert(err).Message() != "panic: broken" {
		t.Errorf("a call got %v", err)
	}
	stream, err := client.StreamIsActive(t.Context(), ref)
	if err == nil {
		_, err = stream.Recv()
	}
	if status.Convert(err).Message() != "panic: broken" {
		t.Errorf("a stream got %v", err)
	}

	w, broken := httptest.NewRecorder(), http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("broken") })
	recoverRequests(log, broken).ServeHTTP(w, httptest.NewRequestWithContext(context.Background(), "GET", "/", nil))
	if w.Code != http.StatusServiceUnavailable {
		t.Errorf("a request got %d", w.Code)
	}
}
