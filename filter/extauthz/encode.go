package extauthz

import (
	"strconv"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"seawall/filter"
	"seawall/filter/internal/xds"
	"seawall/internal/web"
)

// encode returns the answer that makes Envoy carry out a decision.
func encode(req *web.Request, d filter.Decision) *authv3.CheckResponse {
	if d.Reply == nil {
		return withNotes(allow(d), d.Notes)
	}
	return withNotes(deny(d, d.Reason != "" && req.IsGRPC()), d.Notes)
}

func withNotes(response *authv3.CheckResponse, notes web.Header) *authv3.CheckResponse {
	for _, note := range notes {
		if response.DynamicMetadata == nil {
			response.DynamicMetadata = &structpb.Struct{Fields: map[string]*structpb.Value{}}
		}
		response.DynamicMetadata.Fields[note.Name] = structpb.NewStringValue(note.Value)
	}
	return response
}

func allow(d filter.Decision) *authv3.CheckResponse {
	ok := &authv3.OkHttpResponse{Headers: headerOptions(d.Edits.Set), ResponseHeadersToAdd: headerOptions(d.Append)}
	// Envoy removes headers last, so one that is set must not be removed as well.
	for _, name := range d.Edits.Remove {
		if !d.Edits.Set.Has(name) {
			ok.HeadersToRemove = append(ok.HeadersToRemove, name)
		}
	}
	for _, option := range ok.ResponseHeadersToAdd {
		option.Append = wrapperspb.Bool(true) //nolint:staticcheck // the default of append_action does not make ext_authz append
	}
	ok.ResponseHeadersToAdd = append(ok.ResponseHeadersToAdd, privacyHeaders(d.Privacy)...)
	return &authv3.CheckResponse{
		Status:          &status.Status{Code: int32(codes.OK)},
		HttpResponse:    &authv3.CheckResponse_OkResponse{OkResponse: ok},
		DynamicMetadata: &structpb.Struct{Fields: map[string]*structpb.Value{xds.Charged: structpb.NewBoolValue(true)}},
	}
}

// privacyHeaders overwrite the fields that would let a CDN store the response.
func privacyHeaders(privacy filter.Privacy) (options []*corev3.HeaderValueOption) {
	if privacy == filter.Shareable {
		return nil
	}
	overwrite := func(name, value string, addIfAbsent bool) {
		option := headerOption(name, value)
		option.AppendAction = corev3.HeaderValueOption_OVERWRITE_IF_EXISTS
		if addIfAbsent {
			option.AppendAction = corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD
		}
		options = append(options, option)
	}
	for _, c := range web.CDNControls() {
		overwrite(c.Name, c.NoStore, c.Always())
	}
	if privacy == filter.Personal {
		// The sidecar cannot read the origin's value, which may hold public as well as no-store.
		overwrite("cache-control", "private, no-store", true)
	}
	return options
}

// deny makes Envoy send the decision's reply to the client.
func deny(d filter.Decision, grpcCall bool) *authv3.CheckResponse {
	reply := *d.Reply
	if grpcCall {
		reply.Header.Add("grpc-status", strconv.Itoa(int(xds.GRPCCode(reply.Status))))
		reply.Body = []byte(d.Reason) // Envoy sends the body as the gRPC message
	}
	return &authv3.CheckResponse{
		// Without a status other than OK, Envoy would allow the request.
		Status: &status.Status{Code: int32(codes.PermissionDenied)},
		HttpResponse: &authv3.CheckResponse_DeniedResponse{DeniedResponse: &authv3.DeniedHttpResponse{
			Status: &typev3.HttpStatus{Code: typev3.StatusCode(reply.Status)},
			// In a denial, Envoy drops a header that says append, and keeps every line of a repeated one.
			Headers: headerOptions(reply.Header),
			Body:    string(reply.Body),
		}},
	}
}

func headerOptions(fields web.Header) []*corev3.HeaderValueOption {
	options := make([]*corev3.HeaderValueOption, len(fields))
	for i, f := range fields {
		options[i] = headerOption(f.Name, f.Value)
	}
	return options
}

// headerOption uses Value, because ext_authz does not read RawValue.
func headerOption(name, value string) *corev3.HeaderValueOption {
	return &corev3.HeaderValueOption{Header: &corev3.HeaderValue{Key: name, Value: value}}
}
