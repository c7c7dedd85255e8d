package markup

import "strings"

// builder collects spans. What goes through it is clean, and its links are allowed ones.
type builder struct {
	spans []span
	block *block
	// oneLine is set in a heading, a table cell or a link's label, where blocks and lines run together.
	oneLine bool
}

func (b *builder) start(next block) {
	if b.oneLine {
		b.add(span{text: " "})
		return
	}
	b.block = &next
}

func (b *builder) add(s span) {
	s.block, s.text = b.block, clean(s.text)
	if b.oneLine {
		s.text = onOneLine(s.text)
	}
	if s.text != "" {
		b.spans = append(b.spans, s)
	}
}

// literal adds text as it is, with links for the addresses in it.
func (b *builder) literal(text string, look style) {
	for text != "" {
		before, address, after := cutAddress(text)
		b.add(span{style: look, text: before})
		b.address(address, look)
		text = after
	}
}

// address adds text that is its own link, where a link may lead there.
func (b *builder) address(address string, look style) {
	if address == "" {
		return
	}
	s := span{kind: addressSpan, style: look, text: onOneLine(clean(address)), url: safeAddress(address)}
	if s.url == "" {
		s = s.asText()
	}
	b.add(s)
}

// link adds a label that leads to an address. The label keeps the styles that all of it has.
func (b *builder) link(label []span, address string, look style) {
	text := strings.TrimSpace(textOf(label))
	if text == "" || text == address {
		b.address(address, look)
		return
	}
	s := span{kind: linkSpan, style: label[0].style, text: text, url: safeAddress(address)}
	for _, piece := range label {
		s.style &= piece.style
	}
	switch {
	case address == "":
		b.add(s.asText())
	case s.url == "":
		b.add(s.asText())
		b.add(span{style: look, text: " (" + address + ")"})
	case strings.Contains(text, "://"): // one address must not pose as another
		for _, piece := range s.spelledOut() {
			b.add(piece)
		}
	default:
		b.add(s)
	}
}

func textOf(spans []span) string {
	if len(spans) == 1 {
		return spans[0].text
	}
	var text strings.Builder
	for _, s := range spans {
		text.WriteString(s.text)
	}
	return text.String()
}
