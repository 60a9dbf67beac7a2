package envoy

import (
	"time"

	overloadv3 "github.com/envoyproxy/go-control-plane/envoy/config/overload/v3"
	connectionsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/resource_monitors/downstream_connections/v3"
	fixedheapv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/resource_monitors/fixed_heap/v3"
	"google.golang.org/protobuf/types/known/durationpb"
)

const (
	// programMemory is about what Envoy takes beside its heap.
	programMemory = 64 << 20

	heapMonitorName = "envoy.resource_monitors.fixed_heap"
)

// overloadManager bounds Envoy's connections and, with MaxMemory, its heap.
func (b *builder) overloadManager() *overloadv3.OverloadManager {
	connections := b.resourceMonitor("envoy.resource_monitors.global_downstream_max_connections",
		&connectionsv3.DownstreamConnectionsConfig{MaxActiveDownstreamConnections: b.concurrency})
	if b.opts.MaxMemory == 0 {
		return &overloadv3.OverloadManager{ResourceMonitors: []*overloadv3.ResourceMonitor{connections}}
	}
	heap := b.resourceMonitor(heapMonitorName,
		&fixedheapv3.FixedHeapConfig{MaxHeapSizeBytes: uint64(b.opts.MaxMemory - programMemory - b.moduleMemory)})
	return &overloadv3.OverloadManager{
		ResourceMonitors: []*overloadv3.ResourceMonitor{connections, heap},
		RefreshInterval:  durationpb.New(100 * time.Millisecond),
		// This makes Envoy count each HTTP/2 stream's buffers, in eight classes from 4 KiB to 512 KiB and more.
		BufferFactoryConfig: &overloadv3.BufferFactoryConfig{MinimumAccountToTrackPowerOfTwo: 12},
		// The last fifth of the memory is left for the kernel's buffers.
		Actions: []*overloadv3.OverloadAction{
			whenHeapExceeds(0.6, "envoy.overload_actions.shrink_heap"),
			b.closeIdleConnectionsSooner(),
			resetLargestStreams(),
			whenHeapExceeds(0.75, "envoy.overload_actions.stop_accepting_requests"),
			whenHeapExceeds(0.75, "envoy.overload_actions.disable_http_keepalive"),
			whenHeapExceeds(0.8, "envoy.overload_actions.reject_incoming_connections"),
		},
	}
}

func (b *builder) resourceMonitor(name string, settings message) *overloadv3.ResourceMonitor {
	return &overloadv3.ResourceMonitor{
		Name:       name,
		ConfigType: &overloadv3.ResourceMonitor_TypedConfig{TypedConfig: b.pack(settings)},
	}
}

func whenHeapExceeds(share float64, action string) *overloadv3.OverloadAction {
	return &overloadv3.OverloadAction{Name: action, Triggers: []*overloadv3.Trigger{{
		Name:         heapMonitorName,
		TriggerOneof: &overloadv3.Trigger_Threshold{Threshold: &overloadv3.ThresholdTrigger{Value: share}},
	}}}
}

// resetLargestStreams frees the memory of HTTP/2 clients that do not read their responses, which
// would otherwise keep everyone else out. The fuller the heap is, the smaller the streams that go.
// The trigger must be scaled, since Envoy resets at most 50 streams each time that its value changes.
func resetLargestStreams() *overloadv3.OverloadAction {
	return &overloadv3.OverloadAction{Name: "envoy.overload_actions.reset_high_memory_stream", Triggers: []*overloadv3.Trigger{{
		Name:         heapMonitorName,
		TriggerOneof: &overloadv3.Trigger_Scaled{Scaled: &overloadv3.ScaledTrigger{ScalingThreshold: 0.7, SaturationThreshold: 1}},
	}}}
}

// closeIdleConnectionsSooner shortens the idle timeout as the heap fills. Idle connections
// would otherwise hold the memory for an hour, and Envoy would refuse requests for as long.
func (b *builder) closeIdleConnectionsSooner() *overloadv3.OverloadAction {
	idleTimer := &overloadv3.ScaleTimersOverloadActionConfig_ScaleTimer{
		Timer: overloadv3.ScaleTimersOverloadActionConfig_HTTP_DOWNSTREAM_CONNECTION_IDLE,
		OverloadAdjust: &overloadv3.ScaleTimersOverloadActionConfig_ScaleTimer_MinTimeout{
			MinTimeout: durationpb.New(2 * time.Second),
		},
	}
	return &overloadv3.OverloadAction{
		Name: "envoy.overload_actions.reduce_timeouts",
		Triggers: []*overloadv3.Trigger{{
			Name: heapMonitorName,
			TriggerOneof: &overloadv3.Trigger_Scaled{
				Scaled: &overloadv3.ScaledTrigger{ScalingThreshold: 0.6, SaturationThreshold: 0.7},
			},
		}},
		TypedConfig: b.pack(&overloadv3.ScaleTimersOverloadActionConfig{
			TimerScaleFactors: []*overloadv3.ScaleTimersOverloadActionConfig_ScaleTimer{idleTimer},
		}),
	}
}
