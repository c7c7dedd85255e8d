package markup

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// Marks in a splitter's outline. Clean text has neither.
const (
	endOfBlock   = "\f"
	endOfHeading = "\v" // not among the breaks, so a heading stays with what follows it
)

// breaks lists where to end a part, best first.
var breaks = [...]string{endOfBlock, "\n", ". ", "。", " "}

// Split renders the document as messages that each keep to the limit and are well-formed alone.
// The same arguments always give the same parts. No part is blank, so a blank document has none.
//
// A link, mention or table is cut only if no part could hold it, and is then shown as text.
// A limit under 64 may be too small for a single escaped character, which then exceeds it.
func (d *Document) Split(dialect Dialect, limit Limit) []string {
	whole := d.Render(dialect)
	if whole == "" {
		return nil
	}
	s := splitter{dialect: dialects[dialect], limit: limit}
	if limit.Max <= 0 || s.fits(whole) {
		return []string{whole}
	}
	s.lay(d.spans)
	var parts []string
	for from := 0; from < len(s.outline); {
		var part string
		if part, from = s.next(from); part != "" {
			parts = append(parts, part)
		}
	}
	return parts
}

// splitter finds each part by rendering stretches of the document and measuring them, so it needs
// to know nothing of what a dialect's markup costs.
type splitter struct {
	dialect *dialect
	limit   Limit
	spans   []span
	// outline is the text of all spans, with filler for those that must stay whole.
	outline string
	// starts holds each span's offset in outline.
	starts []int
}

func (s *splitter) fits(part string) bool { return s.size(part) <= s.limit.Max }

// size is how much of the limit a part uses: its length, or its share of the elements if that is more.
func (s *splitter) size(part string) int {
	size := s.limit.Unit.Len(part)
	if most := s.dialect.maxElements; most > 0 {
		share := float64(strings.Count(part, "</")) / float64(most)
		size = max(size, int(math.Ceil(share*float64(s.limit.Max))))
	}
	return size
}

func (s *splitter) lay(spans []span) {
	s.spans = make([]span, 0, len(spans))
	for _, sp := range spans {
		s.add(sp)
	}
	var outline strings.Builder
	s.starts = make([]int, 0, len(s.spans))
	for b, run := range blocks(s.spans) {
		for _, sp := range run {
			s.starts = append(s.starts, outline.Len())
			if sp.kind == textSpan {
				outline.WriteString(sp.text)
			} else {
				outline.WriteString(strings.Repeat("x", max(len(sp.text), len(sp.url))))
			}
		}
		if b.kind == headingBlock {
			outline.WriteString(endOfHeading)
		} else {
			outline.WriteString(endOfBlock)
		}
	}
	s.outline = outline.String()
}

// add appends a span, as text if it would have to stay whole and cannot.
func (s *splitter) add(sp span) {
	switch {
	case sp.kind == textSpan || s.fits(s.dialect.render([]span{sp}, nil)):
		s.spans = append(s.spans, sp)
	case sp.kind == linkSpan:
		for _, piece := range sp.spelledOut() {
			s.add(piece)
		}
	default:
		s.spans = append(s.spans, sp.asText())
	}
}

// next returns the part that starts at from, and where the one after it starts.
func (s *splitter) next(from int) (string, int) {
	part, reach := s.longest(from)
	if reach == from { // not even one character fits with its styles and containers
		_, size := utf8.DecodeRuneInString(s.outline[from:])
		return s.dialect.render([]span{{block: &block{}, text: s.outline[from : from+size]}}, nil), from + size
	}
	if left := len(s.outline) - reach; left <= (reach-from)/4 { // it may fit in the room that is left
		if rest := s.render(from, len(s.outline)); s.fits(rest) {
			return rest, len(s.outline)
		}
	}
	if end := from + bestBreak(s.outline[from:], reach-from); end < reach {
		// Less text can need more markup, as when a cut leaves a word that must be disarmed.
		if shorter := s.render(from, end); s.fits(shorter) {
			return shorter, end
		}
	}
	return part, reach
}

// longest finds a stretch that fills at least nine tenths of the limit, or the longest that fits.
func (s *splitter) longest(from int) (part string, reach int) {
	reach = from
	tooFar := len(s.outline) + 1
	for length, tries := s.limit.Max, 0; ; tries++ {
		end := s.characterEnd(min(max(from+length, reach+1), len(s.outline)))
		if end >= tooFar {
			if end = s.characterEnd(reach + 1); end >= tooFar {
				return part, reach
			}
		}
		text := s.render(from, end)
		size := s.size(text)
		if size > s.limit.Max {
			tooFar = end
		} else if part, reach = text, end; end == len(s.outline) || 10*size >= 9*s.limit.Max {
			return part, reach
		}
		// Guess by proportion. Where the text is too uneven for that, double or halve.
		switch length = end - from; {
		case tries < 2 && 4*size > s.limit.Max:
			length = min(int(0.97*float64(length)*float64(s.limit.Max)/float64(size)), tooFar-from-utf8.UTFMax)
		case tooFar > len(s.outline):
			length *= 2
		default:
			length = (reach+tooFar)/2 - from
		}
	}
}

func (s *splitter) characterEnd(offset int) int {
	for offset < len(s.outline) && !utf8.RuneStart(s.outline[offset]) {
		offset++
	}
	return offset
}

// render writes outline[from:to]. A span that must stay whole goes to the part that has its start.
func (s *splitter) render(from, to int) string {
	first, _ := slices.BinarySearch(s.starts, from)
	last, _ := slices.BinarySearch(s.starts, to)
	spans := make([]span, 0, last-first+1)
	var begun []*container
	if first > 0 {
		first--
		begun = s.spans[first].block.path
	}
	for i := first; i < last; i++ {
		sp, start := s.spans[i], s.starts[i]
		if sp.kind == textSpan {
			spans = appendText(spans, sp.with(sp.text[min(max(from-start, 0), len(sp.text)):min(to-start, len(sp.text))]))
		} else if start >= from {
			spans = append(spans, sp)
		}
	}
	return s.dialect.render(spans, begun)
}

// bestBreak returns where to cut text, at or before reach. It gives up no more than half.
func bestBreak(text string, reach int) int {
	for _, mark := range breaks {
		if at := strings.LastIndex(text[reach/2:reach], mark); at >= 0 {
			return reach/2 + at + len(mark)
		}
	}
	// One more character shows whether the last cluster is complete.
	window, end, state := text[:min(reach+utf8.UTFMax, len(text))], 0, -1
	for {
		var cluster string
		cluster, window, _, state = uniseg.FirstGraphemeClusterInString(window, state)
		if cluster == "" || end+len(cluster) > reach {
			break
		}
		end += len(cluster)
	}
	if end == 0 {
		return reach
	}
	return end
}
