//go:build linux && cgo

// Command libseawall is Seawall as a dynamic module of Envoy. `make module` builds it.
//
// It holds only the crossing between C and Go. filter/module handles the streams, and
// app.Guest runs the product. It must never ask for a signal, since it would take that from Envoy.
package main

/*
// Envoy has the callbacks. With -z now, one that lacks any refuses the module, and does not die at its first use.
#cgo LDFLAGS: -Wl,--unresolved-symbols=ignore-in-object-files -Wl,-z,now
#include "envoy.h"
*/
import "C"

import (
	"os"
	"unsafe"

	"seawall/internal/app"
)

// release is set by make.
var release string

// process is the one Seawall of this Envoy. It outlives every listener and filter configuration.
var process = app.NewGuest(app.Version(release), os.Stderr)

// seawallConfigure is called on Envoy's main thread, for each place in its configuration that names the module.
//
//export seawallConfigure
func seawallConfigure(settings C.envoy_bytes) C.bool {
	return C.bool(process.Configure(borrow(settings), app.Envoy{
		Workers:    int(C.envoy_dynamic_module_callback_get_concurrency()),
		Validating: bool(C.envoy_dynamic_module_callback_is_validation_mode()),
		Epoch:      app.RestartEpoch(os.Args),
	}))
}

//export seawallShutdown
func seawallShutdown(scheduler unsafe.Pointer) {
	process.Shutdown(func() { C.envoy_dynamic_module_callback_bootstrap_extension_config_scheduler_commit(scheduler, 0) })
}

//export seawallExit
func seawallExit() { process.Exit() }

func main() {}
