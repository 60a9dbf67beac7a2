package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

// These bound the work of decoding, since YAML aliases can expand a small file enormously.
const maxNodes, maxKeyBytes = 1_000_000, 2000

// A document is one YAML file that is being read. The YAML library parses it.
// The walk here puts its nodes into structs, so as to report every mistake,
// each with its line and its full key.
type document struct {
	name     string
	data     []byte
	lines    map[string]int // where each key stands, such as "routes[0].cache.ttl"
	mistakes Mistakes
	// invalid holds the key of each mistake, and hasInvalidChild all the ancestors of those
	// keys.
	invalid, hasInvalidChild map[string]bool
	// longForms holds the key of each value that could have been one word, and is a mapping.
	longForms map[string]bool
	nodes     int
	structs   structCache
}

func newDocument(name string) *document {
	return &document{
		name: name, lines: map[string]int{}, structs: structCache{},
		invalid: map[string]bool{}, hasInvalidChild: map[string]bool{}, longForms: map[string]bool{},
	}
}

// parse returns the file's one document, or nil if it is blank or unreadable.
func (d *document) parse(data []byte) *yaml.Node {
	d.data = data
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return root
		case err != nil:
			line, began, text := 0, 0, err.Error()
			if syntax, ok := errors.AsType[*yaml.LoadError](err); ok {
				line, text = syntax.Mark.Line, syntax.Message
				if line == 0 { // an encoding error has an offset, but no line
					line = 1 + bytes.Count(data[:min(syntax.Mark.Index, len(data))], []byte("\n"))
				}
				if began = syntax.ContextMark.Line; began > 0 && began != line {
					text += fmt.Sprintf(" (%s that begins on line %d)", syntax.ContextMsg, began)
				}
			}
			if d.failOnUnquotedColor("", line, began) {
				return nil
			}
			if value := unquotedPattern(data, line); value != "" {
				d.failAt(line, "",
					"expected quotes around %s, since YAML gives its own meaning to { and to a leading *: %s", value, text)
			} else {
				d.failAt(line, "", "expected YAML or JSON in UTF-8, indented with spaces: %s", text)
			}
			return nil
		case isNull(doc.Content[0]):
		case root != nil:
			d.failAt(doc.Line, "", "expected one document, but a second begins here")
			return nil
		default:
			root = doc.Content[0]
		}
	}
}

var (
	quotedOrComment = regexp.MustCompile(`"[^"]*"|'[^']*'|(^|\s)#.*`)
	// barePattern finds a path or a room's name with a {name}, a path that begins with one, or a
	// value that begins with a star and cannot be an alias.
	barePattern = regexp.MustCompile(`[\s\[,]((?:[/\w][^\s,{}\]]*\{[\w-]+\}|\{[\w-]+\}/|\*+[./])(?:[^\s,{}\]]|\{[\w-]+\})*)`)
)

// unquotedPattern returns a pattern that stands without quotes on a line, or "".
func unquotedPattern(data []byte, line int) string {
	lines := bytes.Split(data, []byte("\n"))
	if line < 1 || line > len(lines) {
		return ""
	}
	found := barePattern.FindSubmatch(quotedOrComment.ReplaceAll(lines[line-1], nil))
	if found == nil {
		return ""
	}
	return string(found[1])
}

var bareColor = regexp.MustCompile(`^(?:[^#]|"#|'#)*\bcolor:\s+(#[[:xdigit:]]+)`)

