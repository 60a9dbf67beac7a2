package codes

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func setOf(codes ...string) (set Set) {
	for _, code := range codes {
		set = append(set, DigestOf(code))
	}
	slices.Sort(set)
	return set
}

func TestAnExportGivesTheSameAsACleanFile(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("Name\tCode\r\nÅsa\tFAN-0001\r\n\tFAN-0002\r\nBo\tFAN-0003\r\n")
	for name, file := range map[string]string{
		"clean":               "FAN-0001\nFAN-0002\nFAN-0003\n",
		"no last newline":     "FAN-0001\nFAN-0002\nFAN-0003",
		"BOM and CRLF":        "\ufeffFAN-0001\r\nFAN-0002\r\nFAN-0003\r\n",
		"CR":                  "code\rFAN-0001\rFAN-0002\rFAN-0003\r",
		"header":              "\ufeffPresale Code\r\nFAN-0001\r\nFAN-0002\r\nFAN-0003\r\n",
		"empty rows":          "\n;;\nCode;;\n\nFAN-0001;;\n ; ;\nFAN-0002;;\nFAN-0003;;\n;;\n",
		"empty columns":       ",FAN-0001,\n,FAN-0002,\n,FAN-0003,\n",
		"columns":             "Postcode,Name,code\n10115,\"Doe, J.\",FAN-0001\n1,\"two\nlines\",FAN-0002\n2,,FAN-0003\n3,No code,\n",
		"semicolons":          "Name;Gutscheincode\nM\xfcller, A.;FAN-0001\nB;FAN-0002\nC;FAN-0003\n",
		"named separator":     "sep=;\nName, first;Code\nA;FAN-0001\nB;FAN-0002\nC;FAN-0003\n",
		"UTF-16 with tabs":    utf16,
		"case and spaces":     " fan-0001 \n\tFAN 0002\u00a0\nFan–0003\n",
		"quotes":              "\"code\", \"name\"\n\"FAN-0001\", \"A\"\n\"FAN-0002\", \"B\"\n\"FAN-0003\", \"C\"\n",
		"two exports":         "\ufeffcode\nFAN-0001\nFAN-0002\n\ufeffCode\nFAN-0002\nFAN-0003\n",
		"a header appended":   "FAN-0001\nFAN-0002\ncode\nFAN-0003\n",
		"a title and a total": "Fan club, by Ada\nExported 2027-01-02\n\nCode;Seats\nFAN-0001;1\nFAN-0002;1\nFAN-0003;1\nTotal;3\n",
		"wide letters":        "コード\nＦＡＮ－０００１\nFAN-0002\nFAN-0003\n",
	} {
		if set, err := Parse([]byte(file)); err != nil || !slices.Equal(set, setOf("FAN0001", "FAN0002", "FAN0003")) {
			t.Errorf("%s gives %d codes, and the error %v", name, len(set), err)
		}
	}
}

func TestAnUnclearFileNamesItsFault(t *testing.T) {
	for file, want := range map[string]string{
		"":                                 "empty",
		"Zugang\nSECRET-01\nSECRET-02\n":   "line 1 may be a header",
		"Column1\nSECRET1\nSECRET2\n":      "line 1 may be a header",
		"PRESALE 2027\nSECRET1\nSECRET2\n": "line 1 may be a header",
		"Presale 2027\nPRESALE-0001\nPRESALE-0002\n": "line 1 may be a header",
		"ZUGANG\nSECRET\nQWXZPL\n":                   "line 1 may be a header",
		"SPALTE1\nSECRET1\n9F00A1B\n":                "line 1 may be a header",
		"Einladung\n":                                "line 1 may be a header",
		"SECRET1,Ada\nSECRET2,Bo\n":                  "several columns",
		"Name,Postcode\nAda,10115\n":                 "several columns",
		"code,voucher\nSECRET1,SECRET2\n":            "columns 1 and 2",
		"name,code\nAda,SECRET1\nBo;SECRET2":         "line 3: expected a code in column 2",
		"code;a\nSECRET1;\nSECRET2,Bo\n":             "line 3: expected a code without",
		"code\n1.23457E+11\n":                        "line 2: a spreadsheet has rounded",
		"code\n#N/A\n":                               "error value",
		"code\nSECRET1\n\"SECRET2\nSECRET3\n":        "line 3: expected CSV",
		"code\nSECRET\xdc1\n":                        "UTF-8",
		"c\x00o\x00d\x00e\x00":                       "UTF-8",
		"code\n7\n":                                  "3 to 64",
		"PK\x03\x04":                                 "workbook",
	} {
		if _, err := Parse([]byte(file)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q gives %v, want %q and no code", file, err, want)
		}
	}
}

func TestAHeaderNeverBecomesACode(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 1))
	makes := []func(int) string{
		func(int) string { return Random() },
		func(n int) string { return fmt.Sprint("FAN", n) },
		func(int) string { return fmt.Sprintf("%07X", random.IntN(1<<28)) },
		func(int) string { return fmt.Sprintf("%06d", random.IntN(1e6)) },
	}
	for _, header := range []string{"code", "CODES", "Presale", "PRESALE", "presale", "Spalte1", "Fans 2027", "Access key", "TICKETS", "vouchers", "Código"} {
		for _, makeCode := range makes {
			rows := []string{header}
			for n := range 50 {
				rows = append(rows, makeCode(n+1))
			}
			if set, _ := Parse([]byte(strings.Join(rows, "\n"))); set.Has(DigestOf(header)) {
				t.Errorf("%s above %s has become a code", header, rows[1])
			}
		}
	}
}

func TestTooManyCodesAreRefused(t *testing.T) {
	if _, err := Parse([]byte("code\n" + strings.Repeat("A12\n", MaxCodes+1))); err == nil || !strings.Contains(err.Error(), "at most 2000000") {
		t.Errorf("got %v", err)
	}
}
