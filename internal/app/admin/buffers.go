package admin

import (
	"errors"
	"net/http"

	"seawall/internal/services"
)

// deadWrites counts a buffer's writes that have failed or are in doubt, and outlines the latest.
func (s server) deadWrites(w http.ResponseWriter, r *http.Request) {
	switch dead, err := s.Services.DeadWrites(r.PathValue("topic")); {
	case errors.Is(err, services.ErrNoSuchBuffer):
		reply(w, http.StatusNotFound, Problem{Detail: err.Error()})
	case err != nil:
		reply(w, http.StatusServiceUnavailable, Problem{Detail: err.Error()})
	default:
		reply(w, http.StatusOK, dead)
	}
}
