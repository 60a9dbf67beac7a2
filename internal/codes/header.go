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

// sampleRows is how many rows the first is compared with, to tell whether it is a header.
const sampleRows = 100

var (
	// columnName matches the usual names of the column of codes, in their plain form. It must not match "Postcode".
	columnName = regexp.MustCompile(`^(?:(?:PRESALE|ACCESS|PROMO|VOUCHER|COUPON|INVITE|INVITATION|UNIQUE|FAN|ZUGANGS|GUTSCHEIN|VORVERKAUFS|AKTIONS)[_.]?)?` +
		`(?:CODES?|C[OÓ]DIGOS?|CODIC[EI]|KOD|КОД|コード|코드)$|^(?:VOUCHER|COUPON|TOKEN|PASSWORD|KEY)S?$|^GUTSCHEINE?$`)
	// titleLike matches a word as a person or a spreadsheet writes it in a header: "Fans", "Column1", "Presale 2027".
	titleLike = regexp.MustCompile(`^\p{Lu}\p{Ll}+(?:[ _]\pL+)*[ _]?\d*$`)
)

func isColumnName(plain string) bool {
	return !strings.ContainsFunc(plain, unicode.IsDigit) && columnName.MatchString(plain)
}

// findColumn returns which column holds the codes. A header that was taken for a code would be
// one that anybody can guess, so a first row that may be either is an error.
func findColumn(rows *rows) (column int, hasHeader bool, err error) {
	first, err := rows.next()
	if errors.Is(err, io.EOF) {
		return 0, false, errors.New(`the file is empty; for a lane that has no codes yet, write the one line "code"`)
	} else if err != nil {
		return 0, false, err
	}
	var filled, named []int
	for i, cell := range first {
		if !isEmpty(cell) {
			filled = append(filled, i)
		}
		if isColumnName(plain(cell)) {
			named = append(named, i)
		}
	}
	line := rows.line()
	switch {
	case len(named) == 1:
		return named[0], true, nil
	case len(named) > 1:
		return 0, false, fmt.Errorf("line %d: columns %d and %d may both hold the codes; rename one", line, named[0]+1, named[1]+1)
	case len(filled) > 1:
		return 0, false, fmt.Errorf(`line %d: there are several columns; expected a header row that names one of them "code"`, line)
	}

	column = filled[0]
	cell, others := strings.TrimSpace(first[column]), []string(nil)
	for row, err := rows.next(); err == nil && len(others) < sampleRows; row, err = rows.next() {
		if column < len(row) {
			others = append(others, strings.TrimSpace(row[column]))
		}
	}
	if !resembles(cell, others) {
		return 0, false, fmt.Errorf(`line %d may be a header or a code; make the first row the one word "code"`, line)
	}
	return column, false, nil
}

// A shape is what codes of one make have in common.
type shape struct {
	length           int
	hasDigit, titled bool
}

func shapeOf(cell string) shape {
	return shape{len(plain(cell)), strings.ContainsFunc(cell, unicode.IsDigit), titleLike.MatchString(cell)}
}

// resembles reports whether a cell is clearly of one make with some others: most of them have its
// shape, or some differ from it only in their number.
func resembles(cell string, others []string) bool {
	own, alike := shapeOf(cell), 0
	if len(others) == 0 {
		return own.hasDigit && !own.titled
	}
	for _, other := range others {
		if shapeOf(other) == own {
			alike++
		}
	}
	letters := func(code string) string { return strings.TrimFunc(plain(code), unicode.IsDigit) }
	return 2*alike >= len(others) || own.hasDigit && slices.ContainsFunc(others, func(other string) bool { return letters(other) == letters(cell) })
}
