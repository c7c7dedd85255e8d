package tree

import (
	"regexp"
	"strings"
)

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)

// IsNumber reports whether text is a number as JSON spells it.
func IsNumber(text string) bool { return jsonNumber.MatchString(text) }

// ParseBool reads true and false, and also YAML 1.1's yes, no, on and off, in any case.
func ParseBool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}
