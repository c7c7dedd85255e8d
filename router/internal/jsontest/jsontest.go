// Package jsontest draws JSON for property tests, and reads it with a second parser to compare with.
package jsontest

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"
)

// Main runs a package's tests with a fixed seed. The -rapid.seed flag picks another.
func Main(m *testing.M) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// Keys are few, so that paths hit and keys repeat. Most have a meaning in some path language.
var Keys = []string{"a", "b", "0", "1", "a.b", "*", "#", "x-y", "é", "@this", `\`}

// Document draws an object or a list as senders may spell it: with spaces, escapes and repeated keys.
func Document() *rapid.Generator[[]byte] {
	return rapid.Custom(func(t *rapid.T) []byte { return []byte(container(t, 3)) })
}

func container(t *rapid.T, depth int) string {
	space := rapid.SampledFrom([]string{"", "", " ", "\r\n\t"})
	object := rapid.IntRange(0, 3).Draw(t, "kind") < 3
	items := make([]string, rapid.SampledFrom([]int{3, 4, 2, 1, 0}).Draw(t, "size"))
	for i := range items {
		if object {
			items[i] = spell(t, rapid.SampledFrom(Keys).Draw(t, "key")) + space.Draw(t, "space") + ":"
		}
		items[i] += space.Draw(t, "space") + value(t, depth-1) + space.Draw(t, "space")
	}
	inside := space.Draw(t, "space") + strings.Join(items, ",")
	if object {
		return "{" + inside + "}"
	}
	return "[" + inside + "]"
}

func value(t *rapid.T, depth int) string {
	switch {
	case depth > 0 && rapid.Bool().Draw(t, "nested"):
		return container(t, depth)
	case rapid.Bool().Draw(t, "string"):
		return spell(t, rapid.StringOfN(rapid.RuneFrom([]rune("ab{}[]\"\\:,\né😀")), 0, 5, -1).Draw(t, "text"))
	default:
		return rapid.SampledFrom([]string{"1", "1.0", "-2e3", "12345678901234567890123", "true", "false", "null"}).Draw(t, "literal")
	}
}

func spell(t *rapid.T, text string) string {
	if rapid.IntRange(0, 15).Draw(t, "escaped") != 7 {
		return Encode(text)
	}
	var escaped strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		fmt.Fprintf(&escaped, `\u%04x`, unit)
	}
	return `"` + escaped.String() + `"`
}

// Decode reads JSON with the standard library, keeping numbers as spelled. It panics on anything else.
func Decode(document []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil || !json.Valid(document) {
		panic(fmt.Sprintf("%q is not JSON", document))
	}
	return value
}

// Encode writes a decoded value with its keys sorted, so that equal values give equal text.
func Encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// Canonical is [Encode] of [Decode].
func Canonical(document []byte) string { return Encode(Decode(document)) }
