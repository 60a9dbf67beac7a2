package page

import (
	"bytes"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"

	"seawall/internal/text"
)

// maxLogoBytes keeps a logo within what Envoy takes as one answer of ours.
const maxLogoBytes = 512 << 10

// ParseLogo checks that a file is an image that browsers show, and that it has no script.
func ParseLogo(data []byte) (*Asset, error) {
	if len(data) > maxLogoBytes {
		return nil, fmt.Errorf("expected an image of at most 512KiB, since every visitor loads it, but it has %dKiB", (len(data)+1023)>>10)
	}
	logo := newAsset(http.DetectContentType(data), data)
	if slices.Contains([]string{"image/png", "image/jpeg", "image/webp", "image/gif"}, logo.MediaType) {
		return logo, nil
	}
	logo.MediaType = "image/svg+xml"
	return logo, checkSVG(data)
}

func (a *Asset) dataURL() string {
	return "data:" + a.MediaType + ";base64," + base64.StdEncoding.EncodeToString(a.Data)
}

var errNoImage = errors.New("expected an image in SVG (not compressed), PNG, JPEG, WebP or GIF")

// entityDeclaration finds the entities that Illustrator declares, which the decoder must be told of.
var entityDeclaration = regexp.MustCompile(`<!ENTITY\s+(\S+)\s+"([^"]*)"`)

func checkSVG(data []byte) error {
	data = text.Decode(data)
	decoder := xml.NewDecoder(bytes.NewReader(data))
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		if strings.EqualFold(label, "utf-16") {
			return input, nil // it has been decoded
		}
		return charset.NewReaderLabel(label, input)
	}
	decoder.Entity = map[string]string{}
	for _, found := range entityDeclaration.FindAllSubmatch(data, -1) {
		decoder.Entity[string(found[1])] = string(found[2])
	}
	for isRoot := true; ; {
		token, err := decoder.Token()
		element, isElement := token.(xml.StartElement)
		switch {
		case isRoot && (err != nil && !bytes.Contains(data, []byte("<svg")) || isElement && element.Name.Local != "svg"):
			return errNoImage
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("expected a well-formed SVG: %w", err)
		case !isElement:
			continue
		case isRoot && element.Name.Space == "":
			return errors.New(`expected xmlns="http://www.w3.org/2000/svg" in the svg element, without which browsers show nothing`)
		}
		if fault := faultOf(element); fault != "" {
			line, _ := decoder.InputPos()
			return fmt.Errorf("expected an SVG without %s, but its line %d has one", fault, line)
		}
		isRoot = false
	}
}

// faultOf names what is unsafe in an element, or would keep a browser from drawing it as an image.
func faultOf(element xml.StartElement) string {
	const script = "a script"
	if strings.EqualFold(element.Name.Local, "script") {
		return script
	}
	for _, a := range element.Attr {
		switch name, value := strings.ToLower(a.Name.Local), strings.ToLower(strings.TrimSpace(a.Value)); {
		case strings.HasPrefix(name, "on"), strings.HasPrefix(value, "javascript:"):
			return script
		case a.Name.Space == "xlink": // the decoder leaves a prefix as it is if it is not declared
			return "an xlink attribute that lacks xmlns:xlink"
		case element.Name.Local == "image" && name == "href" && !strings.HasPrefix(value, "data:"):
			return "an image that is not embedded"
		}
	}
	return ""
}
