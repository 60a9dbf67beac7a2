package filter

import (
	"net/http"
	"net/url"

	"seawall/internal/config"
	"seawall/internal/keyring"
	"seawall/room"
)

// remotes holds the key sets that are being followed, by their URL.
type remotes map[config.URL]*keyring.Remote

// follow returns the remotes that a file needs. Those already followed are kept,
// with their keys.
func (f *Filter) follow(file *config.File) remotes {
	next := remotes{}
	for _, v := range file.Signers() {
		switch u := v.JWKSURL; {
		case u == "":
		case f.remotes[u] != nil:
			next[u] = f.remotes[u]
		case next[u] == nil:
			next[u] = keyring.Follow(string(u), http.DefaultClient, f.reportFetches(u))
		}
	}
	for _, remote := range next {
		<-remote.Tried()
	}
	return next
}

// reportFetches counts every fetch, and logs when fetching breaks or heals.
func (f *Filter) reportFetches(u config.URL) func(error) {
	parsed, _ := url.Parse(string(u)) // the configuration has checked it
	failing := false
	return func(err error) {
		result := "ok"
		switch {
		case err != nil && !failing:
			f.log.Warn("cannot fetch keys; keeping the last ones", "host", parsed.Host, "error", err)
		case err == nil && failing:
			f.log.Info("fetching keys again", "host", parsed.Host)
		}
		if failing = err != nil; failing {
			result = "error"
		}
		f.metrics.KeyFetches.WithLabelValues(parsed.Host, result).Inc()
	}
}

func (rs remotes) signer(v *config.Verify) room.Signer {
	signer := room.Signer{Keys: v.Keys, Audience: v.Audience, Issuer: v.Issuer}
	if remote := rs[v.JWKSURL]; remote != nil {
		signer.Keys = remote
	}
	return signer
}
