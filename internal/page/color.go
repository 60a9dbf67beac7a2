package page

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
)

// A Color has red, green and blue in sRGB, each from 0 to 255.
type Color [3]uint8

var (
	seaColor     = Color{0x0a, 0x6c, 0x87}
	black, white = Color{}, Color{0xff, 0xff, 0xff}
	// darkCard is what text stands on in the dark scheme of page.css. In the light one that is white.
	darkCard = Color{0x19, 0x21, 0x27}
)

// WCAG 2 asks the first ratio of ordinary text. On a dark card that looks dull, so its stricter one applies there.
const readableContrast, strongContrast = 4.5, 7

var hexColor = regexp.MustCompile(`^#(?:[[:xdigit:]]{3}){1,2}$`)

// ParseColor reads a colour such as #0a6b5c or #c00.
func ParseColor(text string) (c Color, err error) {
	if !hexColor.MatchString(text) {
		return c, errors.New(`a colour such as "#0a6b5c"`)
	}
	digits := len(text) / 3
	for i := range c {
		n, _ := strconv.ParseUint(text[1+i*digits:][:digits], 16, 8) // the pattern has checked it
		if c[i] = uint8(n); digits == 1 {
			c[i] *= 0x11
		}
	}
	return c, nil
}

func (c Color) String() string { return fmt.Sprintf("#%x", c[:]) }

// luminance is the relative luminance of WCAG 2.
func (c Color) luminance() (sum float64) {
	for i, weight := range []float64{0.2126, 0.7152, 0.0722} {
		if v := float64(c[i]) / 255; v <= 0.04045 {
			sum += weight * v / 12.92
		} else {
			sum += weight * math.Pow((v+0.055)/1.055, 2.4)
		}
	}
	return sum
}

func contrast(a, b Color) float64 {
	x, y := a.luminance()+0.05, b.luminance()+0.05
	return max(x/y, y/x)
}

// ink returns black or white, whichever reads better on c. One of them is always readable.
func (c Color) ink() Color {
	if contrast(c, black) > contrast(c, white) {
		return black
	}
	return white
}

// readableOn returns c, darkened or lightened just enough to have this contrast with a background.
func (c Color) readableOn(background Color, ratio float64) Color {
	ink, mixed := background.ink(), c
	for percent := 1; contrast(mixed, background) < ratio; percent++ {
		for i := range mixed {
			mixed[i] = uint8(int(c[i]) + (int(ink[i])-int(c[i]))*percent/100)
		}
	}
	return mixed
}

// rules returns the custom properties of page.css that follow from the shop's colour.
func (c Color) rules() string {
	return fmt.Sprintf(":root{--brand:%s;--on-brand:%s;--accent:%s}@media(prefers-color-scheme:dark){:root{--accent:%s}}",
		c, c.ink(), c.readableOn(white, readableContrast), c.readableOn(darkCard, strongContrast))
}
