//go:build linux && cgo

package main

// #include "stream.h"
import "C"

import (
	"runtime/cgo"

	"seawall/filter/module"
)

// The hooks in stream.c call these. Each method of module.Stream recovers from its own panics.

//export seawallRequestHead
func seawallRequestHead(s *C.seawall_stream, end C.bool) C.int {
	return headStatus(process.Module().RequestHead(host{s}, bool(end)))
}

//export seawallRequestBody
func seawallRequestBody(handle C.uintptr_t, end C.bool) C.int {
	return pieceStatus(streamOf(handle).RequestBody(bool(end)))
}

//export seawallRequestTrailers
func seawallRequestTrailers(handle C.uintptr_t) C.int {
	return headStatus(streamOf(handle).RequestTrailers())
}

//export seawallResponseHead
func seawallResponseHead(handle C.uintptr_t, end C.bool) C.int {
	return headStatus(streamOf(handle).ResponseHead(bool(end)))
}

//export seawallResponseBody
func seawallResponseBody(handle C.uintptr_t, end C.bool) C.int {
	return pieceStatus(streamOf(handle).ResponseBody(bool(end)))
}

//export seawallResponseTrailers
func seawallResponseTrailers(handle C.uintptr_t) C.int {
	return headStatus(streamOf(handle).ResponseTrailers())
}

//export seawallWoken
func seawallWoken(handle C.uintptr_t) { streamOf(handle).Woken() }

//export seawallCaughtUp
func seawallCaughtUp(handle C.uintptr_t) { streamOf(handle).CaughtUp() }

//export seawallDestroy
func seawallDestroy(handle C.uintptr_t) {
	streamOf(handle).Destroy()
	cgo.Handle(handle).Delete()
}

func streamOf(handle C.uintptr_t) *module.Stream { return cgo.Handle(handle).Value().(*module.Stream) }

// headStatus stops only the head, so that the stream is still shown each piece of the body. Were
// the body stopped with it, a write that has waited for a limit could not be collected afterwards.
func headStatus(a module.Action) C.int {
	if a == module.Pass {
		return C.ENVOY_CONTINUE
	}
	return C.ENVOY_STOP
}

func pieceStatus(a module.Action) C.int {
	switch a {
	case module.Pass:
		return C.ENVOY_PIECE_CONTINUE
	case module.Hold:
		return C.ENVOY_PIECE_HOLD
	default:
		return C.ENVOY_PIECE_DROP
	}
}
