package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"seawall/internal/codes"
)

// defences are the settings with which the local stack's room meets a script.
type defences struct {
	placesPerIP      int
	work, maxSession time.Duration
	codeShare        percent
	// codes has one for each visitor, if codeShare is above zero.
	codes []string
}

func (d *defences) String() string {
	var on []string
	for _, setting := range d.settings("") {
		name, _, _ := strings.Cut(setting, ":")
		on = append(on, name)
	}
	return cmp.Or(strings.Join(on, ", "), "no defence")
}

func (d *defences) settings(codesFile string) (settings []string) {
	add := func(on bool, format string, values ...any) {
		if on {
			settings = append(settings, fmt.Sprintf(format, values...))
		}
	}
	add(d.placesPerIP > 0, "places_per_ip: %d", d.placesPerIP)
	add(d.work > 0, "challenge: {work: %v}", d.work)
	add(d.maxSession > 0, "max_session: %v", d.maxSession)
	add(d.codeShare > 0, "lanes: {fans: {codes_file: %q, share: %g%%}}", codesFile, float64(d.codeShare))
	return settings
}

// configuration returns the file for a room with these defences. It writes the visitors' codes into a folder.
func (d *defences) configuration(visitors int, dir string) (string, error) {
	for len(d.codes) < visitors && d.codeShare > 0 {
		d.codes = append(d.codes, codes.Random())
	}
	file := filepath.Join(dir, "codes.csv")
	room := append([]string{"capacity: 200", "session: 1m"}, d.settings(file)...)
	return "keys_file: keys.json\nrooms: {sale: {" + strings.Join(room, ", ") + "}}\nroutes: [{match: {prefix: /checkout}, room: sale}]\n",
		os.WriteFile(file, []byte("code\n"+strings.Join(d.codes, "\n")), 0o600)
}

// codeOf returns the nth visitor's, or "".
func (d *defences) codeOf(n uint64) string {
	if n >= uint64(len(d.codes)) {
		return ""
	}
	return d.codes[n]
}
