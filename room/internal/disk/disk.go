// Package disk writes files so that a crash of the machine leaves them whole.
package disk

import (
	"errors"
	"os"
	"path/filepath"
)

// Replace gives a file new contents in one step, and makes its folder if need be.
func Replace(path string, data []byte) error {
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = Write(path+".new", os.O_CREATE|os.O_TRUNC, data)
	}
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	return err
}

// Write waits for the disk, so that a crash cannot leave a file empty that is renamed afterwards.
func Write(path string, flags int, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|flags, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}
