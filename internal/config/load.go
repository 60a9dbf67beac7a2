package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"seawall/internal/keyring"
	"seawall/internal/route"
	"seawall/internal/text"
)

// Load reads a configuration file and the files that it names. If the file
// can be opened and is wrong, the error is a Mistakes.
func Load(path string) (*File, error) {
	return LoadWith(path, Read)
}

// LoadWith is Load for a caller that must see which files are read.
func LoadWith(path string, read func(path string) ([]byte, error)) (*File, error) {
	data, err := read(path)
	if err != nil {
		return nil, err
	}
	l := &loader{document: newDocument(path), File: new(File), read: read, choices: map[string]string{}}
	l.namePatterns = map[string]route.NamePattern{}
	if root := l.parse(data); root != nil {
		l.decode(root, "", reflect.ValueOf(l.File).Elem())
	} else if len(l.mistakes) == 0 {
		// A bad mount or a failed template must not start an edge that guards nothing.
		l.failAt(0, "", "the file is empty, or has only comments; write {} if that is meant")
	}
	if l.nodes < maxNodes {
		l.Digest = digest(l.File)
		l.check()
	}
	slices.SortStableFunc(l.mistakes, func(a, b Mistake) int { return cmp.Compare(a.Line, b.Line) })
	if mistakes := slices.Concat(l.mistakes, l.otherMistakes); len(mistakes) > 0 {
		return nil, mistakes
	}
	return l.File, nil
}

// A loader turns a decoded document into a File that can be relied on.
type loader struct {
	*document
	*File
	read          func(path string) ([]byte, error)
	otherMistakes Mistakes                     // the mistakes in the files that this one names
	choices       map[string]string            // the results of choicesIn, by section
	namePatterns  map[string]route.NamePattern // those of the routes so far, by their text
}

// resolvePath resolves a path that is relative to the configuration file.
func (l *loader) resolvePath(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(l.name), path)
}

// readNamed reads the file that the setting at key names.
func (l *loader) readNamed(key, path string) ([]byte, bool) {
	if path == "" {
		return nil, false
	}
	data, err := l.read(l.resolvePath(path))
	l.require(err == nil, key, "expected a file that can be read: %v", err)
	return data, err == nil
}

// readSecret reads a file that holds one line.
func (l *loader) readSecret(key, path string) string {
	data, ok := l.readNamed(key, path)
	secret := strings.TrimSpace(string(text.Decode(data)))
	l.require(!ok || secret != "" && utf8.ValidString(secret) && !strings.ContainsFunc(secret, unicode.IsControl), key,
		"expected a file that holds one line of text in UTF-8")
	return secret
}

func (l *loader) readKeys(key, path string, parse func([]byte) (keyring.Set, error)) keyring.Set {
	data, ok := l.readNamed(key, path)
	if !ok {
		return nil
	}
	set, err := parse(data)
	l.require(err == nil, key, "%s: %v", path, err)
	return set
}

// readAPIKeys reads a YAML mapping from the SHA-256 of each key to its tier.
func (l *loader) readAPIKeys(key string, limit *Limit) {
	data, ok := l.readNamed(key, limit.APIKeysFile)
	if !ok {
		return
	}
	d := newDocument(l.resolvePath(limit.APIKeysFile))
	limit.APIKeys = map[[sha256.Size]byte]string{}
	root := d.parse(data)
	if root != nil && root.ShortTag() != "!!map" {
		d.failAt(root.Line, "", "expected lines of the form `SHA256: TIER`")
	} else if root != nil {
		for _, e := range d.entries(root, "", nil) {
			sum, err := hex.DecodeString(e.name)
			switch tier := e.value.Value; {
			case err != nil || len(sum) != sha256.Size:
				d.failAt(e.line, "", "expected the SHA-256 of a key, in 64 hexadecimal digits")
			case limit.Tiers[tier] == nil:
				d.failAt(e.line, "", "expected one of the limit's tiers (%s)", strings.Join(sortedKeys(limit.Tiers), ", "))
			default:
				limit.APIKeys[[sha256.Size]byte(sum)] = tier
			}
		}
	}
	for _, m := range d.mistakes {
		m.Key = "" // it may be an API key that someone forgot to hash
		l.otherMistakes = append(l.otherMistakes, m)
	}
}
