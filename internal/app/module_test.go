package app

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestRestartEpoch(t *testing.T) {
	for args, want := range map[string]int{
		"envoy|-c|e.yaml": 0, "envoy|--restart-epoch|12|-c|e.yaml": 12, "envoy|--restart-epoch 3": 3, "envoy|--restart-epoch": 0,
		"envoy|--restart-epoch|1|--disable-hot-restart": -1,
	} {
		if got := RestartEpoch(strings.Split(args, "|")); got != want {
			t.Errorf("%s gave %d, want %d", args, got, want)
		}
	}
}

func TestModuleWhosePortFailsIsNotReady(t *testing.T) {
	dir := t.TempDir()
	path, text := filepath.Join(dir, "s.yaml"), fmt.Sprintf("listen: {grpc: 'unix:%[1]s/g', admin: 'unix:%[1]s/a'}\nstate_dir: .\nroutes: []", dir)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	a, err := Start(t.Context(), Options{Path: path, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Shutdown()
	ready := func() bool {
		w := httptest.NewRecorder()
		a.servers.admin.Handler.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), "GET", "/readyz", nil))
		return w.Code == http.StatusOK
	}
	for !ready() {
		runtime.Gosched()
	}
	_ = a.servers.grpcListener.Close()
	if a.reportFailure(); ready() {
		t.Error("it is still ready")
	}
}
