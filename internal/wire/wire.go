// Package wire lets a gRPC handler read and write protobuf messages in place.
//
// Envoy opens a stream for every request, and the generated types spend some
// eighty allocations on its first message alone. The handlers on that path need
// only a few fields, so they take them straight from the bytes. Reading this
// way also never fails on invalid UTF-8, which would end the call with an error
// and, where Envoy fails open, let the request through.
package wire

import (
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// In is a received message, not yet read. It owns its bytes.
type In []byte

// Out is an encoded message. Tail follows Head on the wire without being
// copied, so a thousand replies can share one body. Neither may change later.
type Out struct{ Head, Tail []byte }

// Codec passes an *In or an *Out through, and treats all else as protobuf.
type Codec struct{ encoding.CodecV2 }

// NewCodec returns the codec for grpc.ForceServerCodecV2.
func NewCodec() Codec { return Codec{encoding.GetCodecV2(proto.Name)} }

// Marshal implements encoding.CodecV2.
func (c Codec) Marshal(v any) (mem.BufferSlice, error) {
	switch out, ok := v.(*Out); {
	case !ok:
		return c.CodecV2.Marshal(v)
	case len(out.Tail) == 0:
		return mem.BufferSlice{mem.SliceBuffer(out.Head)}, nil
	default:
		return mem.BufferSlice{mem.SliceBuffer(out.Head), mem.SliceBuffer(out.Tail)}, nil
	}
}

// Unmarshal implements encoding.CodecV2.
func (c Codec) Unmarshal(data mem.BufferSlice, v any) error {
	in, ok := v.(*In)
	if !ok {
		return c.CodecV2.Unmarshal(data, v)
	}
	*in = data.Materialize()
	return nil
}
