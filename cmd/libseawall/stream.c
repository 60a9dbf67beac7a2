//go:build linux && cgo

// The hooks of the HTTP filter. They enter Go only for a stream that has asked for its events, so
// a hit or a plain forward does that once. Go may end a stream before it returns, so no hook uses one after that call.

#include <stdlib.h>
#include <string.h>

#include "_cgo_export.h"

#define HOOK(name) envoy_dynamic_module_on_http_filter_##name

void *HOOK(config_new)(void *config, envoy_bytes name, envoy_bytes settings) {
  return seawallConfigure(settings) ? config : NULL;
}

void *HOOK(new)(void *config, void *filter) {
  seawall_stream *s = calloc(1, sizeof *s);
  if (s == NULL) abort(); // as Envoy does
  s->filter = filter;
  return s;
}

int HOOK(request_headers)(void *filter, seawall_stream *s, bool end) { return seawallRequestHead(s, end); }

int HOOK(request_body)(void *filter, seawall_stream *s, bool end) {
  return s->handle ? seawallRequestBody(s->handle, end) : ENVOY_PIECE_DROP;
}

int HOOK(request_trailers)(void *filter, seawall_stream *s) {
  return s->handle ? seawallRequestTrailers(s->handle) : ENVOY_STOP;
}

int HOOK(response_headers)(void *filter, seawall_stream *s, bool end) {
  if (s == NULL) return ENVOY_CONTINUE;
  for (size_t i = 0; i < s->added_count; i++) {
    envoy_dynamic_module_callback_http_add_header(filter, ENVOY_RESPONSE_HEADER, s->added[i].name, s->added[i].value);
  }
  return s->handle ? seawallResponseHead(s->handle, end) : ENVOY_CONTINUE;
}

int HOOK(response_body)(void *filter, seawall_stream *s, bool end) {
  return s && s->handle ? seawallResponseBody(s->handle, end) : ENVOY_PIECE_CONTINUE;
}

int HOOK(response_trailers)(void *filter, seawall_stream *s) {
  return s && s->handle ? seawallResponseTrailers(s->handle) : ENVOY_CONTINUE;
}

void HOOK(scheduled)(void *filter, seawall_stream *s, uint64_t event) { seawallWoken(s->handle); }

// Envoy may report its buffers before it has called the hook new, and after destroy.
void HOOK(downstream_above_write_buffer_high_watermark)(void *filter, seawall_stream *s) {
  if (s) s->backed_up++;
}

void HOOK(downstream_below_write_buffer_low_watermark)(void *filter, seawall_stream *s) {
  if (s && s->backed_up > 0 && --s->backed_up == 0 && s->scheduler) seawallCaughtUp(s->handle);
}

void HOOK(destroy)(seawall_stream *s) {
  if (s->handle) seawallDestroy(s->handle);
  // From here on, no goroutine uses the scheduler.
  if (s->scheduler) envoy_dynamic_module_callback_http_filter_scheduler_delete(s->scheduler);
  free(s->added);
  free(s);
}

// Envoy requires these too. Seawall outlives any one configuration, and makes no call through Envoy.
void HOOK(config_destroy)(void) {}
void HOOK(config_scheduled)(void) {}
void HOOK(stream_complete)(void) {}
int HOOK(local_reply)(void) { return ENVOY_CONTINUE; }
void HOOK(http_callout_done)(void) {}
void HOOK(http_stream_headers)(void) {}
void HOOK(http_stream_data)(void) {}
void HOOK(http_stream_trailers)(void) {}
void HOOK(http_stream_complete)(void) {}
void HOOK(http_stream_reset)(void) {}

// list_fields returns one block, which has the fields and then a copy of their text.
static envoy_field *list_fields(seawall_fields packed) {
  size_t text_size = 0;
  for (size_t i = 0; i < 2 * packed.count; i++) text_size += packed.sizes[i];
  envoy_field *fields = malloc(packed.count * sizeof *fields + text_size + 1);
  if (fields == NULL) abort();
  packed.text = memcpy(fields + packed.count, packed.text, text_size);
  for (size_t i = 0; i < packed.count; i++) {
    size_t name = packed.sizes[2 * i], value = packed.sizes[2 * i + 1];
    fields[i] = (envoy_field){{packed.text, name}, {packed.text + name, value}};
    packed.text += name + value;
  }
  return fields;
}

void seawall_add_to_response(seawall_stream *s, seawall_fields header) {
  s->added = list_fields(header);
  s->added_count = header.count;
}

void seawall_reply(void *filter, uint32_t status, seawall_fields header, envoy_bytes body, envoy_bytes details) {
  envoy_field *fields = list_fields(header);
  envoy_dynamic_module_callback_http_send_response(filter, status, fields, header.count, body, details);
  free(fields);
}

void seawall_send(void *filter, seawall_fields header, envoy_bytes body, bool end) {
  envoy_field *fields = list_fields(header);
  envoy_dynamic_module_callback_http_send_response_headers(filter, fields, header.count, end && body.size == 0);
  free(fields);
  // If the head has ended the stream, Envoy keeps the filter until this hook returns, and ignores the body.
  if (body.size > 0) envoy_dynamic_module_callback_http_send_response_data(filter, body, end);
}
