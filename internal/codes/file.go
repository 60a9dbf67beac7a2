package codes

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"seawall/internal/text"
)

// These are the limits of a codes file.
const (
	MaxCodes     = 2_000_000
	MaxFileBytes = 256 << 20

	minLength, maxLength = 3, 64
)

var (
	// separatorLine is how Excel is told a file's separator.
	separatorLine = regexp.MustCompile(`^"?sep=([,;\t|])"?[,;\t]*\r?\n`)
	quotedCell    = regexp.MustCompile(`"[^"]*"`)
	// rounded is what a spreadsheet makes of a long code that it has taken for a number.
	rounded = regexp.MustCompile(`^\d[.,]\d+E\+\d+$`)
)

// Parse reads a file that a spreadsheet has exported. An error names a line, and never quotes
// it, since it may hold a code.
func Parse(data []byte) (Set, error) {
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) {
		return nil, errors.New("expected CSV, but this is a workbook; save it as CSV")
	}
	if data = text.Decode(data); bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("expected text in UTF-8, or in UTF-16 with a byte order mark; save the file as CSV UTF-8")
	}
	column, headerLine, err := findColumn(newRows(data))
	if err != nil {
		return nil, err
	}

	var set Set
	for rows := newRows(data); ; {
		row, err := rows.next()
		if errors.Is(err, io.EOF) {
			slices.Sort(set)
			return slices.Clone(slices.Compact(set)), nil
		} else if err != nil {
			return nil, err
		}
		if rows.line() <= headerLine {
			continue
		}
		if column >= len(row) {
			return nil, fmt.Errorf("line %d: expected a code in column %d, but the row is shorter; check its separators", rows.line(), column+1)
		}
		switch code := plain(row[column]); {
		case code == "", isLabel(code):
		case len(set) == MaxCodes:
			return nil, fmt.Errorf("expected at most %d codes", MaxCodes)
		default:
			if err := check(code); err != nil {
				return nil, fmt.Errorf("line %d: %w", rows.line(), err)
			}
			set = append(set, digestOfPlain(code))
		}
	}
}

func check(code string) error {
	switch {
	case strings.ContainsFunc(code, func(r rune) bool { return r < '!' || r > '~' }):
		return errors.New("expected a code of ASCII letters, digits and signs, in a file saved as UTF-8")
	case strings.Contains(code, "+") && rounded.MatchString(code):
		return errors.New("a spreadsheet has rounded this code as a number; format the column as text, and export it again")
	case strings.ContainsAny(code, `,;"`):
		return errors.New("expected a code without a comma, a semicolon or a quote; use the same separator in every row")
	case code[0] == '#' && strings.ContainsAny(code, "!?/"):
		return errors.New("expected a code, but found a spreadsheet's error value")
	case len(code) < minLength || len(code) > maxLength:
		return fmt.Errorf("expected a code of %d to %d characters, not counting spaces and dashes", minLength, maxLength)
	}
	return nil
}

// rows reads the rows that are not empty.
type rows struct {
	reader *csv.Reader
	// skipped is the number of lines before the reader's first.
	skipped int
}

// newRows takes the separator that most of the first lines have, unless the file names one.
func newRows(data []byte) *rows {
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n")) // Excel's "CSV (Macintosh)"
	}
	r := new(rows)
	var separator byte
	if found := separatorLine.FindSubmatch(data); found != nil {
		data, separator, r.skipped = data[len(found[0]):], found[1][0], 1
	} else {
		start := quotedCell.ReplaceAll(data[:min(len(data), 4096)], nil)
		separator = slices.MaxFunc([]byte(";,\t"), func(a, b byte) int { return linesWith(start, a) - linesWith(start, b) })
	}
	r.reader = csv.NewReader(bytes.NewReader(data))
	r.reader.Comma, r.reader.FieldsPerRecord, r.reader.ReuseRecord = rune(separator), -1, true
	r.reader.TrimLeadingSpace = separator != '\t'
	return r
}

func linesWith(text []byte, separator byte) (n int) {
	for line := range bytes.Lines(text) {
		if bytes.IndexByte(bytes.TrimSpace(line), separator) >= 0 { // a tab at either end may be a stray one
			n++
		}
	}
	return n
}

// next returns a row that is good until the next call.
func (r *rows) next() ([]string, error) {
	for {
		row, err := r.reader.Read()
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf("line %d: expected CSV: %w", r.skipped+syntax.StartLine, syntax.Err)
		}
		if err != nil || slices.ContainsFunc(row, func(cell string) bool { return !isEmpty(cell) }) {
			return row, err
		}
	}
}

func isEmpty(cell string) bool { return strings.Trim(strings.TrimSpace(cell), ",;\ufeff") == "" }

// line returns that of the last row.
func (r *rows) line() int {
	line, _ := r.reader.FieldPos(0)
	return r.skipped + line
}
