//go:build linux && cgo

// The hooks of the process and of the bootstrap extension, by which Seawall learns that Envoy is stopping.

#include <stdlib.h>

#include "_cgo_export.h"

#define HOOK(name) envoy_dynamic_module_on_bootstrap_extension_##name

// Envoy 1.40 has this version of the ABI. An older one logs a warning, and goes on.
const char *envoy_dynamic_module_on_program_init(void) {
  atexit(seawallExit); // An Envoy without the bootstrap extension gives no other sign that it ends.
  return "v0.2.0";
}

void *HOOK(config_new)(void *config, envoy_bytes name, envoy_bytes settings) {
  if (!seawallConfigure(settings)) return NULL;
  envoy_dynamic_module_callback_bootstrap_extension_config_signal_init_complete(config);
  return config;
}

void *HOOK(new)(void *config, void *extension) { return config; }

// What lets Envoy exit, once it has been told to. Only its main thread uses this.
static struct {
  void (*done)(void *);
  void *context;
} stopping;

// Envoy serves on until done is called. Its main thread must stay free meanwhile, since it
// finds the pods that held requests wait for, and answers on Envoy's admin port.
void HOOK(shutdown)(void *extension, void *config, void (*done)(void *), void *context) {
  if (stopping.done) return; // A second signal does not cut the first one's drain short.
  stopping.done = done;
  stopping.context = context;
  seawallShutdown(envoy_dynamic_module_callback_bootstrap_extension_config_scheduler_new(config));
}

// The one event that is ever scheduled says that Seawall has stopped.
void HOOK(config_scheduled)(void) { stopping.done(stopping.context); }

// Envoy requires these too.
void HOOK(config_destroy)(void) {}
void HOOK(destroy)(void) {}
void HOOK(server_initialized)(void) {}
void HOOK(worker_thread_initialized)(void) {}
void HOOK(drain_started)(void) {}
void HOOK(http_callout_done)(void) {}
void HOOK(timer_fired)(void) {}
void HOOK(file_changed)(void) {}
uint32_t HOOK(admin_request)(void) { return 404; }
void HOOK(cluster_add_or_update)(void) {}
void HOOK(cluster_removal)(void) {}
void HOOK(listener_add_or_update)(void) {}
void HOOK(listener_removal)(void) {}
