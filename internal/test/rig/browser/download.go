package browser

import (
	"errors"
	"os"
	"path/filepath"
)

// Downloaded runs an action, and returns the content of the file that it makes the browser save.
// The file's name must match a pattern, and it must not be empty.
func (tab *Tab) Downloaded(pattern string, action func()) string {
	tab.t.Helper()
	folder := tab.t.TempDir()
	tab.browser.must("browser.setDownloadBehavior", object{
		"downloadBehavior": object{"type": "allowed", "destinationFolder": folder}, "userContexts": []string{tab.visitor},
	}, nil)
	action()
	var content []byte
	tab.await("the download of "+pattern, func() (err error) {
		// A browser writes under another name, and renames the file when it is whole.
		names, err := filepath.Glob(filepath.Join(folder, pattern))
		if err == nil && len(names) == 1 {
			content, err = os.ReadFile(names[0])
		}
		if err == nil && len(content) == 0 {
			err = errors.New("it has not been saved")
		}
		return err
	})
	return string(content)
}
