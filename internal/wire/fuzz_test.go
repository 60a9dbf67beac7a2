package wire

import (
	"bytes"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/emptypb"
)

func FuzzReader(f *testing.F) {
	for _, seed := range []string{"", "\x0a\x01a\x12\x02bc", "\x12\x01a\x12\x00", "\x12\x05a", "\x1b\x08\x01\x1c", "\x00\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		var r Reader
		got := r.Field(message, 2)
		if err := proto.Unmarshal(message, new(emptypb.Empty)); r.Malformed != (err != nil) {
			t.Fatalf("malformed is %v, and protobuf says %v", r.Malformed, err)
		}
		// To protobuf, a field of the wrong wire type is an unknown one.
		var want anypb.Any
		if proto.Unmarshal(message, &want) == nil && len(want.ProtoReflect().GetUnknown()) == 0 && !bytes.Equal(got.Bytes, want.Value) {
			t.Errorf("got %q, want %q", got.Bytes, want.Value)
		}
	})
}

func FuzzWriter(f *testing.F) {
	f.Add("a", uint64(1), uint16(0), uint8(1))
	f.Add("\xff", uint64(1<<63), uint16(16_370), uint8(5))
	f.Fuzz(func(t *testing.T, text string, n uint64, tailBytes uint16, depth uint8) {
		w, tail := NewWriter(0), bytes.Repeat([]byte("t"), int(tailBytes))
		var nest func(depth uint8) []byte
		nest = func(depth uint8) []byte {
			w.String(1, text)
			w.Uint(200, n)
			want, inner := protowire.AppendVarint(append(protowire.AppendString([]byte{0x0a}, text), 0xc0, 0x0c), n), tail
			if depth == 0 {
				w.Tail(2, tail)
			} else {
				w.Message(2, func() { inner = nest(depth - 1) })
			}
			return protowire.AppendBytes(append(want, 0x12), inner)
		}
		want := nest(depth % 8)
		if got := slices.Concat(w.Out().Head, w.Out().Tail); !bytes.Equal(got, want) {
			t.Errorf("got %.200x\nwant %.200x", got, want)
		}
	})
}
