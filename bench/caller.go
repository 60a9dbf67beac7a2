package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"seawall/internal/wire"
)

// A caller sends one request without a body, for client number n. It returns
// the status, the cookies that were set, and the body.
type caller func(method, path, cookie string, n int64) (status int, cookies []string, body []byte, err error)

// throughEnvoy returns a caller with a connection of its own.
func throughEnvoy(ctx context.Context, e *edge) (caller, error) {
	c, err := connect(ctx, e.address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = c.Close() })
	return func(method, path, cookie string, n int64) (int, []string, []byte, error) {
		var body strings.Builder
		resp, err := c.exchange(request(method, path, "Content-Length: 0", "Cookie: "+cookie, forwardedFor(n)), &body)
		if err != nil {
			return 0, nil, nil, err
		}
		return resp.StatusCode, resp.Header.Values("Set-Cookie"), []byte(body.String()), nil
	}, nil
}

// asEnvoy returns a caller that speaks ext_proc itself, which leaves Envoy's
// share of the machine to the crowd. A forwarded request counts as a 200.
func asEnvoy(ctx context.Context, e *edge) (caller, error) {
	conn, err := grpc.NewClient(e.file.Listen.GRPC.Address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(1<<20), grpc.WithStaticConnWindowSize(16<<20), grpc.WithDefaultCallOptions(grpc.ForceCodecV2(wire.NewCodec())))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	process := &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}
	return func(method, path, cookie string, n int64) (int, []string, []byte, error) {
		stream, err := conn.NewStream(ctx, process, "/envoy.service.ext_proc.v3.ExternalProcessor/Process")
		if err != nil {
			return 0, nil, nil, err
		}
		var in wire.In
		if err := errors.Join(stream.SendMsg(processingRequest(method, path, cookie, n)), stream.RecvMsg(&in)); err != nil {
			return 0, nil, nil, err
		}
		if err := stream.RecvMsg(new(wire.In)); !errors.Is(err, io.EOF) {
			return 0, nil, nil, fmt.Errorf("the stream went on: %w", err)
		}
		status, cookies, body := readProcessingResponse(in)
		return status, cookies, body, nil
	}, nil
}

func processingRequest(method, path, cookie string, n int64) *wire.Out {
	w := wire.NewWriter(512)
	w.Message(2, func() { // request_headers
		w.Message(1, func() {
			for _, f := range [][2]string{{":method", method}, {":scheme", "http"}, {":authority", "shop.example"}, {":path", path}, {"cookie", cookie}} {
				w.Message(1, func() { w.String(1, f[0]); w.String(3, f[1]) })
			}
		})
		w.Uint(3, 1) // end_of_stream
	})
	w.Message(9, func() { // attributes
		w.String(1, "envoy.filters.http.ext_proc")
		w.Message(2, func() {
			w.Message(1, func() {
				w.String(1, "source.address")
				w.Message(2, func() { w.String(3, clientAddress(n)+":1024") })
			})
		})
	})
	return w.Out()
}

func readProcessingResponse(in wire.In) (status int, cookies []string, body []byte) {
	var r wire.Reader
	reply := r.Field(in, 7).Bytes // immediate_response
	if reply == nil {
		ours := r.Field(r.MapValue(r.Field(in, 8).Bytes, 1, "seawall").Bytes, 5) // dynamic_metadata
		if cookie := r.Field(r.MapValue(ours.Bytes, 1, "set-cookie").Bytes, 3).String(); cookie != "" {
			cookies = []string{cookie}
		}
		return http.StatusOK, cookies, nil
	}
	for _, option := range r.Fields(r.Field(reply, 2).Bytes) {
		if header := r.Field(option.Bytes, 1).Bytes; r.Field(header, 1).String() == "set-cookie" {
			cookies = append(cookies, r.Field(header, 3).String())
		}
	}
	return int(r.Field(r.Field(reply, 1).Bytes, 1).Uint), cookies, r.Field(reply, 3).Bytes
}
