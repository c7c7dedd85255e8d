package markup

import (
	"strings"
	"unicode/utf16"
)

// Title returns the document's first line of text without markup. It is at most limit UTF-16
// units, and so at most that many characters, and ends in "…" if it was cut.
func (d *Document) Title(limit int) string {
	for b, spans := range blocks(d.spans) {
		line, _, _ := strings.Cut(strings.TrimSpace(textOf(spans)), "\n")
		if line != "" && b.kind != ruleBlock {
			return shorten(disarmPlain(strings.Join(strings.Fields(line), " ")), limit)
		}
	}
	return ""
}

func shorten(line string, limit int) string {
	if limit < 1 {
		return ""
	}
	if UTF16.Len(line) <= limit {
		return line
	}
	room := limit - 1
	for at, r := range line {
		if room -= utf16.RuneLen(r); room < 0 {
			return strings.TrimSpace(line[:bestBreak(line, at)]) + "…"
		}
	}
	return line
}
