//go:build linux && cgo

package main

/*
#include "stream.h"

// These never call back into Go, so their buffers may stay on the stack.
#cgo nocallback envoy_dynamic_module_callback_http_get_headers
#cgo noescape envoy_dynamic_module_callback_http_get_headers
#cgo nocallback envoy_dynamic_module_callback_http_filter_get_attribute_string
#cgo noescape envoy_dynamic_module_callback_http_filter_get_attribute_string
*/
import "C"

import (
	"runtime/cgo"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"seawall/filter/module"
	"seawall/internal/web"
)

// A host is module.Host, by Envoy's callbacks. Envoy's bytes last only until it next changes
// something, so all that is read is copied.
type host struct{ s *C.seawall_stream }

func bytesOf(b []byte) C.envoy_bytes {
	return C.envoy_bytes{data: (*C.char)(unsafe.Pointer(unsafe.SliceData(b))), size: C.size_t(len(b))}
}

func textOf(s string) C.envoy_bytes {
	return C.envoy_bytes{data: (*C.char)(unsafe.Pointer(unsafe.StringData(s))), size: C.size_t(len(s))}
}

// borrow returns Envoy's own memory.
func borrow(b C.envoy_bytes) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(b.data)), b.size) }

func (h host) Keep(s *module.Stream) { h.s.handle = C.uintptr_t(cgo.NewHandle(s)) }

func (h host) AllowWake() {
	h.s.scheduler = C.envoy_dynamic_module_callback_http_filter_scheduler_new(h.s.filter)
}

func (h host) Wake() { C.envoy_dynamic_module_callback_http_filter_scheduler_commit(h.s.scheduler, 0) }

func (h host) Source() string   { return h.attribute(C.ENVOY_ATTRIBUTE_SOURCE) }
func (h host) Protocol() string { return h.attribute(C.ENVOY_ATTRIBUTE_PROTOCOL) }

func (h host) attribute(id C.int) string {
	var value C.envoy_bytes
	C.envoy_dynamic_module_callback_http_filter_get_attribute_string(h.s.filter, id, &value)
	return string(borrow(value))
}

func headerOf(side module.Side) C.int {
	if side == module.Request {
		return C.ENVOY_REQUEST_HEADER
	}
	return C.ENVOY_RESPONSE_HEADER
}

// Header copies all names and values into one string.
func (h host) Header(side module.Side) web.Header {
	count := int(C.envoy_dynamic_module_callback_http_get_headers_size(h.s.filter, headerOf(side)))
	fields := slices.Grow(make([]C.envoy_field, 0, 48), count)[:count]
	C.envoy_dynamic_module_callback_http_get_headers(h.s.filter, headerOf(side), unsafe.SliceData(fields))
	var size C.size_t
	for _, f := range fields {
		size += f.name.size + f.value.size
	}
	var text strings.Builder
	text.Grow(int(size))
	keep := func(b C.envoy_bytes) string {
		start := text.Len()
		text.Write(borrow(b))
		return text.String()[start:]
	}
	header := make(web.Header, count)
	for i, f := range fields {
		header[i] = web.Field{Name: keep(f.name), Value: keep(f.value)}
	}
	return header
}

// valueOf is textOf for a field's value. Envoy takes a null pointer for no value, and Go may give one for "".
func valueOf(f web.Field) C.envoy_bytes {
	if f.Value == "" {
		return C.envoy_bytes{data: textOf(" ").data}
	}
	return textOf(f.Value)
}

func (h host) SetField(side module.Side, f web.Field) {
	C.envoy_dynamic_module_callback_http_set_header(h.s.filter, headerOf(side), textOf(f.Name), valueOf(f))
}

func (h host) AddField(side module.Side, f web.Field) {
	C.envoy_dynamic_module_callback_http_add_header(h.s.filter, headerOf(side), textOf(f.Name), valueOf(f))
}

func (h host) RemoveField(side module.Side, name string) {
	C.envoy_dynamic_module_callback_http_set_header(h.s.filter, headerOf(side), textOf(name), C.envoy_bytes{})
}

func (h host) Note(f web.Field) {
	C.envoy_dynamic_module_callback_http_set_dynamic_metadata_string(h.s.filter, textOf("seawall"), textOf(f.Name), textOf(f.Value))
}

func (h host) ClearRoute() { C.envoy_dynamic_module_callback_http_clear_route_cache(h.s.filter) }
func (h host) Continue()   { C.envoy_dynamic_module_callback_http_filter_continue_decoding(h.s.filter) }

