package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

// copyCommand lets an init container hand the module to Envoy's container, since our image has no cp.
func copyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "copy FILE...", Short: "Copy programs into a folder, for any user to run", Args: cobra.MinimumNArgs(1), Hidden: true}
	folder := cmd.Flags().String("to", "", "the `folder`")
	require(cmd, "to")
	cmd.RunE = func(_ *cobra.Command, files []string) error {
		for _, file := range files {
			if err := copyProgram(file, *folder); err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}

// copyProgram replaces an earlier copy in one step, since writing into a library that is loaded would crash its process.
func copyProgram(path, folder string) error {
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.CreateTemp(folder, ".copy")
	if err != nil {
		return err
	}
	defer os.Remove(to.Name())
	_, err = io.Copy(to, from)
	if err = errors.Join(err, to.Chmod(0o555), to.Close()); err != nil {
		return err
	}
	return os.Rename(to.Name(), filepath.Join(folder, filepath.Base(path)))
}
