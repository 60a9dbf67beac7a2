package extproc

import (
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"
	"google.golang.org/protobuf/encoding/protowire"

	"seawall/filter"
	"seawall/filter/internal/xds"
	"seawall/internal/relay"
	"seawall/internal/web"
	"seawall/internal/wire"
)

// metadataNamespace holds the fields that Envoy's route adds to the response,
// which saves us a second round trip.
const metadataNamespace = "seawall"

// The modes that a mode override may ask for.
const (
	modeSend            = uint64(extprocv3.ProcessingMode_SEND)
	modeSkip            = uint64(extprocv3.ProcessingMode_SKIP)
	modeStreamed        = uint64(extprocv3.ProcessingMode_STREAMED)
	modeBufferedPartial = uint64(extprocv3.ProcessingMode_BUFFERED_PARTIAL)
)

// encode returns the ProcessingResponse that answers a message of phase p.
//
// It writes by hand for the sake of cost. The generated types would allocate for each
// header, and would copy a cached body for each hit. BenchmarkEncodeHit compares the two.
func encode(p phase, d filter.Decision, grpcCall bool) *wire.Out {
	if d.Reply != nil {
		return encodeReply(d, grpcCall)
	}
	w := wire.NewWriter(64 + sizeOf(d.Append) + sizeOf(d.Edits.Set) + len(d.Body.Chunk))
	// ProcessingResponse numbers its phases one below ProcessingRequest.
	w.Message(protowire.Number(p-1), func() {
		switch p {
		case requestHeaders:
			writeEdits(w, d.Edits, nil)
		case responseHeaders:
			writeEdits(w, d.Edits, d.Append)
		case responseBody:
			writeChunk(w, d.Body)
		}
	})
	if p == requestHeaders && len(d.Append)+len(d.Notes) > 0 {
		writeMetadata(w, append(d.Notes, d.Append...), d.Privacy)
	}
	if d.WantBody {
		writeBodyOverride(w)
	}
	if d.Watch && (p == requestHeaders || p == responseHeaders) {
		writeModeOverride(w, p == responseHeaders, d.Body.Buffer)
	}
	if d.Follow {
		writeFollowOverride(w)
	}
	return w.Out()
}

func encodeReply(d filter.Decision, grpcCall bool) *wire.Out {
	reply := d.Reply
	w := wire.NewWriter(64 + sizeOf(reply.Header))
	if len(d.Notes) > 0 {
		writeMetadata(w, d.Notes, filter.Shareable) // before the body, which must end the message
	}
	w.Message(7, func() { // immediate_response
		w.Message(1, func() { w.Uint(1, uint64(reply.Status)) }) // status.code
		w.Message(2, func() { writeFields(w, reply.Header, false) })
		w.String(5, xds.ReplyDetails(d.Reason))
		if d.Reason != "" && grpcCall {
			w.Message(4, func() { w.Uint(1, uint64(xds.GRPCCode(reply.Status))) }) // grpc_status.status
			w.String(3, d.Reason)                                                  // Envoy sends the body as the gRPC message
			return
		}
		w.Tail(3, reply.Body)
	})
	return w.Out()
}

// encodeRelay returns the answer that has Envoy route a request anew, to the relay.
func encodeRelay(marker string, notes web.Header) *wire.Out {
	w := wire.NewWriter(128)
	w.Message(protowire.Number(requestHeaders-1), func() {
		w.Message(1, func() { // response
			w.Message(2, func() { writeFields(w, web.Header{{Name: relay.Header, Value: marker}}, false) }) // header_mutation
			w.Bool(5, true)                                                                                 // clear_route_cache
		})
	})
	writeMetadata(w, append(notes, web.Field{Name: relay.MetadataKey, Value: "1"}), filter.Shareable)
	return w.Out()
}

// writeEdits writes the content of a HeadersResponse.
func writeEdits(w *wire.Writer, edits web.Edits, appended web.Header) {
	if len(edits.Remove) == 0 && len(edits.Set) == 0 && len(appended) == 0 {
		return
	}
	w.Message(1, func() { // response
		w.Message(2, func() { // header_mutation
			writeFields(w, edits.Set, false)
			writeFields(w, appended, true)
			for _, name := range edits.Remove {
				w.String(2, name) // remove_headers
			}
		})
	})
}

// writeChunk writes the content of a BodyResponse.
func writeChunk(w *wire.Writer, body filter.BodyHandling) {
	if !body.Replace {
		return
	}
	w.Message(1, func() { // response
		w.Message(3, func() { // body_mutation
			if len(body.Chunk) == 0 {
				w.Bool(2, true) // clear_body
			} else {
				w.String(1, string(body.Chunk)) // body
			}
		})
	})
}

// writeFields writes HeaderMutation.set_headers. The first line of a name
// replaces what Envoy has, unless appendAll is set, and later lines are appended.
func writeFields(w *wire.Writer, fields web.Header, appendAll bool) {
	for i, f := range fields {
		w.Message(1, func() {
			w.Message(1, func() { // header
				w.String(1, f.Name)
				w.String(3, f.Value) // raw_value; Envoy does not read value
			})
			if appendAll || fields[:i].Has(f.Name) {
				w.Message(2, func() { w.Bool(1, true) }) // append; Envoy ignores append_action
			}
		})
	}
}

// writeMetadata writes dynamic_metadata. Envoy copies all but the notes into headers
// unchecked, so those values must never come from a client. A name can have only one
// value, and its last line wins.
func writeMetadata(w *wire.Writer, fields web.Header, privacy filter.Privacy) {
	entry := func(key string, value func()) {
		w.Message(1, func() { // Struct.fields
			w.String(1, key)
			w.Message(2, value)
		})
	}
	w.Message(8, func() {
		entry(metadataNamespace, func() {
			w.Message(5, func() { // struct_value
				for i, f := range fields {
					if !fields[i+1:].Has(f.Name) {
						entry(f.Name, func() { w.String(3, f.Value) }) // string_value
					}
				}
				if privacy == filter.Shareable {
					return
				}
				for _, c := range web.CDNControls() {
					if c.Key == c.Name {
						entry(c.Key, func() { w.String(3, c.NoStore) })
					}
				}
			})
		})
	})
}

// writeModeOverride asks for the head of the response and, in a second step,
// for its body. Asking for both at once makes Envoy drop Content-Length.
func writeModeOverride(w *wire.Writer, body, buffer bool) {
	mode := modeStreamed
	if buffer {
		mode = modeBufferedPartial
	}
	w.Message(9, func() { // mode_override
		w.Uint(2, modeSend) // response_header_mode
		if body {
			w.Uint(4, mode)     // response_body_mode
			w.Uint(6, modeSend) // response_trailer_mode, since trailers are then the only sign of the end
		}
	})
}

// writeBodyOverride asks for as much of the request's body as Envoy can buffer.
// STREAMED would send it to the origin too, and BUFFERED hangs if Envoy's buffer
// has filled before this answer.
func writeBodyOverride(w *wire.Writer) {
	w.Message(9, func() { // mode_override
		w.Uint(2, modeSkip)            // response_header_mode
		w.Uint(3, modeBufferedPartial) // request_body_mode
		w.Uint(5, modeSend)            // request_trailer_mode, or a request with only trailers would be forwarded
	})
}

// sizeOf estimates the encoded size of fields.
func sizeOf(fields web.Header) int {
	size := 0
	for _, f := range fields {
		size += 16 + len(f.Name) + len(f.Value)
	}
	return size
}
