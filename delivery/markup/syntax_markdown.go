package markup

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
)

// maxFence is far below the 255 backticks at which GitHub's parser stops counting.
const maxFence = 16

// neighbours is what stands on each side of a character. At the end of a span, after is empty and
// anything may follow.
type neighbours struct {
	before []byte
	after  string
}

func (n neighbours) spaceAfter() bool { return strings.HasPrefix(n.after, " ") }

func (n neighbours) inWord() bool {
	return isLetterOrDigit(lastRune(n.before)) && isLetterOrDigit(firstRune(n.after))
}

func (n neighbours) afterItemNumber() bool {
	return 0 < len(n.before) && len(n.before) < 10 && !slices.ContainsFunc(n.before, func(c byte) bool { return !isDigit(c) })
}

// isMarkdown reports whether a character could be read as markup. Escaping no more than that keeps
// the text readable in notifications, which often show the source.
func isMarkdown(c byte, n neighbours) bool {
	switch c {
	case '\\', '`', '*', '~', '[', ']', '|':
		return true
	case '_':
		return !n.inWord()
	case '<':
		return !n.spaceAfter()
	case '>', '-', '+':
		return len(n.before) == 0
	case '#':
		return unicode.IsSpace(lastRune(n.before)) && !isLetterOrDigit(firstRune(n.after))
	case '.', ')':
		return n.afterItemNumber() && (n.after == "" || !isDigit(n.after[0]))
	}
	return false
}

func isCommonMark(c byte, n neighbours) bool {
	if c == '&' {
		return mayStart(strings.TrimLeftFunc(strings.TrimPrefix(n.after, "#"), isLetterOrDigit), ";")
	}
	return isMarkdown(c, n)
}

// isForgeMarkdown adds what only GitHub or GitLab reads.
func isForgeMarkdown(c byte, n neighbours) bool {
	switch c {
	case '$':
		return !n.spaceAfter()
	case '=', ':', ';':
		return len(n.before) == 0
	case '/': // a /command, or an address, which would swallow the backtick of a code span after it
		return len(n.before) == 0 || lastRune(n.before) == ':'
	case '.':
		if bytes.EqualFold(n.before[max(len(n.before)-3, 0):], []byte("www")) { // an address too
			return true
		}
	case '{': // GitLab's {+ inline diff +}
		return mayStart(n.after, "+") || mayStart(n.after, "-")
	}
	return isCommonMark(c, n)
}

func escaping(isMarkup func(byte, neighbours) bool) func([]byte, string) []byte {
	return func(line []byte, text string) []byte {
		for i := range len(text) {
			switch c := text[i]; {
			case isAlphanumeric(c) || !isMarkup(c, neighbours{line, text[i+1:]}):
				line = append(line, c)
			case c == '<': // so that not even a search of the source finds a tag or a comment
				line = append(line, "&lt;"...)
			default:
				line = append(line, '\\', c)
			}
		}
		return line
	}
}

func escapeDiscord(line []byte, text string) []byte {
	for i := range len(text) {
		c, n := text[i], neighbours{line, text[i+1:]}
		if isMarkdown(c, n) {
			line = append(line, '\\')
		}
		line = append(line, c)
		if c == '@' && wouldPing(n) {
			line = append(line, joiner...)
		}
	}
	return line
}

// partBackticks leaves no run of backticks as long as limit.
func partBackticks(code string, limit int) string {
	if !strings.Contains(code, strings.Repeat("`", limit)) {
		return code
	}
	return strings.ReplaceAll(code, "`", "`"+joiner)
}

func markdownCode(line []byte, code string) []byte {
	if lastRune(line) == '`' {
		line = append(line, joiner...)
	}
	if strings.Contains(code, "`") {
		return append(line, "`` "+partBackticks(code, 2)+" ``"...)
	}
	return append(line, "`"+code+"`"...)
}

func discordCode(line []byte, code string) []byte { return markdownCode(line, disarmPings(code)) }

func discordFence(code, language string) string {
	return "```" + language + "\n" + partBackticks(disarmPings(code), 3) + "\n```"
}

func forgeFence(code, language string) string {
	code = partBackticks(code, maxFence)
	fence := "```"
	for strings.Contains(code, fence) {
		fence += "`"
	}
	return fence + language + "\n" + code + "\n" + fence
}

func markdownLink(line []byte, s span, label string) []byte {
	if lastRune(line) == '!' { // it would make an image
		line = append(line[:len(line)-1], `\!`...)
	}
	return append(line, "["+label+"]("+s.url+")"...)
}

func forgeLink(line []byte, s span, label string) []byte {
	if s.kind == addressSpan {
		return append(line, "<"+s.url+">"...)
	}
	return markdownLink(line, s, disarmNames(label))
}

// Discord pings from inside an address too. An escaped letter leads to the same place.
var escapeBroadcasts = strings.NewReplacer("@everyone", "@%65veryone", "@here", "@%68ere").Replace

// discordLink uses angle brackets, which turn the preview off.
func discordLink(line []byte, s span, label string) []byte {
	s.url = "<" + escapeBroadcasts(s.url) + ">"
	if s.kind == addressSpan {
		return append(line, s.url...)
	}
	return markdownLink(line, s, label)
}
