package web

import (
	"iter"
	"strings"
)

// A Field is one header line. Its name is in lower case, and its value is
// bytes that need not be UTF-8.
type Field struct{ Name, Value string }

// OriginName returns the name as an origin may read it. CGI, and the frameworks that follow
// it, do not tell a hyphen from an underscore or a dot.
func (f Field) OriginName() string {
	if strings.IndexByte(f.Name, '_') < 0 && strings.IndexByte(f.Name, '.') < 0 {
		return f.Name
	}
	return strings.ReplaceAll(strings.ReplaceAll(f.Name, "_", "-"), ".", "-")
}

// Resembles reports whether an origin may take the field for the named one.
func (f Field) Resembles(name string) bool {
	return len(f.Name) == len(name) && f.OriginName() == Field{Name: name}.OriginName()
}

// A Header lists fields in their order on the wire. A request has few enough
// that a scan beats building a map.
type Header []Field

// Add appends a field.
func (h *Header) Add(name, value string) {
	*h = append(*h, Field{name, value})
}

// Lookup returns the first value of name, and how many lines carry that name.
func (h Header) Lookup(name string) (first string, lines int) {
	for _, f := range h {
		if f.Name == name {
			lines++
			if lines == 1 {
				first = f.Value
			}
		}
	}
	return first, lines
}

// Get returns the first value of name, or "".
func (h Header) Get(name string) string {
	first, _ := h.Lookup(name)
	return first
}

// Has reports whether any line carries name.
func (h Header) Has(name string) bool {
	_, lines := h.Lookup(name)
	return lines > 0
}

// Values yields the value of each line that carries name.
func (h Header) Values(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, f := range h {
			if f.Name == name && !yield(f.Value) {
				return
			}
		}
	}
}

// Members yields the members of a comma-separated list (RFC 9110, section
// 5.6.1) over all of its lines. A comma inside quotes separates nothing.
func (h Header) Members(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := range h.Values(name) {
			for closed := true; rest != ""; {
				var member string
				if closed {
					member, rest, closed = cutMember(rest)
				}
				if !closed {
					// After an unclosed quote, split the rest at every comma. The quote then
					// hides no member, and the rest of the line is not scanned again for each
					// one.
					member, rest, _ = strings.Cut(rest, ",")
				}
				member = TrimSpace(member)
				if member != "" && !yield(member) {
					return
				}
			}
		}
	}
}

// cutMember splits off the first member of a list. If that has an unclosed quote, it returns
// the list unchanged, and closed is false.
func cutMember(list string) (member, rest string, closed bool) {
	quoted := false
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\' && quoted:
			i++
		case c == ',' && !quoted:
			return list[:i], list[i+1:], true
		}
	}
	if quoted {
		return "", list, false
	}
	return list, "", true
}

// A Cookie is one pair of a Cookie header, as the client wrote it.
type Cookie string

// Name returns the text before the equals sign.
func (c Cookie) Name() string {
	name, _, _ := strings.Cut(string(c), "=")
	return TrimSpace(name)
}

// Value returns the text after the equals sign, without quotes.
func (c Cookie) Value() string {
	_, value, _ := strings.Cut(string(c), "=")
	return strings.Trim(value, " \t\"")
}

// Cookies yields the cookies of every Cookie line. Unlike net/http it skips no
// malformed pair, since an origin may still read one.
func (h Header) Cookies() iter.Seq[Cookie] {
	return func(yield func(Cookie) bool) {
		for line := range h.Values("cookie") {
			for pair := range strings.SplitSeq(line, ";") {
				pair = TrimSpace(pair)
				if pair != "" && !yield(Cookie(pair)) {
					return
				}
			}
		}
	}
}

// TrimSpace removes HTTP's optional white space: blanks and tabs.
func TrimSpace(s string) string {
	isBlank := func(b byte) bool { return b == ' ' || b == '\t' }
	for s != "" && isBlank(s[0]) {
		s = s[1:]
	}
	for s != "" && isBlank(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

// IsFraming reports whether a header describes one connection, or how a message travels on it
// (RFC 9110, section 7.6.1). A proxy that stores a message does not pass these on.
func IsFraming(name string) bool {
	switch name {
	case "connection", "keep-alive", "proxy-connection", "te", "transfer-encoding", "upgrade", "content-length":
		return true
	}
	return false
}