// failOnUnquotedColor reports the mistake if one of these lines has a colour that YAML has taken for a comment.
func (d *document) failOnUnquotedColor(key string, numbers ...int) bool {
	lines := bytes.Split(d.data, []byte("\n"))
	for _, n := range numbers {
		if n < 1 || n > len(lines) {
			continue
		}
		if found := bareColor.FindSubmatch(lines[n-1]); found != nil {
			d.failAt(n, key, "expected quotes around %s, since in YAML a # begins a comment", found[1])
			return true
		}
	}
	return false
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

// decode stores the node that stands at key in v.
func (d *document) decode(n *yaml.Node, key string, v reflect.Value) {
	n = d.resolve(n)
	if n == nil {
		return
	}
	if len(key) > maxKeyBytes {
		d.failAt(n.Line, "", "expected less nesting, and no alias inside what it names")
		d.nodes = maxNodes
		return
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	parse := scalarParser(v)
	if _, ok := v.Addr().Interface().(interface{ hasLongForm() }); ok && n.Kind == yaml.MappingNode {
		parse, d.longForms[key] = nil, true
	}
	switch {
	case isNull(n):
		if strings.HasSuffix(key, ".color") && d.failOnUnquotedColor(key, d.lines[key]) {
			return
		}
		// A whole section may be left empty. Deeper down, a key without a
		// value is more likely a guard that was lost in an edit.
		if parse != nil || strings.ContainsAny(key, ".[") {
			d.fail(key, "expected a value; remove the key, or write {} for a section with no settings")
		}
	case parse != nil:
		d.decodeScalar(n, key, parse)
	case v.Kind() == reflect.Slice:
		d.decodeList(n, key, v)
	case n.Kind != yaml.MappingNode:
		d.fail(key, "expected keys and their values, but found %s", describe(n))
	case v.Kind() == reflect.Map:
		d.decodeMap(n, key, v)
	default:
		d.decodeStruct(n, key, v)
	}
}

// resolve follows an alias. It returns nil once the file has used up maxNodes.
func (d *document) resolve(n *yaml.Node) *yaml.Node {
	d.nodes++
	if d.nodes == maxNodes {
		d.failAt(n.Line, "", "expected at most %d values, counting each use of an alias", maxNodes)
	}
	switch {
	case d.nodes >= maxNodes:
		return nil
	case n.Kind == yaml.AliasNode:
		return n.Alias
	}
	return n
}

// scalarParser returns the function that stores text in v, or nil if v is not
// written as text.
func scalarParser(v reflect.Value) func(string) error {
	switch p := v.Addr().Interface().(type) {
	case scalar:
		return p.parse
	case *time.Duration:
		return func(text string) (err error) { *p, err = parseDuration(text); return err }
	case *time.Time:
		return func(text string) (err error) { *p, err = ParseTime(text); return err }
	case *bool:
		return func(text string) (err error) { *p, err = parseBool(text); return err }
	case *string:
		return func(text string) error {
			*p = text
			if text == "" {
				return errors.New("some text")
			}
			return nil
		}
	}
	return nil
}

func (d *document) decodeScalar(n *yaml.Node, key string, parse func(string) error) {
	// A list or a mapping has no text, and every parser refuses that.
	err := parse(strings.TrimSpace(n.Value))
	if _, secret := errors.AsType[secretError](err); secret {
		d.fail(key, "expected %v", err)
	} else if err != nil {
		d.fail(key, "expected %v, but found %s", err, describe(n))
	}
}

func (d *document) decodeList(n *yaml.Node, key string, v reflect.Value) {
	items := n.Content
	if n.Kind != yaml.SequenceNode {
		if v.Type().Elem().Kind() == reflect.Pointer {
			d.fail(key, "expected a list, with a dash before each item, but found %s", describe(n))
			return
		}
		items = []*yaml.Node{n} // one value stands for a list of one
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		d.lines[index(key, i)] = item.Line
		d.decode(item, index(key, i), v.Index(i))
	}
}

func (d *document) decodeMap(n *yaml.Node, key string, v reflect.Value) {
	v.Set(reflect.MakeMap(v.Type()))
	for _, e := range d.entries(n, key, nil) {
		value := reflect.New(v.Type().Elem()).Elem()
		d.lines[join(key, e.name)] = e.line
		d.decode(e.value, join(key, e.name), value)
		v.SetMapIndex(reflect.ValueOf(e.name), value)
	}
}

func (d *document) decodeStruct(n *yaml.Node, key string, v reflect.Value) {
	keys := d.structs.keysOf(v.Type())
	for _, e := range d.entries(n, key, nil) {
		d.lines[join(key, e.name)] = e.line
		if field, ok := keys.fields[e.name]; ok {
			d.decode(e.value, join(key, e.name), v.FieldByIndex(field))
		} else {
			d.fail(join(key, e.name), "unknown key; expected one of %s", strings.Join(keys.names, ", "))
		}
	}
}

// structKeys are the keys that a struct takes, and the index of each one's field.
type structKeys struct {
	names  []string
	fields map[string][]int
}

// A structCache spares a file of many routes the reflection for each of them.
type structCache map[reflect.Type]structKeys

func (c structCache) keysOf(t reflect.Type) structKeys {
	if keys, known := c[t]; known {
		return keys
	}
	keys := structKeys{fields: map[string][]int{}}
	for _, field := range reflect.VisibleFields(t) {
		if name := field.Tag.Get("yaml"); name != "" {
			keys.names = append(keys.names, name)
			keys.fields[name] = field.Index
		}
	}
	c[t] = keys
	return keys
}

type entry struct {
	name  string
	line  int
	value *yaml.Node
}

// entries lists a mapping's own keys, and then those that it merges with "<<".
// outer holds the mappings that are merging this one.
func (d *document) entries(n *yaml.Node, key string, outer []*yaml.Node) []entry {
	var own []entry
	var merged []*yaml.Node
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		name, value := pair[0], pair[1]
		switch first, repeated := seen[name.Value]; {
		case name.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case name.ShortTag() == "!!merge":
			merged = append(merged, value)
		case repeated:
			d.failAt(name.Line, join(key, name.Value), "expected this key once, but it is also on line %d", first)
		default:
			seen[name.Value] = name.Line
			own = append(own, entry{name.Value, name.Line, value})
		}
	}
	outer = append(outer, n)
	for _, source := range merged {
		source = d.resolve(source)
		if source == nil {
			break
		}
		if source.Kind != yaml.MappingNode || slices.Contains(outer, source) {
			d.failAt(n.Line, join(key, "<<"), "expected an alias of another mapping")
			continue
		}
		for _, e := range d.entries(source, key, outer) {
			if _, set := seen[e.name]; !set {
				seen[e.name] = e.line
				own = append(own, e)
			}
		}
	}
	return own
}

func describe(n *yaml.Node) string {
	switch n.Kind {
	case yaml.MappingNode:
		return "keys and values"
	case yaml.SequenceNode:
		return "a list"
	default:
		return fmt.Sprintf("%.60q", n.Value)
	}
}

func join(key, name string) string {
	if quoted := strconv.Quote(name); quoted != `"`+name+`"` {
		name = quoted // shows what an editor hides, such as a no-break space
	}
	if key == "" {
		return name
	}
	return key + "." + name
}

func index(key string, i int) string { return fmt.Sprintf("%s[%d]", key, i) }
