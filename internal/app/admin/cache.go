package admin

import (
	"errors"
	"net/http"

	"seawall/internal/services"
)

// A Purge is the body of POST /cache/purge.
type Purge struct {
	URLs     []string `json:"urls,omitempty"`
	Prefixes []string `json:"prefixes,omitempty"`
	Tags     []string `json:"tags,omitempty"`
}

// Purged is the answer to a Purge.
type Purged struct {
	// Local says that there is no Redis, so only this replica was purged.
	Local bool `json:"local"`
}

func (s server) purge(w http.ResponseWriter, r *http.Request) {
	var p Purge
	err := decode(r, &p, 16<<10)
	if err == nil {
		err = s.Services.Purge(r.Context(), p.URLs, p.Prefixes, p.Tags)
	}
	if err != nil && !errors.Is(err, services.ErrPurgedOnlyHere) {
		reply(w, http.StatusBadRequest, Problem{Detail: err.Error()})
		return
	}
	s.Services.Log.Info("the cache was purged", "urls", p.URLs, "prefixes", p.Prefixes, "tags", p.Tags, "by", callerOf(r).Name, "from", r.RemoteAddr)
	if err != nil {
		reply(w, http.StatusServiceUnavailable, Problem{Detail: err.Error()})
		return
	}
	reply(w, http.StatusOK, Purged{Local: !s.Services.SharesCache()})
}
