package config

import (
	"errors"
	"slices"
	"strings"
)

// A Role says what an admin may do. Each may do all that the one before it may.
type Role string

// The roles.
const (
	Viewer  Role = "viewer"  // reads
	Steward Role = "steward" // steers rooms, revokes visitors and purges the cache
	Owner   Role = "owner"   // resets, creates and deletes rooms
)

var roles = []Role{Viewer, Steward, Owner}

func (r *Role) parse(text string) error {
	if *r = Role(strings.ToLower(text)); !slices.Contains(roles, *r) {
		return errors.New("viewer, steward or owner")
	}
	return nil
}

// Compare orders roles by how much they may do.
func (r Role) Compare(other Role) int { return slices.Index(roles, r) - slices.Index(roles, other) }

// An Admin is the holder of a token for the admin port.
type Admin struct {
	TokenFile string `yaml:"token_file"`
	Role      Role   `yaml:"role"`

	Name  string // its key in admins
	Token string // from TokenFile
}

// tokenFileAdmin is the name under which the history shows the holder of admin_token_file.
const tokenFileAdmin = "admin"

const minTokenLength = 16

// checkAdmins fills in Operators.
func (l *loader) checkAdmins() {
	l.require(len(l.Admins) > 0 || !l.given("admins"), "admins", "expected at least one admin, since without any the port can be read by all")
	if l.AdminToken = l.readAdminToken("admin_token_file", l.AdminTokenFile); l.AdminToken != "" {
		l.Operators = append(l.Operators, Admin{Name: tokenFileAdmin, Role: Owner, Token: l.AdminToken})
	}
	for _, name := range sortedKeys(l.Admins) {
		key, admin := join("admins", name), *l.Admins[name]
		l.checkName(key, name)
		l.require(l.given(key+".role"), key+".role", "missing; expected viewer, steward or owner")
		l.require(l.given(key+".token_file"), key+".token_file", "missing; expected a file that holds this admin's token")
		admin.Name, admin.Token = name, l.readAdminToken(key+".token_file", admin.TokenFile)
		for _, other := range l.Operators {
			l.require(other.Name != name, key, "expected another name, since the history gives this one to admin_token_file")
			l.require(other.Token != admin.Token, key+".token_file", "expected a token of its own, but %s has the same", other.Name)
		}
		l.Operators = append(l.Operators, admin)
	}
}

func (l *loader) readAdminToken(key, path string) string {
	token := l.readSecret(key, path)
	l.require(token == "" || len(token) >= minTokenLength, key, "expected a token of at least %d characters", minTokenLength)
	return token
}
