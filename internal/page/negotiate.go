package page

import (
	"slices"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/text/language"
)

const (
	// maxAcceptLanguage is more than a browser needs to state its languages. Parsing costs by the byte.
	maxAcceptLanguage = 256
	preferencesKept   = 4096
)

// A preference is what an Accept-Language asks for.
type preference struct {
	// lang is the first of its languages that the pages come in, or "".
	lang string
	// tags are the names under which a message would suit the visitor, best first. They end with
	// those of lang, since a message in a later language would not fit the page.
	tags []string
}

// A negotiator reads Accept-Language. A crowd sends few different values, so it remembers them.
type negotiator struct {
	langs   []string
	matcher language.Matcher
	seen    *lru.Cache[string, preference]
}

var negotiate = sync.OnceValue(func() *negotiator {
	n := &negotiator{langs: Languages()}
	// The matcher falls back on its first tag, which must therefore be none of ours.
	tags := []language.Tag{language.Und}
	for _, lang := range n.langs {
		tags = append(tags, language.Make(lang))
	}
	n.matcher = language.NewMatcher(tags, language.PreferSameScript(false))
	n.seen, _ = lru.New[string, preference](preferencesKept) // fails only for a size below 1
	return n
})

func (n *negotiator) preference(accept string) preference {
	if len(accept) > maxAcceptLanguage {
		accept = accept[:max(strings.LastIndexByte(accept[:maxAcceptLanguage], ','), 0)]
	}
	p, ok := n.seen.Get(accept)
	if !ok {
		p = n.parse(accept)
		n.seen.Add(strings.Clone(accept), p) // the header is part of a much larger message
	}
	return p
}

func (n *negotiator) parse(accept string) (p preference) {
	// The library would refuse the whole header for one member that it does not know, such as "en-US@posix".
	members := slices.DeleteFunc(strings.Split(accept, ","), func(member string) bool {
		_, _, err := language.ParseAcceptLanguage(member)
		return err != nil
	})
	wanted, _, _ := language.ParseAcceptLanguage(strings.Join(members, ","))
	for _, tag := range wanted {
		base, _ := tag.Base()
		script, _ := tag.Script()
		region, _ := tag.Region()
		p.tags = append(p.tags, tag.String(), base.String()+"-"+region.String(), base.String()+"-"+script.String())
		if lang, ok := n.match(tag); ok {
			p.lang, p.tags = lang, append(p.tags, lang, base.String())
			break
		}
		p.tags = append(p.tags, base.String())
	}
	return p
}

// match returns the one of our languages that a tag names. The matcher would also offer another
// language that its speakers are thought to read, such as Russian for Belarusian, but the
// visitor's own list knows that better.
func (n *negotiator) match(tag language.Tag) (lang string, ok bool) {
	_, i, confidence := n.matcher.Match(tag)
	if i == 0 || confidence == language.No {
		return "", false
	}
	lang = n.langs[i-1]
	asked, _ := tag.Base()
	offered, _ := language.Make(lang).Base()
	return lang, asked == offered
}

// Language returns the one of Languages that a tag such as "de-AT" or "pt" stands for.
func Language(tag string) (lang string, ok bool) {
	parsed, err := language.Parse(tag)
	if err != nil || parsed.IsRoot() {
		return "", false
	}
	return negotiate().match(parsed)
}
