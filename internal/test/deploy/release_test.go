//go:build slow

package deploy

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

func TestSlowRelease(t *testing.T) {
	root, err := filepath.Abs("../../..")
	rig.Must(t, err)
	dir := t.TempDir()
	must := func(dir, program string, args ...string) string {
		t.Helper()
		cmd := command(dir, program, args...)
		cmd.Env = append(os.Environ(), "GOBIN="+filepath.Join(dir, "gobin"))
		out, err := rig.Output(cmd)
		rig.Must(t, err)
		return out
	}

	name := "seawall-v1.2.3-linux-" + runtime.GOARCH
	must(root, "make", "release", "VERSION=v1.2.3", "PLATFORMS=linux/"+runtime.GOARCH, "DIST="+dir)
	must(dir, "sha256sum", "--check", "SHA256SUMS")
	must(dir, "tar", "-xzf", name+".tar.gz")
	unpacked := filepath.Join(dir, name, "extproc")
	binary := openELF(t, unpacked)
	if version := must(dir, unpacked, "version"); binary.Section(".interp") != nil || !strings.HasPrefix(version, "seawall v1.2.3 ") {
		t.Errorf("the binary is not static, or is %s", version)
	}

	library := filepath.Join(dir, name, "libseawall.so")
	checkLibrary(t, library)
	file, listen, shop := filepath.Join(dir, "seawall.yaml"), rig.FreeAddress(t), startShop(t)
	rig.WriteFile(t, file, sprint("listen: {grpc:", rig.FreeAddress(t), ", admin:", rig.FreeAddress(t), "}\nroutes: [{cache: {ttl: 1h}}]"))
	startEnvoy(t, must(dir, unpacked, "envoy-config", "--config", file, "--listen", listen.Address, "--upstream", shop.Address().Address,
		"--filter", "module", "--module", library), listen).caches(shop)

	clone := filepath.Join(dir, "clone")
	must(dir, "git", "clone", "file://"+root, clone)
	must(clone, "go", "install", "./cmd/extproc")
	installed := filepath.Join(dir, "extproc")
	rig.Must(t, os.Rename(filepath.Join(clone, "gobin", "extproc"), installed))
	rig.Must(t, os.RemoveAll(clone))

	for _, program := range []string{unpacked, installed} {
		file, _ := serve(t, program, captures("(?s)```yaml\n(.*?)```", read(t, "../../../README.md"))[0])
		shop, listen := startShop(t), rig.FreeAddress(t)
		s := startEnvoy(t, must(dir, program, "envoy-config", "--config", file, "--listen", listen.Address, "--upstream", shop.Address().Address), listen)
		s.checksTokens()
		s.caches(shop)
		if page := s.want(200, "GET", "/.seawall/client.js").body; page == "" {
			t.Error("the binary lacks its script")
		}
		for range 40 {
			s.do("GET", "/catalog")
		}
		s.want(429, "GET", "/catalog")
		if got := must(dir, program, "__complete", "room", "pa"); !strings.HasPrefix(got, "pause") || !strings.Contains(must(dir, program, "completion", "bash"), "__start_extproc") {
			t.Errorf("completion gives %q", got)
		}
	}
}
