package page

import (
	"crypto/rand"
	_ "embed"
	"html"
	"html/template"
	"strings"
	"sync"
)

//go:embed page.html
var pageHTML string

var builtIn = sync.OnceValue(func() *template.Template { return template.Must(template.New("page").Parse(compact(pageHTML))) })

// A stencil is the built-in page with gaps for one visitor's details. Filling it costs an
// eighth of running the template, which matters when a whole crowd loads the page at once.
//
// page.html puts a detail only in text or in a quoted attribute, and asks of it only whether it is
// empty. Every URL among them is a path on this site. So escaping for HTML is all that a gap needs.
type stencil struct {
	parts []string // what stands before, between and after the gaps
	gaps  []int    // the index of each gap's detail
	size  int      // of all the parts
}

// A stencilKey holds all that decides a stencil.
type stencilKey struct {
	outline
	given uint // a bit for each detail that is not empty
}

// renderBuiltIn returns the built-in page with this content.
func (t *Theme) renderBuiltIn(c *content) Page {
	key, values, size := stencilKey{outline: c.outline}, c.each(), 0
	for i, value := range values {
		if *value != "" {
			*value = html.EscapeString(*value)
			key.given |= 1 << i
			size += len(*value)
		}
	}
	found, ok := t.stencils.Load(key)
	if !ok {
		found, _ = t.stencils.LoadOrStore(key, t.cutStencil(*c))
	}
	s := found.(*stencil)
	body := make([]byte, 0, s.size+size)
	for i, gap := range s.gaps {
		body = append(append(body, s.parts[i]...), *values[gap]...)
	}
	p := Page{Body: append(body, s.parts[len(s.gaps)]...), Lang: c.Lang, Policy: t.inlinePolicy}
	if c.styleURL != "" && c.fair {
		p.Policy = fairPolicy(c.widgetOrigin)
	} else if c.styleURL != "" {
		p.Policy = t.linkedPolicy
	}
	return p
}

// cutStencil runs the template with a marker in place of each detail, and cuts the page at the markers.
func (t *Theme) cutStencil(c content) *stencil {
	marker := rand.Text()
	for i, value := range c.each() {
		if *value != "" {
			*value = marker + string(rune('a'+i))
		}
	}
	var page strings.Builder
	if err := builtIn().Execute(&page, t.data(&c)); err != nil {
		panic(err) // the template is part of the program
	}
	s := &stencil{parts: strings.Split(page.String(), marker)}
	for i, part := range s.parts {
		if i > 0 {
			s.gaps, s.parts[i] = append(s.gaps, int(part[0]-'a')), part[1:]
		}
		s.size += len(part)
	}
	return s
}
