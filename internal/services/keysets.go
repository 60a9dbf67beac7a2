package services

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"seawall/internal/config"
	"seawall/internal/keyring"
	"seawall/room"
)

// keySets holds the key sets that are fetched from a jwks_url, by that URL.
type keySets map[config.URL]*keyring.Remote

// startKeySets returns the key sets that a file needs. Those that are already running are
// kept, with their keys. It waits for the first fetch of each new one, so that its tokens are
// not refused just after a reload.
func (s *Services) startKeySets(file *config.File, old keySets) keySets {
	next := keySets{}
	for _, v := range file.Signers() {
		switch u := v.JWKSURL; {
		case u == "":
		case old[u] != nil:
			next[u] = old[u]
		case next[u] == nil:
			next[u] = keyring.Follow(string(u), http.DefaultClient, s.Log, s.reportFetches(u))
		}
	}
	for _, remote := range next {
		<-remote.FirstFetchDone()
	}
	return next
}

// reportFetches counts every fetch, and logs when fetching breaks or heals.
func (s *Services) reportFetches(u config.URL) func(error) {
	parsed, _ := url.Parse(string(u)) // the configuration has checked it
	failing := false
	return func(err error) {
		result := "ok"
		switch {
		case err != nil && !failing:
			s.Log.Warn("cannot fetch keys; keeping the last ones", "host", parsed.Host, "error", err)
		case err == nil && failing:
			s.Log.Info("fetching keys again", "host", parsed.Host)
		}
		failing = err != nil
		if failing {
			result = "error"
		}
		s.Metrics.KeyFetches.WithLabelValues(parsed.Host, result).Inc()
	}
}

func (sets keySets) signer(v *config.Verify) room.Signer {
	signer := room.Signer{Keys: v.Keys, Audience: v.Audience, Issuer: v.Issuer}
	if remote := sets[v.JWKSURL]; remote != nil {
		signer.Keys = remote
	}
	return signer
}

func (s *Services) keyDegradations() (all []Degradation) {
	sets := s.Policy().keySets
	for _, u := range slices.Sorted(maps.Keys(sets)) {
		err := sets[u].Err()
		if err == nil {
			continue
		}
		consequence := "the last ones stay in use"
		if _, fetched := sets[u].Current(); !fetched {
			consequence = "its tokens get 503"
		}
		parsed, _ := url.Parse(string(u)) // the configuration has checked it
		all = append(all, Degradation{KeysStale, fmt.Sprintf("the keys of %s cannot be fetched, so %s: %v", parsed.Host, consequence, err)})
	}
	return all
}
