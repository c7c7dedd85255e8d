package markup

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// joiner is invisible and allows no line break. It goes inside a sequence that a service would
	// act on and has no escape for.
	joiner       = "\u2060"
	wordGap      = "\u200b" // ends a word, and takes no room
	softHyphen   = "\u00ad"
	noBreakSpace = "\u00a0"
)

// clean makes text valid UTF-8 whose only control characters are tab and line feed.
func clean(text string) string {
	return strings.Map(func(r rune) rune {
		switch r {
		case '\t':
			return r
		case '\n', '\r', '\v', '\f', '\u0085', '\u2028', '\u2029':
			return '\n'
		case '\ufeff': // parsers skip it, and would see what follows as the start of a line
			return '\u2060'
		}
		if unicode.IsControl(r) {
			return utf8.RuneError
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

var onOneLine = strings.NewReplacer("\n", " ", "\t", " ").Replace

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isAlphanumeric(c byte) bool { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' }

func isLetterOrDigit(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// endsWord holds for what every version of CommonMark takes as space or punctuation.
func endsWord(r rune) bool {
	return r < utf8.RuneSelf && !isAlphanumeric(byte(r)) || unicode.IsSpace(r) || unicode.IsPunct(r) //nolint:gosec // r is ASCII
}

func firstRune(text string) rune {
	r, _ := utf8.DecodeRuneInString(text)
	return r
}

// lastRune counts the start of a line as a space.
func lastRune(line []byte) rune {
	if len(line) == 0 {
		return ' '
	}
	r, _ := utf8.DecodeLastRune(line)
	return r
}

// mayStart reports whether text starts with prefix, or could once the next span is written.
func mayStart(text, prefix string) bool {
	n := min(len(text), len(prefix))
	return text[:n] == prefix[:n]
}
