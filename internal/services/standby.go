package services

import (
	"log/slog"

	"seawall/internal/config"
	"seawall/internal/metrics"
)

// Without Redis, only one process at a time may run a line. These pass the lines from one
// to the next through state_dir, as a hot restart of Envoy needs.

// StartStandby is Start while another process still runs the lines. It fails for all that Start
// would, but its lines are copies that are never saved, and that no request may use before OpenLines.
func StartStandby(file *config.File, m *metrics.Metrics, log *slog.Logger) (*Services, error) {
	return start(file, m, log, true)
}

// OpenLines replaces the copies with the lines as the other process has left them. If it fails, the copies stay.
func (s *Services) OpenLines() error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	if s.stopped.Err() != nil {
		return nil
	}
	s.standby = false
	old := s.Policy()
	if usesList(old.File) {
		if err := s.board.Load(); err != nil {
			return err
		}
	}
	if err := s.reloadLocked(old.File, nil); err != nil {
		return err
	}
	closeAllBut(old.lines, nil, s.Log)
	return nil
}

// HasLines reports whether the file in force has a room with a line, or could be given one.
func (s *Services) HasLines() bool {
	return len(s.Policy().lines)+len(s.Policy().File.RoomTemplates) > 0
}

// CloseLines saves the lines and stops them. No reload may follow.
func (s *Services) CloseLines() {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	s.linesClosed = true
	closeAllBut(s.Policy().lines, nil, s.Log)
}
