package deploy

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

// newestGlibc is the greatest minor version that the module may need. Envoy's images have 2.35 and 2.36.
const newestGlibc = 34

func TestLibraryFitsEnvoysImages(t *testing.T) {
	t.Parallel()
	checkLibrary(t, rig.Tool(t, "module"))
}

func TestReleaseNeedsACompilerForEachLinux(t *testing.T) {
	t.Parallel()
	dist := filepath.Join(t.TempDir(), "dist")
	_, err := rig.Output(command("../../..", "make", "release", "PLATFORMS=darwin/arm64 linux/arm64", "CC_arm64=absent-gcc", "DIST="+dist))
	if err == nil || !strings.Contains(err.Error(), "needs the C compiler absent-gcc") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(dist); err == nil {
		t.Error("a part of the release was written")
	}
}

func openELF(t *testing.T, path string) *elf.File {
	t.Helper()
	file, err := elf.Open(path)
	rig.Must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file
}

// checkLibrary holds a build of libseawall.so to what each supported Envoy and its image offer.
func checkLibrary(t *testing.T, path string) {
	library := openELF(t, path)
	flags, err := library.DynValue(elf.DT_FLAGS_1)
	rig.Must(t, err)
	// Without the first, a missing callback would end Envoy at its first use. Without the second, Envoy could unload Go's runtime.
	for _, flag := range []elf.DynFlag1{elf.DF_1_NOW, elf.DF_1_NODELETE} {
		if len(flags) == 0 || flags[0]&uint64(flag) == 0 {
			t.Errorf("the library is not linked with %v", flag)
		}
	}

	needs, err := library.DynamicVersionNeeds()
	rig.Must(t, err)
	if len(needs) == 0 {
		t.Error("the library is not linked with glibc")
	}
	for _, need := range needs {
		for _, version := range need.Needs {
			var minor int
			if _, err := fmt.Sscanf(version.Dep, "GLIBC_2.%d", &minor); err != nil || minor > newestGlibc {
				t.Errorf("the library needs %s of %s, and may need only glibc, up to 2.%d", version.Dep, need.Name, newestGlibc)
			}
		}
	}

	// The linker lets any symbol go unresolved, so all that glibc does not have must be Envoy's.
	imports, err := library.ImportedSymbols()
	rig.Must(t, err)
	imports = slices.DeleteFunc(imports, func(s elf.ImportedSymbol) bool { return s.Library != "" })
	if len(imports) == 0 {
		t.Error("the library takes nothing from Envoy")
	}
	for _, envoy := range []string{"envoy", "envoy-oldest-for-module"} {
		exports, err := openELF(t, rig.Tool(t, envoy)).DynamicSymbols()
		rig.Must(t, err)
		for _, symbol := range imports {
			if !slices.ContainsFunc(exports, func(s elf.Symbol) bool { return s.Name == symbol.Name && s.Section != elf.SHN_UNDEF }) {
				t.Errorf("%s lacks %s", envoy, symbol.Name)
			}
		}
	}
}
