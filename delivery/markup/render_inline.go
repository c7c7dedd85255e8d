package markup

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Parsers disagree on "\\|", so a backslash never stands before the pipe's own.
var escapePipes = strings.NewReplacer(`\|`, `\`+joiner+`\|`, "|", `\|`).Replace

// lines renders a paragraph. Marks are closed on the line that opens them.
func (d *dialect) lines(spans []span) []string {
	var (
		lines []string
		line  []span
	)
	for _, s := range spans {
		for {
			text, rest, broken := strings.Cut(s.text, "\n")
			line = appendText(line, s.with(text))
			if !broken {
				break
			}
			lines, line, s.text = append(lines, d.line(line, false)), line[:0], rest
		}
	}
	return append(lines, d.line(line, false))
}

func (d *dialect) cell(c cell) string {
	_, spans, _ := trim(c)
	return d.line(spans, d.layout == nestedLayout)
}

func (d *dialect) line(spans []span, betweenPipes bool) string {
	indent, spans, _ := trim(spans)
	if len(spans) == 0 {
		return ""
	}
	spans = d.adapt(spans)
	if betweenPipes {
		for i, s := range spans {
			if s.style&monospace != 0 {
				spans[i].text = escapePipes(s.text)
			}
		}
	}
	width := utf8.RuneCountInString(indent) + 3*strings.Count(indent, "\t")
	return strings.Repeat(d.indent, width) + string(d.emphasize(make([]byte, 0, 128), spans, 0, ' '))
}

// trim takes the white space off both ends of spans, and leaves the given ones unchanged.
func trim(spans []span) (before string, inner []span, after string) {
	start, end := 0, len(spans)
	for start < end && isBlank(spans[start].text) {
		start++
	}
	for start < end && isBlank(spans[end-1].text) {
		end--
	}
	before, inner, after = textOf(spans[:start]), spans[start:end], textOf(spans[end:])
	if len(inner) == 0 {
		return before, nil, after
	}
	first, last := inner[0].text, inner[len(inner)-1].text
	left := len(first) - len(strings.TrimLeftFunc(first, unicode.IsSpace))
	right := len(strings.TrimRightFunc(last, unicode.IsSpace))
	if left > 0 || right < len(last) {
		inner = slices.Clone(inner)
		inner[len(inner)-1].text = last[:right]
		inner[0].text = inner[0].text[left:]
	}
	return before + first[:left], inner, last[right:] + after
}

// adapt returns a line's spans with only the styles and mentions that the dialect has. Text that
// looks the same is joined first, so that it is judged as the service will see it.
func (d *dialect) adapt(spans []span) []span {
	spans = slices.Clone(spans)
	for i := range spans {
		s := &spans[i]
		if s.kind == mentionSpan && !d.mentions(*s) {
			*s = s.asText()
		}
		if s.kind == mentionSpan && lengthensName(*s, spans[i+1:]) {
			s.text += joiner
		}
		if d.code == nil || s.kind != textSpan && (s.kind != linkSpan || !d.codeLabels) {
			s.style &^= monospace
		}
	}
	adapted := make([]span, 0, len(spans))
	for _, run := range runs(spans, func(s span) span { return span{kind: s.kind, style: s.style} }) {
		if run[0].kind == textSpan {
			adapted = d.appendInert(adapted, run[0].with(textOf(run)))
		} else {
			adapted = append(adapted, run...)
		}
	}
	return adapted
}

// emphasize appends spans with the marks of d.emphasis[level:]. next is the character after them.
func (d *dialect) emphasize(line []byte, spans []span, level int, next rune) []byte {
	if level == len(d.emphasis) {
		return d.appendSpans(line, spans)
	}
	m, rest := d.emphasis[level], spans
	for marked, run := range runs(spans, func(s span) bool { return s.style&(bold<<level) != 0 && m.open != "" }) {
		following := next
		if rest = rest[len(run):]; len(rest) > 0 {
			following = firstRune(rest[0].text)
		}
		if !marked {
			line = d.emphasize(line, run, level+1, following)
			continue
		}
		before, inner, after := trim(run)
		if after != "" {
			following = ' '
		}
		line = append(line, before...)
		start := len(line)
		line = d.emphasize(line, inner, level+1, following)
		if start < len(line) && m.work(line[:start], line[start:], following) {
			line = append(slices.Insert(line, start, []byte(m.open)...), m.close...)
		}
		line = append(line, after...)
	}
	return line
}

// work reports whether the marks would be read as marks around inner. Where they would show
// instead, the style is left out.
func (m marks) work(before, inner []byte, after rune) bool {
	if m.isTag() {
		return true
	}
	mark := []byte(m.open[:1])
	if bytes.HasSuffix(before, mark) || bytes.HasSuffix(inner, mark) || !m.inWords && strings.ContainsRune(slackMarks, after) {
		return false
	}
	edge := func(outside, inside rune) bool { return endsWord(outside) || m.inWords && isLetterOrDigit(inside) }
	first, _ := utf8.DecodeRune(inner)
	return edge(lastRune(before), first) && edge(after, lastRune(inner))
}

func (d *dialect) appendSpans(line []byte, spans []span) []byte {
	for _, s := range spans {
		switch {
		case s.url != "":
			// The space keeps the label from being escaped as the start of a line.
			line = d.link(line, s, string(d.appendText([]byte{' '}, s)[1:]))
		case s.kind == mentionSpan:
			line = append(line, s.text...)
		default:
			line = d.appendText(line, s)
		}
	}
	return line
}

func (d *dialect) appendText(line []byte, s span) []byte {
	code := strings.TrimSpace(s.text)
	if s.style&monospace == 0 || code == "" {
		return d.escape(line, s.text)
	}
	before, after, _ := strings.Cut(s.text, code)
	return append(d.code(append(line, before...), code), after...)
}
