package codes

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	// sampleRows is how many rows are looked at, to tell whether the first is a header.
	sampleRows   = 100
	maxTitleRows = 8
)

var (
	// columnName matches the usual names of the column of codes, in their plain form. It must not match "Postcode".
	columnName = regexp.MustCompile(`^(?:(?:PRESALE|ACCESS|PROMO|VOUCHER|COUPON|INVITE|INVITATION|UNIQUE|FAN|ZUGANGS|GUTSCHEIN|VORVERKAUFS|AKTIONS)[_.]?)?` +
		`(?:CODES?|C[OÓ]DIGOS?|CODIC[EI]|KOD|КОД|コード|코드)$|^(?:VOUCHER|COUPON|TOKEN|PASSWORD|KEY)S?$|^GUTSCHEINE?$`)
	totalLabel = regexp.MustCompile(`^(?:GRAND)?(?:TOTALS?|SUM|COUNT|SUMME|GESAMT)(?:$|:)`)
	// wordLike matches words that may be followed by a number.
	wordLike = regexp.MustCompile(`^[\pL _]+\d*$`)
	// titleLike matches a word as a person or a spreadsheet writes it in a header: "Fans", "Column1", "Presale 2027".
	titleLike = regexp.MustCompile(`^\p{Lu}\p{Ll}+(?:[ _]\pL+)*[ _]?\d*$`)
)

// isLabel reports whether a cell, in its plain form, is the header of a second export in the file, or begins a row of totals.
func isLabel(plain string) bool {
	return totalLabel.MatchString(plain) || isColumnName(plain)
}

func isColumnName(plain string) bool {
	return !strings.ContainsFunc(plain, unicode.IsDigit) && columnName.MatchString(plain)
}

// A sampleRow is one of a file's first, with its line.
type sampleRow struct {
	cells []string
	line  int
}

// columns returns those whose cell a function wants.
func (r sampleRow) columns(wanted func(cell string) bool) (found []int) {
	for i, cell := range r.cells {
		if wanted(cell) {
			found = append(found, i)
		}
	}
	return found
}

// findColumn returns which column holds the codes, and the line of the header, or 0. Rows above a header are a
// title. A header that was taken for a code would be one that anybody can guess, so a first row that may be either is an error.
func findColumn(rows *rows) (column, headerLine int, err error) {
	var sample []sampleRow
	for len(sample) < sampleRows {
		row, err := rows.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, 0, err
		}
		sample = append(sample, sampleRow{slices.Clone(row), rows.line()})
	}
	if len(sample) == 0 {
		return 0, 0, errors.New(`the file is empty; for a lane that has no codes yet, write the one line "code"`)
	}

	filled := sample[0].columns(func(cell string) bool { return !isEmpty(cell) })
	if len(filled) == 1 && beginsWithACode(sample, filled[0]) {
		return filled[0], 0, nil
	}
	for _, row := range sample[:min(len(sample), maxTitleRows+1)] {
		switch named := row.columns(func(cell string) bool { return isColumnName(plain(cell)) }); {
		case len(named) == 1:
			return named[0], row.line, nil
		case len(named) > 1:
			return 0, 0, fmt.Errorf("line %d: columns %d and %d may both hold the codes; rename one", row.line, named[0]+1, named[1]+1)
		}
	}
	if len(filled) > 1 {
		return 0, 0, fmt.Errorf(`line %d: there are several columns; expected a header row that names one of them "code"`, sample[0].line)
	}
	return 0, 0, fmt.Errorf(`line %d may be a header or a code; make the first row the one word "code"`, sample[0].line)
}

func beginsWithACode(sample []sampleRow, column int) bool {
	var cells []string
	for _, row := range sample {
		if column < len(row.cells) {
			cells = append(cells, strings.TrimSpace(row.cells[column]))
		}
	}
	return !isColumnName(plain(cells[0])) && resembles(cells[0], cells[1:])
}

// A shape is what codes of one make have in common.
type shape struct {
	length           int
	hasDigit, titled bool
}

func shapeOf(cell string) shape {
	return shape{len(plain(cell)), strings.ContainsFunc(cell, unicode.IsDigit), titleLike.MatchString(cell)}
}

// resembles reports whether a cell is clearly of one make with some others. A word, with or without a number
// after it, is so only if others have the same word, as FAN1 and FAN2 do. For any other cell, most must have its shape.
func resembles(cell string, others []string) bool {
	own, alike := shapeOf(cell), 0
	if len(others) == 0 {
		return own.hasDigit && !own.titled
	}
	numbered := slices.ContainsFunc(others, func(other string) bool {
		return own.hasDigit && shapeOf(other).hasDigit && stem(other) == stem(cell) && strings.Contains(other, " ") == strings.Contains(cell, " ")
	})
	for _, other := range others {
		if shapeOf(other) == own {
			alike++
		}
	}
	return numbered || !wordLike.MatchString(cell) && 2*alike >= len(others)
}

// stem returns a code without the number at its end.
func stem(code string) string { return strings.TrimRightFunc(plain(code), unicode.IsDigit) }
