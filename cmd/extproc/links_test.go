package main

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"seawall/internal/test/rig"
)

var (
	fencedBlock  = regexp.MustCompile("(?s)```.*?```")
	heading      = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor  = regexp.MustCompile(`[^\pL\pN_ -]`)
	relativeLink = regexp.MustCompile(`(?:\]\(|src=")([^:)"\s]+)[)"]`)
	namedPage    = regexp.MustCompile(`\b(docs/[\w-]+\.md(?:#[\w-]+)?)`)
)

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) (names []string) {
	for _, m := range heading.FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return names
}

// Each relative link in a Markdown file, and each page that the source names, must exist.
func TestLinksInTheDocs(t *testing.T) {
	root, links := os.DirFS("../.."), 0
	check := func(from, file, anchor string) {
		links++
		if _, err := fs.Stat(root, file); err != nil {
			t.Errorf("%s names %s, which does not exist", from, file)
		} else if anchor != "" && !slices.Contains(anchors(read(t, file)), anchor) {
			t.Errorf("%s names %s#%s, which is no heading", from, file, anchor)
		}
	}
	rig.Must(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", ".tools", "bin", "dist"}, name):
			return fs.SkipDir
		case !entry.Type().IsRegular():
		case path.Ext(name) == ".md":
			if strings.Contains(read(t, name), "\n<<<<<<< ") {
				t.Errorf("%s holds an unresolved merge", name)
			}
			for _, m := range relativeLink.FindAllStringSubmatch(fencedBlock.ReplaceAllString(read(t, name), ""), -1) {
				file, anchor, _ := strings.Cut(m[1], "#")
				if file == "" {
					file = path.Base(name)
				}
				check(name, path.Join(path.Dir(name), file), anchor)
			}
		case slices.Contains([]string{".go", ".lua", ".yaml", ".tpl", ".tmpl", ".txt", ".html", ".json", ".js"}, path.Ext(name)):
			for _, m := range namedPage.FindAllStringSubmatch(read(t, name), -1) {
				file, anchor, _ := strings.Cut(m[1], "#")
				check(name, file, anchor)
			}
		}
		return nil
	}))
	if links < 50 {
		t.Errorf("found only %d links", links)
	}
}
