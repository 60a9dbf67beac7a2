package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

// The kubelet may run an init container again, on the same volume.
func TestCopyLeavesAnOpenCopyAlone(t *testing.T) {
	source, volume := filepath.Join(t.TempDir(), "libseawall.so"), t.TempDir()
	copyAndOpen := func(text string) *os.File {
		rig.WriteFile(t, source, text)
		if code, out := extprocRun(t, "copy", "--to", volume, source); code != 0 {
			t.Fatal(out)
		}
		file, err := os.Open(filepath.Join(volume, "libseawall.so"))
		rig.Must(t, err)
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	for want, file := range map[string]*os.File{"old": copyAndOpen("old"), "new": copyAndOpen("new")} {
		info, err := file.Stat()
		rig.Must(t, err)
		if got, _ := io.ReadAll(file); string(got) != want || info.Mode().Perm() != 0o555 {
			t.Errorf("the %s copy holds %q, with the mode %v", want, got, info.Mode())
		}
	}

	if code, out := extprocRun(t, "copy", "--to", volume, source+".1"); code != 1 || !strings.Contains(out, "libseawall.so.1") {
		t.Errorf("a missing file gives %d: %s", code, out)
	}
}
