package rig

import (
	"os"
	"path"
	"sync"
	"testing"
)

var moduleTests sync.Map // their names

// UseModule runs Seawall inside Envoy in a test, and in those under it.
func UseModule(t testing.TB) { moduleTests.Store(t.Name(), true) }

// UsesModule reports whether UseModule holds for a test. SEAWALL_TEST_MODULE=1 makes it hold for all
// but those that use ext_authz.
func UsesModule(t testing.TB) bool {
	return isUnder(t, &moduleTests) || os.Getenv("SEAWALL_TEST_MODULE") != "" && !UsesExtAuthz(t)
}

// isUnder reports whether a test, or one above it, is among some names.
func isUnder(t testing.TB, names *sync.Map) bool {
	for name := t.Name(); name != "."; name = path.Dir(name) {
		if _, ok := names.Load(name); ok {
			return true
		}
	}
	return false
}
