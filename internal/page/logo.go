package page

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"
)

// maxLogoBytes keeps a logo within what Envoy takes as one answer of ours.
const maxLogoBytes = 512 << 10

// LogoPolicy is the Content-Security-Policy of a logo. It keeps an SVG inert even if someone opens it as a page.
const LogoPolicy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; sandbox"

// A Logo is an image that stands at the top of a room's pages.
type Logo struct {
	MediaType string
	Data      []byte
	// Version changes with the image, so that a browser may keep it for good.
	Version string
}

// ParseLogo checks that a file is an image that browsers show, and that it has no script.
func ParseLogo(data []byte) (*Logo, error) {
	if len(data) > maxLogoBytes {
		return nil, fmt.Errorf("expected an image of at most 512KiB, since every visitor loads it, but it has %dKiB", (len(data)+1023)>>10)
	}
	sum := sha256.Sum256(data)
	logo := &Logo{MediaType: http.DetectContentType(data), Data: data, Version: fmt.Sprintf("%x", sum[:6])}
	if slices.Contains([]string{"image/png", "image/jpeg", "image/webp", "image/gif"}, logo.MediaType) {
		return logo, nil
	}
	logo.MediaType = "image/svg+xml"
	return logo, checkSVG(data)
}

func (l *Logo) dataURL() string {
	return "data:" + l.MediaType + ";base64," + base64.StdEncoding.EncodeToString(l.Data)
}

var errNoImage = errors.New("expected an image in SVG, PNG, JPEG, WebP or GIF")

func checkSVG(data []byte) error {
	decoder := xml.NewDecoder(bytes.NewReader(data))
	// Illustrator declares entities of its own, and Latin-1.
	decoder.Strict = false
	decoder.CharsetReader = charset.NewReaderLabel
	for isRoot := true; ; {
		token, err := decoder.Token()
		element, isElement := token.(xml.StartElement)
		line, _ := decoder.InputPos()
		switch {
		case isRoot && (err != nil || isElement && element.Name.Local != "svg"):
			return errNoImage
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("expected a whole SVG: %w", err)
		case !isElement:
		case isRoot && element.Name.Space == "":
			return errors.New(`expected xmlns="http://www.w3.org/2000/svg" in the svg element, without which browsers show nothing`)
		case hasScript(element):
			return fmt.Errorf("expected an SVG without scripts, but its line %d has one", line)
		default:
			isRoot = false
		}
	}
}

func hasScript(element xml.StartElement) bool {
	return strings.EqualFold(element.Name.Local, "script") || slices.ContainsFunc(element.Attr, func(a xml.Attr) bool {
		return strings.HasPrefix(strings.ToLower(a.Name.Local), "on") || strings.HasPrefix(strings.ToLower(strings.TrimSpace(a.Value)), "javascript:")
	})
}
