package admin

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"

	"seawall/internal/config"
)

// A Caller is the answer to GET /whoami.
type Caller struct {
	Name string      `json:"name,omitzero"`
	Role config.Role `json:"role"`
	// Anonymous says that the request had no token, in a file that lets all read.
	Anonymous bool `json:"anonymous,omitzero"`
}

type callerKey struct{}

// callerOf returns who has sent a request that require has let through.
func callerOf(r *http.Request) Caller {
	caller, known := r.Context().Value(callerKey{}).(Caller)
	if !known {
		return Caller{Role: config.Viewer, Anonymous: true}
	}
	return caller
}

func bearerToken(r *http.Request) string {
	token := r.Header.Get("Authorization")
	if scheme, rest, _ := strings.Cut(token, " "); strings.EqualFold(scheme, "Bearer") {
		token = rest
	}
	return strings.TrimSpace(token)
}

// identify takes as long whichever token matches.
func identify(file *config.File, token string) (caller Caller, known bool) {
	got := sha256.Sum256([]byte(token))
	for _, operator := range file.Operators {
		if want := sha256.Sum256([]byte(operator.Token)); subtle.ConstantTimeCompare(got[:], want[:]) == 1 {
			caller, known = Caller{Name: operator.Name, Role: operator.Role}, true
		}
	}
	return caller, known
}

// require lets through only requests that bear the token of an admin with at least some role.
func (s server) require(role config.Role, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		file := s.Services.Policy().File
		switch caller, known := identify(file, bearerToken(r)); {
		case len(file.Operators) == 0:
			reply(w, http.StatusForbidden, Problem{Detail: "this needs a token, but the file has neither admin_token_file nor admins"})
		case !known:
			if r.Method != http.MethodGet {
				s.Services.Log.Warn("a change was refused for want of the admin token", "path", r.URL.Path, "from", r.RemoteAddr)
			}
			w.Header().Set("WWW-Authenticate", "Bearer")
			reply(w, http.StatusUnauthorized, Problem{Detail: "this needs the admin token"})
		case caller.Role.Compare(role) < 0:
			s.Services.Log.Warn("a change was refused for the admin's role", "path", r.URL.Path, "by", caller.Name, "from", r.RemoteAddr)
			reply(w, http.StatusForbidden, Problem{Detail: fmt.Sprintf("this needs the role %s, and %s has the role %s", role, caller.Name, caller.Role)})
		default:
			next(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
		}
	}
}

// reading guards what all may read, unless the file has admins.
func (s server) reading(next http.HandlerFunc) http.HandlerFunc {
	guarded := s.require(config.Viewer, next)
	return func(w http.ResponseWriter, r *http.Request) {
		if len(s.Services.Policy().File.Admins) > 0 {
			guarded(w, r)
		} else {
			next(w, r)
		}
	}
}

// whoami checks a token even where reading needs none.
func (s server) whoami(w http.ResponseWriter, r *http.Request) {
	answer := func(w http.ResponseWriter, r *http.Request) { reply(w, http.StatusOK, callerOf(r)) }
	if bearerToken(r) == "" {
		s.reading(answer)(w, r)
	} else {
		s.require(config.Viewer, answer)(w, r)
	}
}
