package envoy

import (
	"fmt"
	"net/http"
	"slices"

	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/config/accesslog/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"seawall/internal/page"
)

// edgeReplies returns what an Envoy of our own answers by itself. Envoy uses the first mapper
// that matches. The origin's responses pass no mapper, but the sidecar's answers do.
func (b *builder) edgeReplies() *hcmv3.LocalReplyConfig {
	// A mapper without settings changes nothing. This one spares a hit and a poll all the others.
	mappers := []*hcmv3.ResponseMapper{{Filter: statusIs(accesslogv3.ComparisonFilter_LE, 499)}}
	mappers = append(mappers, b.preflightMappers(envoyIsFull+" || "+sidecarFailed+" || "+originFailed)...)
	if b.opts.MaxRate.Count > 0 || b.opts.MaxMemory > 0 {
		mappers = append(mappers, b.failureMappers(overloaded())...)
	}
	// This one spares the sidecar's own refusals the rest.
	mappers = append(mappers, &hcmv3.ResponseMapper{Filter: b.holdsThat(replyDetails + ".startsWith('seawall_')")})
	if b.opts.Module == nil {
		mappers = append(mappers, b.failureMappers(sidecarUnavailable())...)
	}
	return &hcmv3.LocalReplyConfig{Mappers: slices.Concat(mappers,
		b.failureMappers(originUnreachable()),
		b.failureMappers(outcomeUnknown(sidecarFailed+" || "+originFailed)),
	)}
}

// guestReplies returns the mappers for somebody else's Envoy, to go after its own. They answer
// for the sidecar, which is our part. An error about the origin keeps its status and its body,
// and only gains headers for the apps in cors.origins.
func (b *builder) guestReplies() (mappers []*hcmv3.ResponseMapper) {
	if b.opts.Module == nil {
		mappers = slices.Concat(
			b.preflightMappers(sidecarFailed),
			b.failureMappers(sidecarUnavailable()),
			b.failureMappers(outcomeUnknown(extProcFailed)),
		)
	}
	if len(b.origins) == 0 {
		return mappers
	}
	for _, f := range []failure{originUnreachable(), outcomeUnknown(originFailed)} {
		mappers = append(mappers, &hcmv3.ResponseMapper{
			Filter:       serverErrorWith(b.holdsThat(b.origins.allowRequest()), b.holdsThat(f.cause)),
			HeadersToAdd: b.failureHeaders(f),
		})
	}
	return mappers
}

// failureMappers answer a page load, a form, and then any other client.
func (b *builder) failureMappers(f failure) []*hcmv3.ResponseMapper {
	mapper := func(conditions ...*accesslogv3.AccessLogFilter) *hcmv3.ResponseMapper {
		m := &hcmv3.ResponseMapper{
			Filter:       serverErrorWith(append(conditions, b.holdsThat(f.cause))...),
			HeadersToAdd: b.failureHeaders(f),
		}
		if f.isCertain() {
			m.StatusCode = wrapperspb.UInt32(http.StatusServiceUnavailable) // a timeout of the sidecar would be 504
		}
		return m
	}
	browser := headerMatches("accept", matchSubstring("text/html"))
	get, form, app := mapper(browser, headerMatches(":method", matchExactly("GET"))), mapper(browser), mapper()
	b.setPage(get, f.pageForGet())
	b.setPage(form, f.pageForForm())
	app.BodyFormatOverride = bodyFormat("application/problem+json", f.problem())
	return []*hcmv3.ResponseMapper{get, form, app}
}

func (b *builder) failureHeaders(f failure) []*corev3.HeaderValueOption {
	headers := []*corev3.HeaderValueOption{addHeader("seawall-reason", f.reason), addHeader("cache-control", "no-store")}
	if f.isCertain() { // some clients take this header as leave to send any request again
		headers = append(headers, addHeader("retry-after", fmt.Sprint(f.retryAfter.Seconds())))
	}
	return append(headers, b.origins.errorHeaders()...)
}

// preflightMappers let a preflight succeed despite a cause, so that the app can read the error
// that its request then gets.
func (b *builder) preflightMappers(cause string) []*hcmv3.ResponseMapper {
	if len(b.origins) == 0 {
		return nil
	}
	return []*hcmv3.ResponseMapper{{
		Filter: serverErrorWith(
			headerMatches(":method", matchExactly("OPTIONS")),
			b.holdsThat("'access-control-request-method' in request.headers && "+b.origins.allowRequest()),
			b.holdsThat(cause),
		),
		StatusCode:         wrapperspb.UInt32(http.StatusOK),
		HeadersToAdd:       b.origins.preflightHeaders(),
		Body:               inline(""),
		BodyFormatOverride: bodyFormat("text/plain", "%LOCAL_REPLY_BODY%"),
	}}
}

// setPage gives a mapper a page as its body. As a format, the page could hold no percent sign.
func (b *builder) setPage(mapper *hcmv3.ResponseMapper, p page.Fallback) {
	html, err := p.HTML()
	b.fail(err)
	mapper.Body, mapper.BodyFormatOverride = inline(html), bodyFormat("text/html; charset=utf-8", "%LOCAL_REPLY_BODY%")
}

func bodyFormat(contentType, format string) *corev3.SubstitutionFormatString {
	return &corev3.SubstitutionFormatString{
		ContentType: contentType,
		Format:      &corev3.SubstitutionFormatString_TextFormatSource{TextFormatSource: inline(format)},
	}
}

func inline(text string) *corev3.DataSource {
	return &corev3.DataSource{Specifier: &corev3.DataSource_InlineString{InlineString: text}}
}
