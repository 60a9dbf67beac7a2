package envoy

import (
	"strings"

	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/config/accesslog/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	filev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/access_loggers/file/v3"
	streamv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/access_loggers/stream/v3"
	"google.golang.org/protobuf/types/known/structpb"

	"seawall/internal/config"
	"seawall/internal/web"
)

// wantsNotes reports whether anything reads what Seawall can tell Envoy about a request.
func (b *builder) wantsNotes() bool { return b.opts.AccessLog != "" || isSet(b.opts.OTLP) }

// notesNamespace is where Envoy keeps the metadata that comes from Seawall.
func (b *builder) notesNamespace() string {
	if b.opts.ExtAuthz {
		return extAuthzName
	}
	return metadataNamespace
}

// accessLogs returns none without Options.AccessLog.
func (b *builder) accessLogs() []*accesslogv3.AccessLog {
	if b.opts.AccessLog == "" {
		return nil
	}
	name, log := "envoy.access_loggers.file", message(&filev3.FileAccessLog{
		Path: b.absolute(b.opts.AccessLog), AccessLogFormat: &filev3.FileAccessLog_LogFormat{LogFormat: b.accessLogFormat()},
	})
	if b.opts.AccessLog == "/dev/stdout" { // a container's user may not be allowed to open that file
		name, log = "envoy.access_loggers.stdout", &streamv3.StdoutAccessLog{
			AccessLogFormat: &streamv3.StdoutAccessLog_LogFormat{LogFormat: b.accessLogFormat()},
		}
	}
	return []*accesslogv3.AccessLog{{Name: name, ConfigType: &accesslogv3.AccessLog_TypedConfig{TypedConfig: b.pack(log)}}}
}

// accessLogFormat has no query, cookie or Referer, any of which may hold a token, a ticket or a code.
// It also cuts off a receipt's ID, which may be all that is needed to read the origin's response.
func (b *builder) accessLogFormat() *corev3.SubstitutionFormatString {
	path := strings.ReplaceAll("%CEL(request.url_path.startsWith('#') ? '#' : request.url_path)%", "#", config.OwnPrefix+"/receipts/")
	fields := map[string]any{
		"time": "%START_TIME%", "client": "%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%", "request_id": "%REQ(x-request-id)%",
		"method": "%REQ(:method)%", "host": "%REQ(:authority)%", "path": path, "protocol": "%PROTOCOL%", "user_agent": "%REQ(user-agent)%",
		"status": "%RESPONSE_CODE%", "reason": "%RESP(seawall-reason)%", "details": "%RESPONSE_CODE_DETAILS%",
		"duration_ms": "%DURATION%", "bytes_received": "%BYTES_RECEIVED%", "bytes_sent": "%BYTES_SENT%", "upstream": "%UPSTREAM_HOST%",
	}
	for _, note := range web.Notes() {
		fields[note] = "%DYNAMIC_METADATA(" + b.notesNamespace() + ":" + note + ")%"
	}
	if isSet(b.opts.OTLP) {
		fields["trace_id"] = "%TRACE_ID%"
	}
	format, err := structpb.NewStruct(fields)
	b.fail(err)
	return &corev3.SubstitutionFormatString{Format: &corev3.SubstitutionFormatString_JsonFormat{JsonFormat: format}}
}
