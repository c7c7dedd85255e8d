package markup

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var allowedAddress = regexp.MustCompile(`^(?i:https?://[^/?#]|mailto:.)`)

// safeAddress returns an address that is safe to write in any dialect, or "" if no link may lead there.
func safeAddress(address string) string {
	var escaped strings.Builder
	for _, c := range []byte(address) {
		if isAlphanumeric(c) || strings.IndexByte("-._~:/?#[]@!$&'*+,;=%", c) >= 0 {
			escaped.WriteByte(c)
		} else {
			fmt.Fprintf(&escaped, "%%%02X", c)
		}
	}
	if !allowedAddress.MatchString(escaped.String()) {
		return ""
	}
	return escaped.String()
}

// cutAddress slices text around its first http or https address, if it has one.
func cutAddress(text string) (before, address, after string) {
	for from := 0; ; {
		colon := strings.Index(text[from:], "://")
		if colon < 0 {
			return text, "", ""
		}
		colon += from
		if scheme := schemeLength(text[:colon]); scheme > 0 {
			start, end := colon-scheme, colon+addressLength(text[colon:])
			return text[:start], text[start:end], text[end:]
		}
		from = colon + 1
	}
}

// schemeLength is the length of the "http" or "https" that ends text, or 0.
func schemeLength(text string) int {
	for _, scheme := range [...]string{"http", "https"} {
		start := len(text) - len(scheme)
		if start >= 0 && strings.EqualFold(text[start:], scheme) && (start == 0 || !isAlphanumeric(text[start-1])) {
			return len(scheme)
		}
	}
	return 0
}

// addressLength finds the end of an address in text that starts with "://". The sentence keeps
// its own punctuation and closing brackets.
func addressLength(text string) int {
	brackets := 0
	end := strings.IndexFunc(text, func(r rune) bool {
		switch r {
		case '(', '[', '{':
			brackets++
		case ')', ']', '}':
			brackets--
		case '<', '>', '"', '`', '\\':
			return true
		case standInStart, standInEnd:
			return false
		}
		return brackets < 0 || r <= ' ' || r >= utf8.RuneSelf && !unicode.In(r, unicode.L, unicode.M, unicode.N)
	})
	if end < 0 {
		end = len(text)
	}
	return len(strings.TrimRight(text[:end], ".,:;!?'*_~"))
}
