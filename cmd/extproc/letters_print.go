package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"seawall/buffer/deadletter"
)

// letterTime can be given to --since and --until as it is printed.
const letterTime = "2006-01-02T15:04:05.000Z07:00"

// printable escapes all that a terminal would act on, or that is not text.
func printable(text string) string {
	quoted := strconv.QuoteToGraphic(text)
	return strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(quoted[1 : len(quoted)-1])
}

// printJSON prints one line. It also escapes the control characters that JSON allows.
func printJSON(w io.Writer, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	var line strings.Builder
	for _, r := range string(data) {
		if unicode.IsGraphic(r) {
			line.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&line, `\u%04x`, unit)
		}
	}
	_, err = fmt.Fprintln(w, line.String())
	return err
}

func statusText(status int) string {
	if status == 0 {
		return "-"
	}
	return strconv.Itoa(status)
}

// printRow has fixed columns, so that a long list need not be held in memory.
func printRow(w io.Writer, e *deadletter.Entry, withHeading bool) error {
	const columns = "%-26s  %-24s  %-8s  %-6s  %-30.60s  %.80s\n"
	var text string
	if withHeading {
		text = fmt.Sprintf(columns, "RECEIPT", "TIME", "STATE", "STATUS", "REQUEST", "ANSWER")
	}
	answer := strings.Join(strings.Fields(e.Answer), " ")
	text += fmt.Sprintf(columns, printable(e.Receipt), e.Time.Format(letterTime), printable(e.State), statusText(e.Status),
		printable(e.Method+" "+e.Path), printable(cmp.Or(answer, "("+cmp.Or(e.Problem, e.Reason)+")")))
	_, err := io.WriteString(w, text)
	return err
}

func printEntry(w io.Writer, e *deadletter.Entry) error {
	var text strings.Builder
	field := func(name, value string) {
		for line := range strings.Lines(value) {
			fmt.Fprintf(&text, "%-10s%s\n", name, printable(strings.TrimRight(line, "\r\n")))
			name = ""
		}
	}
	field("receipt", e.Receipt)
	field("state", e.State)
	field("status", statusText(e.Status))
	field("reason", e.Reason)
	field("accepted", e.Accepted.Format(letterTime))
	field("given up", e.Time.Format(letterTime))
	field("source", e.Source)
	field("request", e.Method+" "+e.Host+e.Path)
	field("client", e.Client)
	field("account", e.Account)
	field("headers", strings.Join(e.Header, "\n"))
	field("body", cmp.Or(e.Body, fmt.Sprint(e.BodyBytes, " bytes")))
	field("answer", e.Answer)
	field("problem", e.Problem)
	_, err := fmt.Fprintln(w, text.String())
	return err
}
