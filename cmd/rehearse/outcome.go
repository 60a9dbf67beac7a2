package main

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
)

// An outcome sorts a request by what the client saw.
type outcome struct {
	kind   kind
	detail string // a status, a Seawall-Reason, or a cause
}

type kind string

const (
	served  kind = "served"  // a success that did not come from the cache
	cached  kind = "cached"  // a success that did
	refused kind = "refused" // Seawall said no, and why
	failed  kind = "error"   // any other status from 400, or no whole answer
	unsent  kind = "unsent"  // the harness could not send it
)

func kinds() []kind { return []kind{served, cached, refused, failed, unsent} }

// The causes that are used in more than one file.
const (
	timedOut = "timeout"
	tooLate  = "too_late"
	noSlot   = "no_slot"
	noSocket = "no_socket"
)

func (o outcome) succeeded() bool { return o.kind == served || o.kind == cached }

func outcomeOf(status int, header http.Header) outcome {
	switch reason := header.Get("Seawall-Reason"); reason {
	case "":
	case "sidecar_unavailable", "origin_unreachable", "outcome_unknown":
		// Envoy gives these reasons when something is broken, which a rehearsal must not take for protection.
	default:
		// Only a plain name is kept, so that a target cannot write to the terminal.
		if len(reason) > 40 || strings.Trim(reason, "abcdefghijklmnopqrstuvwxyz_") != "" {
			reason = "other"
		}
		return outcome{refused, reason}
	}
	if status >= http.StatusBadRequest {
		return outcome{failed, strconv.Itoa(status)}
	}
	if how := fromCache(header); how != "" {
		return outcome{cached, how}
	}
	return outcome{served, strconv.Itoa(status)}
}

// fromCache says how Seawall's cache answered, if it did. Cache-Status has a
// member for each cache on the way (RFC 9211, section 2).
func fromCache(header http.Header) string {
	for member := range strings.SplitSeq(strings.Join(header.Values("Cache-Status"), ","), ",") {
		name, parameters, _ := strings.Cut(strings.ReplaceAll(member, " ", ""), ";")
		if name != "seawall" {
			continue
		}
		for parameter := range strings.SplitSeq(parameters, ";") {
			switch parameter {
			case "hit", "collapsed":
				return parameter
			case "detail=origin_error":
				return "stale_if_error"
			}
		}
	}
	return ""
}

// outcomeOfError names the cause and drops the text, which quotes the URL.
func outcomeOfError(err error) outcome {
	var (
		dns         *net.DNSError
		certificate *tls.CertificateVerificationError
		network     net.Error
	)
	switch {
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE), errors.Is(err, syscall.EADDRNOTAVAIL):
		return outcome{unsent, noSocket}
	case errors.As(err, &dns):
		return outcome{failed, "dns"}
	case errors.As(err, &certificate):
		return outcome{failed, "bad_certificate"}
	case errors.Is(err, http.ErrSchemeMismatch):
		return outcome{failed, "not_https"}
	case errors.As(err, &network) && network.Timeout():
		return outcome{failed, timedOut}
	case errors.Is(err, syscall.ECONNREFUSED):
		return outcome{failed, "connection_refused"}
	case errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE),
		errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return outcome{failed, "connection_lost"}
	}
	return outcome{failed, "network"}
}
