package admin

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"seawall/room"
	"seawall/room/report"
)

// withArchive finds the archive of a request's room, which may have been deleted.
func (s server) withArchive(answer func(http.ResponseWriter, *http.Request, string, report.Archive)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch name, archive, err := s.Services.Archive(r.Context(), r.PathValue("room")); {
		case errors.Is(err, room.ErrUnavailable):
			reply(w, http.StatusServiceUnavailable, Problem{Detail: "Redis did not answer, and the history and the reports are kept there"})
		case err != nil:
			replyError(w, err)
		default:
			answer(w, r, name, archive)
		}
	}
}

func history(w http.ResponseWriter, _ *http.Request, _ string, archive report.Archive) {
	reply(w, http.StatusOK, append([]report.Action{}, archive.History...))
}

func saleReport(w http.ResponseWriter, r *http.Request, name string, archive report.Archive) {
	back, err := strconv.Atoi(cmp.Or(r.FormValue("sale"), "0"))
	sale, ok := archive.Report(name, back)
	if err != nil || !ok {
		reply(w, http.StatusNotFound, Problem{Detail: fmt.Sprintf("sale: expected how many sales back, below the %d that are kept", len(archive.Sales))})
		return
	}
	zone, err := time.LoadLocation(r.FormValue("zone"))
	if err != nil || zone == time.Local {
		reply(w, http.StatusBadRequest, Problem{Detail: "zone: expected a time zone such as Europe/Berlin"})
		return
	}
	asFile := func(mediaType, suffix string) {
		w.Header().Set("Content-Type", mediaType+"; charset=utf-8")
		w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s-report.%s"`, name, suffix))
		w.Header().Set("Cache-Control", "no-store")
	}
	// Writing fails only if the client has gone.
	switch r.FormValue("format") {
	case "", "json":
		reply(w, http.StatusOK, sale)
	case "csv":
		asFile("text/csv", "csv")
		_ = sale.WriteCSV(w)
	case "html":
		asFile("text/html", "html")
		_ = sale.WriteHTML(w, zone)
	default:
		reply(w, http.StatusBadRequest, Problem{Detail: "format: expected json, csv or html"})
	}
}
