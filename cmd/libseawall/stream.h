#pragma once

#include "envoy.h"

// A seawall_stream lives from Envoy's making of a filter to its destruction.
typedef struct {
  void *filter;     // Envoy's
  void *scheduler;  // NULL until the stream has to wait
  uintptr_t handle; // of the module.Stream, or 0 if that wants no more events
  int backed_up;    // how many of the buffers towards the client are over their limits
  // added are the fields to add to the response. Their text follows them in the same block.
  envoy_field *added;
  size_t added_count;
} seawall_stream;

// Envoy takes a list of fields as pointers, which Go may not make into its own memory. So Go gives
// the names and values as one text, with the size of each.
typedef struct {
  const char *text;
  const uint32_t *sizes;
  size_t count;
} seawall_fields;

void seawall_add_to_response(seawall_stream *s, seawall_fields header);
void seawall_reply(void *filter, uint32_t status, seawall_fields header, envoy_bytes body, envoy_bytes details);
void seawall_send(void *filter, seawall_fields header, envoy_bytes body, bool end);
