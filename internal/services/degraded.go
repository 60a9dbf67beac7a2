package services

import (
	"fmt"

	"seawall/internal/services/redisconn"
)

// A Degradation is something that a process cannot do as its file asks, although it serves.
type Degradation struct {
	Reason string `json:"reason"`
	Detail string `json:"detail"`
}

// The reasons for which the services can be degraded.
const (
	StateNotSaved = "state_not_saved"
	PrefixTaken   = "prefix_taken"
)

// Degradations lists the ways in which the services are degraded now.
func (s *Services) Degradations() []Degradation {
	all := []Degradation{}
	for _, status := range s.Rooms() {
		if status.Unsaved != "" {
			all = append(all, Degradation{StateNotSaved, fmt.Sprintf("a restart would empty the line of %s: %s", status.Room, status.Unsaved)})
		}
	}
	all = append(all, s.workloadDegradations()...)
	for _, prefixClaim := range []*redisconn.Claim{s.backends.prefixClaim, s.backends.cachePrefixClaim} {
		if prefixClaim == nil {
			continue
		}
		if err := prefixClaim.Conflict(); err != nil {
			all = append(all, Degradation{PrefixTaken, err.Error()})
		}
	}
	return all
}
