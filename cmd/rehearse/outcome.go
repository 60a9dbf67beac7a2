package main

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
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
	served     kind = "served"     // a success that did not come from the cache
	cached     kind = "cached"     // a success that did
	redirected kind = "redirected" // a redirect, which may or may not be a success
	refused    kind = "refused"    // Seawall said no to protect the shop, and why
	failed     kind = "error"      // any other answer, or no whole answer
	unsent     kind = "unsent"     // the harness could not send it
)

func kinds() []kind { return []kind{served, cached, redirected, refused, failed, unsent} }

// The causes that are used in more than one file.
const (
	timedOut = "timeout"
	tooLate  = "too_late"
	noSlot   = "no_slot"
	noSocket = "no_socket"
)

func (o outcome) succeeded() bool { return o.kind == served || o.kind == cached }

func (o outcome) String() string { return string(o.kind) + " " + o.detail }

func outcomeOf(status int, header http.Header) outcome {
	reason := header.Get("Seawall-Reason")
	// Only a plain name is kept, so that a target cannot write to the terminal.
	if len(reason) > 40 || strings.Trim(reason, "abcdefghijklmnopqrstuvwxyz_") != "" {
		reason = "other"
	}
	switch {
	case reason != "" && protects(status, reason):
		return outcome{refused, reason}
	case reason != "":
		return outcome{failed, reason}
	case status >= http.StatusBadRequest, status < http.StatusOK:
		return outcome{failed, strconv.Itoa(status)}
	case status >= http.StatusMultipleChoices && status != http.StatusNotModified, header.Get("Seawall-Redirect") != "":
		return outcome{redirected, strconv.Itoa(status)}
	}
	return successOf(status, header)
}

func successOf(status int, header http.Header) outcome {
	if how := readCacheStatus(header).fromCache(status); how != "" {
		return outcome{cached, how}
	}
	return outcome{served, strconv.Itoa(status)}
}

// protects reports whether Seawall gives a refusal when it works as intended. Its other reasons
// say that something is broken or that the request is wrong, which a rehearsal must not take for protection.
func protects(status int, reason string) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests:
		return true
	case http.StatusServiceUnavailable:
		return slices.Contains([]string{"overloaded", "line_full", "too_many_waiters", "origin_busy", "too_many_held", "buffer_full"}, reason)
	}
	return status < http.StatusBadRequest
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
