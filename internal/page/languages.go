package page

import "embed"

// textFiles has one file for each language, named by its BCP 47 tag.
//
//go:embed text/*.json
var textFiles embed.FS
