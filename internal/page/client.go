package page

import (
	"embed"
	"io/fs"
	"regexp"
)

var (
	//go:embed client/*.js
	clientModules embed.FS
	//go:embed client.d.ts
	clientTypes []byte

	clientJS = joinModules(clientModules, "client/*.js")
)

// moduleLink matches what ties one module to another: an import, the word export before a
// declaration, and the source of a name that is exported again.
var moduleLink = regexp.MustCompile(`(?m)^(?:import|/\*\* @import) .*\n|^export (\w)| from "\./\w+\.js"`)

// joinModules makes one ES module of several, so that a browser needs one request for them. Only
// the lists in braces stay exported. client/api.js says what the modules must keep to.
func joinModules(files embed.FS, pattern string) (joined []byte) {
	names, _ := fs.Glob(files, pattern) // embedded files cannot fail to be read
	for _, name := range names {
		source, _ := files.ReadFile(name)
		joined = append(joined, moduleLink.ReplaceAll(source, []byte("$1"))...)
	}
	return joined
}
