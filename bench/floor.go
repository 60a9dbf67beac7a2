package main

import (
	"bytes"
	"context"
	"net"

	pb "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	typepb "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/grpc"
)

// The floor is a stock grpc-go ext_proc server that decides nothing. It answers
// /answer with a fixed body, and forwards all else.
type floor struct {
	pb.UnimplementedExternalProcessorServer
	forward, answer *pb.ProcessingResponse
}

func serveFloor(ctx context.Context, address string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	pb.RegisterExternalProcessorServer(server, &floor{
		forward: &pb.ProcessingResponse{Response: &pb.ProcessingResponse_RequestHeaders{RequestHeaders: &pb.HeadersResponse{}}},
		answer: &pb.ProcessingResponse{Response: &pb.ProcessingResponse_ImmediateResponse{ImmediateResponse: &pb.ImmediateResponse{
			Status: &typepb.HttpStatus{Code: typepb.StatusCode_OK}, Body: bytes.Repeat([]byte("x"), bodyBytes),
		}}},
	})
	context.AfterFunc(ctx, server.Stop)
	return server.Serve(listener)
}

func (f *floor) Process(stream pb.ExternalProcessor_ProcessServer) error {
	req, err := stream.Recv()
	if err != nil {
		return err
	}
	for _, header := range req.GetRequestHeaders().GetHeaders().GetHeaders() {
		if header.GetKey() == ":path" && string(header.GetRawValue()) == "/answer" {
			return stream.Send(f.answer)
		}
	}
	return stream.Send(f.forward)
}
