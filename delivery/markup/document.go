// Package markup renders untrusted Markdown for chat, code-review and mail services.
//
// Markdown is parsed once into a flat list of styled spans. Any stretch of that list renders by
// itself, which is why every part of a split message is well-formed. All output is written from the
// spans and none is copied from the source, so text stays text.
package markup

import (
	"iter"
	"slices"
)

// Document is parsed text. It is never changed, so it is safe for concurrent use.
type Document struct {
	spans []span
}

// Parse reads Markdown, none of which is trusted.
func Parse(markdown string) *Document {
	r := reader{out: new(builder)}
	r.read(untrustedParser(), markdown)
	return &Document{spans: r.out.spans}
}

// Render returns the whole document in a dialect.
func (d *Document) Render(dialect Dialect) string {
	return dialects[dialect].render(d.spans, nil)
}

// span is text that looks the same throughout.
type span struct {
	block *block
	kind  spanKind
	style style
	text  string
	url   string
}

type spanKind uint8

const (
	textSpan    spanKind = iota
	linkSpan             // text is the label
	addressSpan          // a link whose text is its own address
	mentionSpan          // the operator's, as written
	tableSpan            // text is the table in aligned columns
)

type style uint8

const (
	bold style = 1 << iota
	italic
	struck
	monospace
)

func (s span) with(text string) span {
	s.text = text
	return s
}

// asText gives up what the span does and keeps what it says.
func (s span) asText() span {
	s.kind, s.url = textSpan, ""
	return s
}

// spelledOut shows a link's address after its label.
func (s span) spelledOut() []span {
	address := span{block: s.block, kind: addressSpan, style: s.style &^ monospace, text: s.url, url: s.url}
	return []span{s.asText(), address.asText().with(" ("), address, address.asText().with(")")}
}

type block struct {
	kind blockKind
	// path lists the quotes and list items around the block, outermost first.
	path     []*container
	level    int    // of a heading
	language string // of code
	table    *table // of code that stands for a table
}

type blockKind uint8

const (
	paragraphBlock blockKind = iota
	headingBlock
	codeBlock
	ruleBlock
)

// container is a list item or, with no list, a quote.
type container struct {
	list   *list
	number int
}

type list struct {
	ordered bool
}

func (c *container) isQuote() bool { return c.list == nil }

func quoted(path []*container) bool { return slices.ContainsFunc(path, (*container).isQuote) }

// sharedDepth counts the containers that two paths have in common.
func sharedDepth(a, b []*container) int {
	depth := 0
	for depth < min(len(a), len(b)) && a[depth] == b[depth] {
		depth++
	}
	return depth
}

// runs yields the stretches of neighbouring spans that have the same key.
func runs[K comparable](spans []span, key func(span) K) iter.Seq2[K, []span] {
	return func(yield func(K, []span) bool) {
		for rest := spans; len(rest) > 0; {
			first, n := key(rest[0]), 1
			for n < len(rest) && key(rest[n]) == first {
				n++
			}
			if !yield(first, rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

func blocks(spans []span) iter.Seq2[*block, []span] {
	return runs(spans, func(s span) *block { return s.block })
}
