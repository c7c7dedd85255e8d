package markup

import (
	"regexp"
	"strings"
)

var (
	// reference matches #12, GitLab's !12 and &12, and GH-12, which leave a note on what they name.
	reference = regexp.MustCompile(`[#!&][0-9]|(?i:GH|GL)-[0-9]`)
	imageTag  = regexp.MustCompile(`(?i)<(img|image|svg)`)

	disarmNames = strings.NewReplacer("@", "@"+joiner).Replace
	partOpeners = strings.NewReplacer("{{", "{"+joiner+"{", "{%", "{"+joiner+"%", "{#", "{"+joiner+"#").Replace
)

func hasName(word string) bool { return strings.Contains(word, "@") }

func hasScheme(word string) bool { return strings.Contains(word, "://") }

func hasReference(word string) bool {
	return strings.ContainsAny(word, "#!&-") && reference.MatchString(word)
}

// wouldPing judges an "@" for Slack and Discord.
func wouldPing(n neighbours) bool {
	return lastRune(n.before) == '<' ||
		mayStart(n.after, "everyone") || mayStart(n.after, "here") || mayStart(n.after, "channel")
}

func disarmPings(text string) string {
	if !hasName(text) {
		return text
	}
	var out []byte
	for i := range len(text) {
		out = append(out, text[i])
		if text[i] == '@' && wouldPing(neighbours{out[:len(out)-1], text[i+1:]}) {
			out = append(out, joiner...)
		}
	}
	return string(out)
}

// disarmTemplates goes over the text twice, because openers overlap in "{{{" and "{{%".
func disarmTemplates(text string) string {
	if !strings.Contains(text, "{") {
		return text
	}
	return partOpeners(partOpeners(text))
}

// disarmPlain is for Home Assistant, which may take text for a template, and whose own
// notifications read Markdown.
func disarmPlain(text string) string {
	text = strings.ReplaceAll(disarmTemplates(text), "![", "!"+joiner+"[")
	if strings.Contains(text, "<") {
		text = imageTag.ReplaceAllString(text, "<"+joiner+"$1")
	}
	return text
}

// appendInert appends text with each word that the service would act on as code, where it is
// harmless and can still be copied.
func (d *dialect) appendInert(spans []span, s span) []span {
	if d.acts == nil || s.style&monospace != 0 || !d.acts(s.text) {
		return appendText(spans, s)
	}
	code, done := s, 0
	code.style |= monospace
	for start := 0; start < len(s.text); {
		end := start
		for end < len(s.text) && ' ' < s.text[end] && s.text[end] <= '~' && s.text[end] != '`' {
			end++
		}
		opened := strings.TrimLeft(s.text[start:end], `("'`)
		if word := strings.TrimRight(opened, `.,:;!?)"'`); d.acts(word) {
			at := end - len(opened)
			spans = appendText(appendText(spans, s.with(s.text[done:at])), code.with(word))
			done = at + len(word)
		}
		start = end + 1
	}
	return appendText(spans, s.with(s.text[done:]))
}

func appendText(spans []span, s span) []span {
	if s.text == "" {
		return spans
	}
	return append(spans, s)
}
