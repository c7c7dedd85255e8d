package markup

import (
	"unicode/utf16"
	"unicode/utf8"
)

// Limit is the most that one message may hold, markup included. The zero Limit is no limit.
type Limit struct {
	Max  int
	Unit Unit
}

// Unit is what a service counts.
type Unit uint8

const (
	Bytes Unit = iota
	CodePoints
	UTF16
	// JSONBytes counts the bytes between the quotes of a JSON string, with <, > and & escaped as
	// encoding/json does by default.
	JSONBytes
)

// Len measures text.
func (u Unit) Len(text string) int {
	n := 0
	switch u {
	case Bytes:
		n = len(text)
	case CodePoints:
		n = utf8.RuneCountInString(text)
	case UTF16:
		for _, r := range text {
			n += utf16.RuneLen(r)
		}
	case JSONBytes:
		for _, r := range text {
			n += jsonLen(r)
		}
	}
	return n
}

func jsonLen(r rune) int {
	switch r {
	case '"', '\\', '\b', '\f', '\n', '\r', '\t':
		return len(`\n`)
	case '<', '>', '&', '\u2028', '\u2029':
		return len(`\u0000`)
	}
	if r < ' ' {
		return len(`\u0000`)
	}
	return utf8.RuneLen(r)
}
