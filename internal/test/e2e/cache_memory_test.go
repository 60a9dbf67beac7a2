package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	"seawall/internal/app/proc"
	"seawall/internal/test/rig"
)

// peakResidentMiB returns the most memory that a process has had.
func peakResidentMiB(t *testing.T, p *proc.Process) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
	if err != nil {
		t.Skip("this system does not tell a process's peak memory")
	}
	kib, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	rig.Must(t, err)
	return kib >> 10
}
