package keyring

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"seawall/internal/loop"
)

const (
	refreshEvery = time.Minute
	fetchTimeout = 5 * time.Second
	maxSetBytes  = 1 << 20

	// minFetchInterval separates any two fetches, so that tokens with invented key ids
	// cannot turn us into a flood against the key server.
	minFetchInterval = 2 * time.Second
)

// A Source gives the keys of an outside party as they are now.
type Source interface {
	// Current reports false while the keys have never been read.
	Current() (Set, bool)
	// NoteUnknownKey tells the source that a token named a key which Current lacks.
	NoteUnknownKey()
}

// Current returns s, which makes a fixed set a Source.
func (s Set) Current() (Set, bool) { return s, true }

// NoteUnknownKey does nothing, since a fixed set cannot be refreshed.
func (Set) NoteUnknownKey() {}

// A Remote is a Source that follows a URL in the background. No request ever
// waits for it, and a failed fetch keeps the last good keys.
type Remote struct {
	url            string
	client         *http.Client
	log            *slog.Logger
	keys           atomic.Pointer[Set]
	lastErr        atomic.Pointer[error]
	unknownKey     chan struct{}
	firstFetchDone chan struct{}
	stop           context.CancelFunc
}

// Follow starts to follow a URL, and calls report after every fetch.
func Follow(url string, client *http.Client, log *slog.Logger, report func(error)) *Remote {
	ctx, stop := context.WithCancel(context.Background())
	r := &Remote{url: url, client: client, log: log, unknownKey: make(chan struct{}, 1), firstFetchDone: make(chan struct{}), stop: stop}
	go loop.Guard(log, func() { r.run(ctx, report) })()
	return r
}

// FirstFetchDone is closed once the first fetch has succeeded or failed.
func (r *Remote) FirstFetchDone() <-chan struct{} { return r.firstFetchDone }

// Close stops the fetching. The keys stay readable.
func (r *Remote) Close() { r.stop() }

// Current implements Source.
func (r *Remote) Current() (Set, bool) {
	if set := r.keys.Load(); set != nil {
		return *set, true
	}
	return nil, false
}

// Err returns the error of the last fetch. It may be called once the first is done.
func (r *Remote) Err() error { return *r.lastErr.Load() }

// NoteUnknownKey brings the next fetch forward.
func (r *Remote) NoteUnknownKey() { loop.Wake(r.unknownKey) }

func (r *Remote) run(ctx context.Context, report func(error)) {
	err := r.fetch(ctx)
	r.lastErr.Store(new(err))
	close(r.firstFetchDone)
	for ctx.Err() == nil {
		loop.Guard(r.log, func() { report(err) })()
		sleep(ctx, minFetchInterval, nil)
		if err == nil {
			sleep(ctx, refreshEvery-minFetchInterval, r.unknownKey)
		}
		err = r.fetch(ctx)
		r.lastErr.Store(new(err))
	}
}

func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
}

func (r *Remote) fetch(ctx context.Context) (err error) {
	defer loop.Catch(r.log, &err)
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return withoutURL(err)
	}
	resp, err := r.client.Do(req)
	if err != nil {
		return withoutURL(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the key server answered %d", resp.StatusCode)
	}
	data, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxSetBytes))
	if err != nil {
		return fmt.Errorf("read a key set of at most %d bytes: %w", maxSetBytes, err)
	}
	set, err := ParseOutside(data)
	if err != nil {
		return err
	}
	r.keys.Store(&set)
	return nil
}

// withoutURL keeps the URL, whose query may hold a secret, out of the logs.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
