package markup

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// layout is how a dialect shows quotes and lists.
type layout uint8

const (
	// chatLayout has one level of quotes, and code blocks only at the margin.
	chatLayout layout = iota
	// paragraphLayout makes each line a paragraph, the only line break that all Teams clients show.
	paragraphLayout
	// nestedLayout is CommonMark's.
	nestedLayout
	// elementLayout is HTML's.
	elementLayout
)

// page is one part being written.
type page struct {
	*dialect
	out strings.Builder
	// path is that of the last block written.
	path []*container
}

// render writes spans as one message. Items that began in an earlier part are given in begun, and
// get no second marker.
func (d *dialect) render(spans []span, begun []*container) string {
	p := page{dialect: d}
	for b, run := range blocks(spans) {
		body := d.body(b, run)
		if body == "" {
			continue
		}
		path := b.path
		if depth := sharedDepth(path, begun); depth > 0 {
			path = append(slices.DeleteFunc(slices.Clone(path[:depth]), func(c *container) bool { return !c.isQuote() }), path[depth:]...)
		}
		if d.layout == elementLayout {
			p.moveTo(path)
			p.out.WriteString(body + "\n")
		} else {
			p.writeLines(body, path, b.kind == codeBlock && d.fence != nil)
		}
	}
	if d.layout == elementLayout {
		p.moveTo(nil)
	}
	text := strings.TrimSuffix(p.out.String(), "\n")
	if d.finish != nil {
		return d.finish(text)
	}
	return text
}

// body renders a block without its containers. It is empty if the block has nothing to show.
func (d *dialect) body(b *block, spans []span) string {
	if b.kind == codeBlock {
		return d.codeBody(b, spans)
	}
	if _, spans, _ = trim(spans); len(spans) == 0 {
		return ""
	}
	switch {
	case b.kind == ruleBlock && d.rule != "":
		return d.rule
	case b.kind == headingBlock && b.level > d.headings:
		spans = slices.Clone(spans)
		for i := range spans {
			spans[i].style |= bold
		}
	case b.kind == headingBlock && d.layout == elementLayout:
		return tag("h" + strconv.Itoa(b.level)).around(d.line(spans, false))
	case b.kind == headingBlock:
		return strings.Repeat("#", b.level) + " " + d.line(spans, false)
	}
	text := strings.Join(d.lines(spans), d.lineBreak+"\n")
	if d.layout == elementLayout {
		return tag("p").around(text)
	}
	return text
}

func (m marks) around(text string) string { return m.open + text + m.close }

func (d *dialect) codeBody(b *block, spans []span) string {
	code := strings.TrimRight(strings.TrimLeft(textOf(spans), "\n"), "\n")
	switch {
	case isBlank(code):
		return ""
	case spans[0].kind == tableSpan && d.table != nil:
		return d.table(d, b.table)
	case d.fence != nil:
		return d.fence(code, b.language)
	case d.layout == paragraphLayout:
		return strings.Join(d.lines([]span{{text: code}}), "\n")
	default:
		return code
	}
}

// writeLines writes a block with its containers' marks before each line.
func (p *page) writeLines(body string, path []*container, fenced bool) {
	shared := sharedDepth(p.path, path)
	if p.out.Len() > 0 && p.layout != paragraphLayout && !p.followsOn(path, shared) {
		if p.layout == nestedLayout {
			p.out.WriteString(strings.TrimRight(p.prefix(path[:shared], shared), " "))
		}
		p.out.WriteString("\n")
	}
	p.path = path
	first, rest := p.prefix(path, shared), p.prefix(path, len(path))
	switch {
	case fenced && p.layout == chatLayout:
		if first != rest {
			p.out.WriteString(strings.TrimRight(first, " ") + "\n")
		}
		p.out.WriteString(body + "\n")
		return
	case fenced && first == "" && p.layout == nestedLayout && strings.Contains(body, "\n/"):
		// CommonMark takes this indent off again. Without it, GitLab's versions that find fences
		// with a pattern, and bots that ignore them, would see a /command.
		first, rest = " ", " "
	case p.quote.isTag() && quoted(path):
		first, body = p.quote.open+first, body+p.quote.close
	}
	for line := range strings.SplitSeq(body, "\n") {
		if p.layout == paragraphLayout && p.out.Len() > 0 {
			p.out.WriteString("\n")
		}
		p.out.WriteString(first)
		p.out.WriteString(line)
		p.out.WriteString("\n")
		first = rest
	}
}

// followsOn reports whether a block opens a list item that needs no blank line above it.
func (p *page) followsOn(path []*container, shared int) bool {
	if shared == len(path) || path[shared].isQuote() {
		return false
	}
	item := path[shared]
	if shared < len(p.path) {
		return p.path[shared].list == item.list
	}
	// Only a bullet or the number 1 can interrupt a paragraph.
	return shared > 0 && !path[shared-1].isQuote() && (!item.list.ordered || item.number == 1)
}

// prefix starts a line. The containers from path[opened] on begin at this line.
func (p *page) prefix(path []*container, opened int) string {
	prefix, space := "", " "
	if p.layout == paragraphLayout { // so that Teams finds no list to renumber, nor indented code
		space = noBreakSpace
	}
	if p.layout != nestedLayout && !p.quote.isTag() && quoted(path) {
		prefix = p.quote.open
	}
	for i, c := range path {
		marker := p.bullet
		switch {
		case c.isQuote() && p.layout == nestedLayout:
			prefix += p.quote.open
			continue
		case c.isQuote():
			continue
		case c.list.ordered:
			marker = strconv.Itoa(c.number) + "."
		}
		if i < opened {
			marker = strings.Repeat(space, utf8.RuneCountInString(marker))
		}
		prefix += marker + space
	}
	return prefix
}

// moveTo closes and opens the elements that lie between the last block and the next.
func (p *page) moveTo(path []*container) {
	shared := sharedDepth(p.path, path)
	sameList := shared < min(len(p.path), len(path)) && p.path[shared].list == path[shared].list
	for i := len(p.path) - 1; i >= shared; i-- {
		p.out.WriteString(p.element(p.path[i], sameList && i == shared).close + "\n")
	}
	for i := shared; i < len(path); i++ {
		p.out.WriteString(p.element(path[i], sameList && i == shared).open + "\n")
	}
	p.path = path
}

func (p *page) element(c *container, listGoesOn bool) marks {
	switch {
	case c.isQuote():
		return p.quote
	case listGoesOn:
		return tag("li")
	case c.list.ordered:
		return marks{open: `<ol start="` + strconv.Itoa(c.number) + `"><li>`, close: "</li></ol>"}
	default:
		return marks{open: "<ul><li>", close: "</li></ul>"}
	}
}
