// The part of Envoy's ABI for dynamic modules that Seawall calls, as Envoy 1.39 and 1.40 have it.
// Envoy's own abi.h gives every pointer a type name. Only the layout matters, so they are plain here.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  const char *data;
  size_t size;
} envoy_bytes;

typedef struct {
  envoy_bytes name, value;
} envoy_field;

enum { ENVOY_REQUEST_HEADER = 0, ENVOY_RESPONSE_HEADER = 2 };
enum { ENVOY_REQUEST_PIECE, ENVOY_REQUEST_HELD, ENVOY_RESPONSE_PIECE, ENVOY_RESPONSE_HELD };
enum { ENVOY_ATTRIBUTE_PROTOCOL = 10, ENVOY_ATTRIBUTE_SOURCE = 24 };
enum { ENVOY_LOCAL_RESET };

// What a hook returns for a head or for trailers, and for a piece of a body.
enum { ENVOY_CONTINUE, ENVOY_STOP };
enum { ENVOY_PIECE_CONTINUE, ENVOY_PIECE_HOLD = 2, ENVOY_PIECE_DROP };

bool envoy_dynamic_module_callback_is_validation_mode(void);
uint32_t envoy_dynamic_module_callback_get_concurrency(void);
void envoy_dynamic_module_callback_bootstrap_extension_config_signal_init_complete(void *config);
void *envoy_dynamic_module_callback_bootstrap_extension_config_scheduler_new(void *config);
void envoy_dynamic_module_callback_bootstrap_extension_config_scheduler_commit(void *scheduler, uint64_t event);

size_t envoy_dynamic_module_callback_http_get_headers_size(void *filter, int header);
bool envoy_dynamic_module_callback_http_get_headers(void *filter, int header, envoy_field *fields);
bool envoy_dynamic_module_callback_http_set_header(void *filter, int header, envoy_bytes name, envoy_bytes value);
bool envoy_dynamic_module_callback_http_add_header(void *filter, int header, envoy_bytes name, envoy_bytes value);
bool envoy_dynamic_module_callback_http_filter_get_attribute_string(void *filter, int attribute, envoy_bytes *value);
void envoy_dynamic_module_callback_http_set_dynamic_metadata_string(void *filter, envoy_bytes space, envoy_bytes key, envoy_bytes value);
void envoy_dynamic_module_callback_http_clear_route_cache(void *filter);

size_t envoy_dynamic_module_callback_http_get_body_size(void *filter, int body);
size_t envoy_dynamic_module_callback_http_get_body_chunks_size(void *filter, int body);
bool envoy_dynamic_module_callback_http_get_body_chunks(void *filter, int body, envoy_bytes *chunks);
bool envoy_dynamic_module_callback_http_append_body(void *filter, int body, envoy_bytes data);
bool envoy_dynamic_module_callback_http_drain_body(void *filter, int body, size_t size);
bool envoy_dynamic_module_callback_http_received_buffered_request_body(void *filter);
bool envoy_dynamic_module_callback_http_received_buffered_response_body(void *filter);
uint64_t envoy_dynamic_module_callback_http_get_buffer_limit(void *filter);
void envoy_dynamic_module_callback_http_set_buffer_limit(void *filter, uint64_t limit);

void envoy_dynamic_module_callback_http_send_response(void *filter, uint32_t status, envoy_field *fields, size_t count,
                                                      envoy_bytes body, envoy_bytes details);
void envoy_dynamic_module_callback_http_send_response_headers(void *filter, envoy_field *fields, size_t count, bool end);
void envoy_dynamic_module_callback_http_send_response_data(void *filter, envoy_bytes data, bool end);
void envoy_dynamic_module_callback_http_filter_reset_stream(void *filter, int reason, envoy_bytes details);
void envoy_dynamic_module_callback_http_filter_send_go_away_and_close(void *filter, bool graceful);
void envoy_dynamic_module_callback_http_filter_continue_decoding(void *filter);

void *envoy_dynamic_module_callback_http_filter_scheduler_new(void *filter);
void envoy_dynamic_module_callback_http_filter_scheduler_commit(void *scheduler, uint64_t event);
void envoy_dynamic_module_callback_http_filter_scheduler_delete(void *scheduler);
