package extproc

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"seawall/filter/internal/pace"
	"seawall/internal/relay"
	"seawall/internal/web"
)

// A pacedWriter takes a body only once it has been told to go on.
type pacedWriter struct {
	*httptest.ResponseRecorder
	goOn    chan struct{}
	writing bool
}

func (w *pacedWriter) SetWriteDeadline(time.Time) error { return nil }

func (w *pacedWriter) Write(b []byte) (int, error) {
	w.writing = true
	<-w.goOn
	return w.ResponseRecorder.Write(b)
}

func fetchRelayed(t *testing.T, r *Relay, marker string, goOn chan struct{}) *pacedWriter {
	req, w := httptest.NewRequestWithContext(t.Context(), "GET", "/", nil), &pacedWriter{ResponseRecorder: httptest.NewRecorder(), goOn: goOn}
	req.Header.Set(relay.Header, marker)
	go r.ServeHTTP(w, req)
	synctest.Wait()
	return w
}

func TestAStalledClientKeepsOnlyItsOwnRepliesWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, goOn := NewRelay(slog.Default()), make(chan struct{})
		reply := &web.Response{Status: http.StatusOK, Body: bytes.Repeat([]byte("page"), 100_000)}
		var all []*pacedWriter
		for i := range 3 * pace.PerClient {
			all = append(all, fetchRelayed(t, r, r.offer(reply, "stalled"), goOn))
			if all[i].writing != (i < pace.PerClient) {
				t.Errorf("reply %d is being written: %v", i, all[i].writing)
			}
		}
		marker := r.offer(reply, "other")
		if all = append(all, fetchRelayed(t, r, marker, goOn)); !all[len(all)-1].writing {
			t.Error("another client waits")
		}
		if again := fetchRelayed(t, r, marker, goOn); again.Code != http.StatusServiceUnavailable {
			t.Errorf("a marker that was used gets %d", again.Code)
		}
		close(goOn)
		synctest.Wait()
		for i, w := range all {
			if !bytes.Equal(w.Body.Bytes(), reply.Body) {
				t.Errorf("reply %d has %d bytes", i, w.Body.Len())
			}
		}
		if r.pacer.Bytes() != 0 || len(r.waiting) != 0 {
			t.Errorf("%d bytes and %d replies are left", r.pacer.Bytes(), len(r.waiting))
		}
	})
}

func TestTheRelayKeepsABoundedAmountForABoundedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, memory := NewRelay(slog.Default()), make([]byte, 1<<20+100)
		offer := func(body int) bool {
			return r.offer(&web.Response{Body: memory[body:][: 1<<20 : 1<<20]}, fmt.Sprint(body)) != ""
		}
		taken := 0
		for taken < 100 && offer(taken) {
			taken++
		}
		if taken != pace.Memory/(1<<20+pace.Overhead) || !offer(0) {
			t.Errorf("the relay takes %d bodies of 1 MiB, or no more replies with one of them", taken)
		}
		time.Sleep(relayWait + time.Second)
		if !offer(99) {
			t.Error("replies that Envoy never asked for are still kept")
		}
	})
}

func TestRangesOfOneBodyCountOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, page := NewRelay(slog.Default()), make([]byte, 1<<20)
		for i := range 300 {
			if r.offer(&web.Response{Body: page[300-i : len(page)-i]}, "client") == "" {
				t.Fatalf("the relay is full after %d ranges", i)
			}
		}
		time.Sleep(relayWait + time.Second)
		synctest.Wait()
		if r.pacer.Bytes() != 0 {
			t.Errorf("%d bytes are left", r.pacer.Bytes())
		}
	})
}
