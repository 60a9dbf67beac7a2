package page

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"regexp"
	"strings"
)

var (
	//go:embed page.css
	styleSource string
	//go:embed page.js
	pageSource string
	//go:embed retry.js
	retrySource string
	//go:embed receipt.js
	receiptSource string

	//go:embed guard.js
	guardJS []byte
	//go:embed challenge.js
	challengeJS []byte
	//go:embed fair.js
	fairJS []byte
	//go:embed fair.css
	fairStyleSource string
)

// These are the style sheet and the scripts as they stand in a page.
var pageCSS, pageJS, retryJS, receiptJS = compact(styleSource), tighten(compact(pageSource)), compact(retrySource), compact(receiptSource)

// Script returns the script that is served under this name in /.seawall/, or nil.
func Script(name string) []byte {
	switch name {
	case "client.js":
		return clientJS
	case "client.d.ts":
		return clientTypes
	case "challenge.js":
		return challengeJS
	case "guard.js":
		return guardJS
	}
	return nil
}

// commentOrIndent matches a comment that begins a line, and the white space before a line.
var commentOrIndent = regexp.MustCompile(`(?m)^\s*(?://.*\n|/\*(?s:.*?)\*/\n)|^\s+`)

// compact takes out of a script or a style sheet what only its reader needs.
func compact(source string) string {
	return strings.TrimSpace(commentOrIndent.ReplaceAllString(source, ""))
}

// spacedSign matches an operator or a sign with the white space around it. No string in page.js holds such a one.
var spacedSign = regexp.MustCompile(` (===|!==|=>|&&|\|\||\?\?|[=?:*/+<>]|[<>]=) |([,;{]|\w:)[ \n]|[ \n](})`)

// tighten makes page.js shorter still, since every waiting page carries it.
func tighten(script string) string { return spacedSign.ReplaceAllString(script, "$1$2$3") }

// hashSource returns what allows an inline script or style sheet in a Content-Security-Policy.
func hashSource(inline string) string {
	sum := sha256.Sum256([]byte(inline))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
