package page

import (
	"crypto/sha256"
	"fmt"
)

// AssetPolicy is the Content-Security-Policy of an Asset. It keeps an SVG inert even if someone opens it as a page.
const AssetPolicy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; sandbox"

// The names of a theme's assets. The edge serves them beside a room's poll URL.
const logoName, styleName, scriptName, fairScriptName = "logo", "page.css", "page.js", "fair.js"

// An Asset is a file that a page links to.
type Asset struct {
	MediaType string
	Data      []byte
	// Version changes with the data, and ends the asset's URL, so that a browser may keep it for good.
	Version string
}

func newAsset(mediaType string, data []byte) *Asset {
	sum := sha256.Sum256(data)
	return &Asset{MediaType: mediaType, Data: data, Version: fmt.Sprintf("%x", sum[:6])}
}

// Asset returns the theme's file of this name, or nil.
func (t *Theme) Asset(name string) *Asset { return t.assets[name] }

// assetURL returns the URL of an asset in a folder, which ends with a slash.
func (t *Theme) assetURL(folder, name string) string {
	return folder + name + "?v=" + t.assets[name].Version
}
