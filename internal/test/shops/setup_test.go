//go:build shops

package shops

import (
	"testing"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
)

// eachSetup runs a test through the sidecar and through the module, in each browser.
func eachSetup(t *testing.T, test func(t *testing.T, engine browser.Engine)) {
	t.Run("sidecar", func(t *testing.T) { browser.Both(t, test) })
	t.Run("module", func(t *testing.T) {
		rig.UseModule(t)
		browser.Both(t, test)
	})
}
