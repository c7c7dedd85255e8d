package markup

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// A stand-in is a value's number between two noncharacters, which Markdown reads as a word.
const (
	standInStart = '\ufdd0'
	standInEnd   = '\ufdd1'
)

var standIn = regexp.MustCompile(string(standInStart) + `([0-9]+)` + string(standInEnd))

// Composer makes one document from an operator's template and untrusted values. The template is
// parsed with stand-ins, and the values go in afterwards, so none can change its structure.
// The zero value is ready to use.
type Composer struct {
	values []value
}

type value struct {
	text     string
	markdown bool
}

// Text returns a stand-in for a value that is shown as it is.
func (c *Composer) Text(text string) string { return c.add(value{text: text}) }

// Markdown returns a stand-in for untrusted Markdown. In the template's code it is shown as
// written, and in a heading, table cell or link label it is put on one line.
func (c *Composer) Markdown(markdown string) string {
	return c.add(value{text: markdown, markdown: true})
}

// Parse reads the operator's Markdown, in which mentions are live, and puts the values in.
func (c *Composer) Parse(template string) *Document {
	r := reader{out: new(builder), composer: c}
	r.read(templateParser(), template)
	return &Document{spans: r.out.spans}
}

func (c *Composer) add(v value) string {
	c.values = append(c.values, v)
	return string(standInStart) + strconv.Itoa(len(c.values)-1) + string(standInEnd)
}

// expand passes on the template's own words and its values, in order. A value is never searched
// for stand-ins.
func (c *Composer) expand(template string, words func(string), put func(value)) {
	done := 0
	for _, match := range standIn.FindAllStringSubmatchIndex(template, -1) {
		if n, err := strconv.Atoi(template[match[2]:match[3]]); err == nil && n < len(c.values) {
			words(template[done:match[0]])
			put(c.values[n])
			done = match[1]
		}
	}
	words(template[done:])
}

// fill puts the values in as they are. A nil Composer has none.
func (c *Composer) fill(template string) string {
	return c.fillWith(template, func(text string, _ bool) string { return text })
}

// fillAddress percent-escapes the values in an address. One that starts it, as in
// [Runbook]({runbook_url}), is the address itself, and is checked like any other.
func (c *Composer) fillAddress(template string) string {
	whole := strings.HasPrefix(template, string(standInStart))
	return c.fillWith(template, func(text string, first bool) string {
		if whole && first {
			return strings.TrimSpace(text)
		}
		return strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
	})
}

func (c *Composer) fillWith(template string, escape func(text string, first bool) string) string {
	if c == nil {
		return template
	}
	var filled strings.Builder
	first := true
	c.expand(template, func(words string) { filled.WriteString(words) }, func(v value) {
		filled.WriteString(escape(clean(v.text), first))
		first = false
	})
	return filled.String()
}

func (r *reader) templateText(text string) {
	for text != "" {
		before, address, after := cutAddress(text)
		r.composer.expand(before, func(words string) { r.out.add(span{style: r.style, text: words}) }, r.value)
		r.out.address(r.composer.fillAddress(address), r.style)
		text = after
	}
}

func (r *reader) value(v value) {
	if !v.markdown {
		r.out.literal(v.text, r.style)
		return
	}
	home := r.out.block
	inner := reader{out: r.out, path: r.path, style: r.style, joins: true}
	inner.read(untrustedParser(), v.text)
	if r.out.block != home {
		r.start(block{})
	}
}
