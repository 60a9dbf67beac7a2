package services

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"seawall/internal/config"
	"seawall/internal/loop"
	"seawall/room"
	"seawall/room/report"
)

// Without Redis, state_dir holds NAME.json for each line. All else is in folders, whose names no line's file can have.

func stateFile(file *config.File, room string) string { return inStateDir(file, room+".json") }

func archiveFile(file *config.File, room string) string {
	return inStateDir(file, "archives", room+".json")
}

func listFile(file *config.File) string { return inStateDir(file, "rooms", "list.json") }

// inStateDir returns "" if there is no such folder.
func inStateDir(file *config.File, path ...string) string {
	if file.StateDir == "" {
		return ""
	}
	return filepath.Join(append([]string{file.StateDir}, path...)...)
}

// Archive returns a room's name, and its history and sales, whether or not the room still exists.
func (s *Services) Archive(ctx context.Context, text string) (name string, _ report.Archive, _ error) {
	if rm := s.Policy().roomNamed(text); rm != nil && rm.Line != nil {
		archive, err := rm.Line.Archive(ctx)
		return rm.Name, archive, err
	}
	names := []string{config.RoomName(text)}
	if config.IsName(text) && text != names[0] {
		names = append(names, text) // a room of the file may have had capitals
	}
	for _, name := range names {
		archive, err := s.syncer.ArchiveOf(ctx, name, archiveFile(s.Policy().File, name))
		if err != nil || len(archive.History)+len(archive.Sales) > 0 {
			return name, archive, err
		}
	}
	return "", report.Archive{}, ErrNoSuchRoom
}

// sweepArchives removes from the disk the archives of the rooms that have long been gone, until ctx ends.
// A file's time says when its room last existed.
func (s *Services) sweepArchives(ctx context.Context, folder string) {
	for {
		entries, _ := os.ReadDir(folder) // there is none until a room has something to keep
		for _, entry := range entries {
			// After an error, the next sweep tries again.
			path := filepath.Join(folder, entry.Name())
			if s.Policy().Rooms[strings.TrimSuffix(entry.Name(), ".json")] != nil {
				_ = os.Chtimes(path, time.Time{}, time.Now())
			} else if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > room.KeepFor {
				_ = os.Remove(path)
			}
		}
		if !loop.Sleep(ctx, time.Hour) {
			return
		}
	}
}
