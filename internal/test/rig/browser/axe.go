package browser

import (
	"os"
	"path/filepath"

	"seawall/internal/test/rig"
)

// AxeFindings loads axe into the page, and returns a line for each rule of accessibility that the page breaks.
func (tab *Tab) AxeFindings() string {
	tab.t.Helper()
	source, err := os.ReadFile(filepath.Join(rig.Tool(tab.t, "node_modules"), "axe-core/axe.min.js"))
	rig.Must(tab.t, err)
	tab.Eval("(function () {" + string(source) + "\n}).call(window)")
	return tab.Eval(`axe.run().then((r) => r.passes.length ? r.violations.map((v) => v.id + ": " + v.nodes[0].html).join("\n") : "nothing was checked")`)
}
