package config

import (
	"cmp"
	"errors"
	"reflect"
	"regexp"

	"seawall/internal/text"
)

// LoadAdminAddress returns a file's listen.admin, whatever mistakes the rest of the file has.
func LoadAdminAddress(path string) (Address, error) {
	l, err := loadSection(path, "listen")
	if err != nil {
		return Address{}, err
	}
	if l.invalid["listen"] || l.invalid["listen.admin"] {
		return Address{}, l.mistakes
	}
	l.checkListen()
	return l.Listen.Admin, nil
}

// LoadAdminToken returns the token in a file's admin_token_file, or "" if it names none,
// whatever mistakes the rest of the file has.
func LoadAdminToken(path string) (string, error) {
	const key = "admin_token_file"
	l, err := loadSection(path, key)
	if err != nil {
		return "", err
	}
	if token := l.readSecret(key, l.AdminTokenFile); l.isValid(key) {
		return token, nil
	}
	return "", l.mistakes
}

// ReadSecret returns the one line that a file holds.
func ReadSecret(path string) (string, error) {
	l := &loader{document: newDocument("."), read: Read}
	if secret := l.readSecret("", path); len(l.mistakes) == 0 {
		return secret, nil
	}
	return "", errors.New(path + ": " + l.mistakes[0].Problem)
}

// loadSection decodes a file without checking it. If the file is not even YAML, it
// decodes only the lines of one top-level key.
func loadSection(path, key string) (*loader, error) {
	data, err := Read(path)
	if err != nil {
		return nil, err
	}
	l := &loader{document: newDocument(path), File: new(File), read: Read}
	root := l.parse(data)
	if root == nil {
		section := regexp.MustCompile(`(?m)^` + key + `\s*:.*(\n([ \t#\r].*)?)*$`).Find(text.Decode(data))
		root = newDocument(path).parse(section)
	}
	if root == nil {
		_, err := Load(path)
		return nil, cmp.Or(err, errors.New(path+" has changed while it was read"))
	}
	l.document = newDocument(path)
	l.decode(root, "", reflect.ValueOf(l.File).Elem())
	return l, nil
}
