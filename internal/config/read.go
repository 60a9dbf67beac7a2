package config

import (
	"fmt"
	"os"
	"strings"

	"seawall/internal/codes"
)

// Read is the function with which Load reads files. For a path that ends in a slash it lists
// the folder, one name a line, so that a reload notices a new file. It omits dot files and
// backups, such as editors and Kubernetes leave there.
func Read(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > codes.MaxFileBytes {
		return nil, fmt.Errorf("%s has more than %d MiB; of a list of codes, export only the one column", path, codes.MaxFileBytes>>20)
	}
	if !strings.HasSuffix(path, "/") {
		return os.ReadFile(path)
	}
	entries, err := os.ReadDir(path)
	var list []byte
	for _, e := range entries {
		name := e.Name()
		if info, err := os.Stat(path + name); err == nil && info.IsDir() {
			name += "/"
		}
		if !strings.HasPrefix(name, ".") && !strings.HasSuffix(name, "~") {
			list = append(append(list, name...), '\n')
		}
	}
	return list, err
}