// buffers returns those that make up a body. If another filter has held the piece that is being
// shown, it is in the same buffer as what we have held.
func (h host) buffers(side module.Side, held bool) []C.int {
	switch {
	case side == module.Request && held && !bool(C.envoy_dynamic_module_callback_http_received_buffered_request_body(h.s.filter)):
		return []C.int{C.ENVOY_REQUEST_HELD, C.ENVOY_REQUEST_PIECE}
	case side == module.Request:
		return []C.int{C.ENVOY_REQUEST_PIECE}
	case held && !bool(C.envoy_dynamic_module_callback_http_received_buffered_response_body(h.s.filter)):
		return []C.int{C.ENVOY_RESPONSE_HELD, C.ENVOY_RESPONSE_PIECE}
	}
	return []C.int{C.ENVOY_RESPONSE_PIECE}
}

func (h host) BodySize(side module.Side, held bool) (size int64) {
	for _, buffer := range h.buffers(side, held) {
		size += int64(C.envoy_dynamic_module_callback_http_get_body_size(h.s.filter, buffer))
	}
	return size
}

func (h host) AppendBody(to []byte, side module.Side, held bool) []byte {
	to = slices.Grow(to, int(h.BodySize(side, held)))
	for _, buffer := range h.buffers(side, held) {
		chunks := make([]C.envoy_bytes, C.envoy_dynamic_module_callback_http_get_body_chunks_size(h.s.filter, buffer))
		C.envoy_dynamic_module_callback_http_get_body_chunks(h.s.filter, buffer, unsafe.SliceData(chunks))
		for _, chunk := range chunks {
			to = append(to, borrow(chunk)...)
		}
	}
	return to
}

func (h host) empty(buffer C.int) {
	C.envoy_dynamic_module_callback_http_drain_body(h.s.filter, buffer, C.envoy_dynamic_module_callback_http_get_body_size(h.s.filter, buffer))
}

func (h host) DropHeldRequest() { h.empty(C.ENVOY_REQUEST_HELD) }

func (h host) ReplacePiece(piece []byte) {
	h.empty(C.ENVOY_RESPONSE_PIECE)
	C.envoy_dynamic_module_callback_http_append_body(h.s.filter, C.ENVOY_RESPONSE_PIECE, bytesOf(piece))
}

func (h host) BufferLimit() int64 {
	return int64(C.envoy_dynamic_module_callback_http_get_buffer_limit(h.s.filter))
}

func (h host) SetBufferLimit(limit int64) {
	C.envoy_dynamic_module_callback_http_set_buffer_limit(h.s.filter, C.uint64_t(limit))
}

// packedFields are a header in the form that stream.h asks for.
type packedFields struct {
	text  []byte
	sizes []C.uint32_t
}

var packedPool = sync.Pool{New: func() any { return new(packedFields) }}

// pack returns fields that are to go back into packedPool.
func pack(headers ...web.Header) *packedFields {
	p := packedPool.Get().(*packedFields)
	p.text, p.sizes = p.text[:0], p.sizes[:0]
	for _, header := range headers {
		for _, f := range header {
			p.text = append(append(p.text, f.Name...), f.Value...)
			p.sizes = append(p.sizes, C.uint32_t(len(f.Name)), C.uint32_t(len(f.Value)))
		}
	}
	return p
}

func (p *packedFields) fields() C.seawall_fields {
	return C.seawall_fields{text: bytesOf(p.text).data, sizes: unsafe.SliceData(p.sizes), count: C.size_t(len(p.sizes) / 2)}
}

func (h host) AddToResponse(header web.Header) {
	p := pack(header)
	defer packedPool.Put(p)
	C.seawall_add_to_response(h.s, p.fields())
}

func (h host) Reply(resp *web.Response, details string) {
	p := pack(resp.Header)
	defer packedPool.Put(p)
	C.seawall_reply(h.s.filter, C.uint32_t(resp.Status), p.fields(), bytesOf(resp.Body), textOf(details))
}

func (h host) Send(status int, header web.Header, body []byte, end bool) {
	p := pack(web.Header{{Name: ":status", Value: strconv.Itoa(status)}}, header)
	defer packedPool.Put(p)
	C.seawall_send(h.s.filter, p.fields(), bytesOf(body), C.bool(end))
}

func (h host) SendBody(piece []byte, end bool) {
	C.envoy_dynamic_module_callback_http_send_response_data(h.s.filter, bytesOf(piece), C.bool(end))
}

func (h host) BackedUp() bool { return h.s.backed_up > 0 }

func (h host) Reset() {
	C.envoy_dynamic_module_callback_http_filter_reset_stream(h.s.filter, C.ENVOY_LOCAL_RESET, textOf("seawall_client_stalled"))
}

func (h host) EndConnection() {
	C.envoy_dynamic_module_callback_http_filter_send_go_away_and_close(h.s.filter, true)
}
