package app

import (
	"context"
	"log/slog"
	"net/http"

	"google.golang.org/grpc"

	"seawall/internal/loop"
)

// recoverCalls makes a gRPC server answer a call that panics with an error. grpc-go recovers nothing itself.
func recoverCalls(log *slog.Logger) grpc.ServerOption {
	return grpc.UnaryInterceptor(func(ctx context.Context, in any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (_ any, err error) {
		defer loop.Catch(log, &err)
		return handle(ctx, in)
	})
}

// recoverStreams is recoverCalls for streams.
func recoverStreams(log *slog.Logger) grpc.ServerOption {
	return grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
		defer loop.Catch(log, &err)
		return handle(server, stream)
	})
}

// recoverRequests answers a request that panics with 503. net/http would only drop the connection, and count nothing.
func recoverRequests(log *slog.Logger, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if loop.Try(log, func() { next.ServeHTTP(w, r) }) != nil {
			http.Error(w, "the request has panicked; see the log", http.StatusServiceUnavailable)
		}
	})
}
