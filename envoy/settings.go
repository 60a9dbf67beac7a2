package envoy

import (
	"time"

	"seawall/internal/config"
)

const (
	// spareConcurrency is what the breakers allow beyond the held requests.
	// Envoy's default of 1,024 would be used up by one cold URL.
	spareConcurrency = 100_000

	// timeoutMargin is what Envoy waits beyond the longest hold.
	timeoutMargin = 5 * time.Second
)

// settings are the values in a bootstrap that follow from the file alone.
type settings struct {
	// failClosed makes Envoy refuse requests while the sidecar is down.
	failClosed bool
	// messageTimeout is how long Envoy waits for the sidecar. It is longer than any
	// request is held, or Envoy would release all held requests at once.
	messageTimeout time.Duration
	// concurrency bounds the connections from clients, and the requests to each cluster.
	concurrency int64
	// holds says that some requests wait for a first pod.
	holds bool
	// origins may read the errors that Envoy answers by itself.
	origins webOrigins
}

func settingsFor(file *config.File) settings {
	return settings{
		failClosed:     file.FailsClosed(),
		messageTimeout: file.LongestHold() + timeoutMargin,
		concurrency:    int64(file.Cache.MaxWaiters) + file.MostHeld() + spareConcurrency,
		holds:          file.MostHeld() > 0,
		origins:        webOriginsOf(file),
	}
}
