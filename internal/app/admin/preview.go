package admin

import (
	"cmp"
	"net/http"
)

// preview shows one of a room's pages, with figures that are made up and the message that is in force.
func (s server) preview(w http.ResponseWriter, r *http.Request) {
	rm, err := s.Services.FindRoom(r.PathValue("room"))
	if err != nil || rm.Line == nil {
		reply(w, http.StatusNotFound, Problem{Detail: "there is no such room with a line"})
		return
	}
	languages := cmp.Or(r.FormValue("lang"), r.Header.Get("Accept-Language"))
	message, translations := rm.Line.Message()
	p, err := rm.Page.Theme.Preview(cmp.Or(r.FormValue("state"), "waiting"), rm.Name, languages, rm.Page.Theme.Message(languages, message, translations))
	if err != nil {
		reply(w, http.StatusBadRequest, Problem{Detail: err.Error()})
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Language", p.Lang)
	w.Header().Set("Cache-Control", "no-store")
	// The sandbox keeps the scripts of a shop's own template away from the admin port.
	w.Header().Set("Content-Security-Policy", cmp.Or(p.Policy, "sandbox allow-scripts")+"; frame-ancestors 'none'")
	_, _ = w.Write(p.Body) // it fails only if the client has gone
}
