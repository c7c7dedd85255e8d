package router

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// key is a template whose text identifies its values: different values never give one text.
// A nil key is one that is not set.
type key struct {
	template *Template
	// escapers holds, for each value but the last, what escapes the character that ends it.
	escapers []*strings.Replacer
}

// parseKey reads a template or a bare path.
func parseKey(text string) (*key, error) {
	if text == "" {
		return nil, nil //nolint:nilnil // a nil key is usable
	}
	source := text
	if !strings.ContainsAny(text, "{}") {
		source = "{" + text + "}"
	}
	template, err := ParseTemplate(source)
	if err != nil {
		return nil, err
	}
	// A mistyped placeholder would be constant text, and merge events that differ only there.
	if slices.ContainsFunc(template.literals, func(literal string) bool { return strings.ContainsAny(literal, "{}") }) {
		return nil, fmt.Errorf(`%#q is not a key; write a path such as order.id, or a template such as "{repo}#{number}"`, text)
	}

	k := &key{template: template}
	for i, p := range template.placeholders {
		if p.group {
			return nil, fmt.Errorf("%s cannot be part of a key; name a field of the payload", p.written)
		}
		if p.limit != 0 {
			return nil, fmt.Errorf("%s has a limit, but a key is never cut; remove the limit", p.written)
		}
		if i == 0 {
			continue
		}
		separator := &template.literals[i]
		if *separator == "" || (*separator)[0] == '\\' {
			*separator = "|" + *separator
		}
		_, size := utf8.DecodeRuneInString(*separator)
		end := (*separator)[:size]
		k.escapers = append(k.escapers, strings.NewReplacer(`\`, `\\`, end, `\`+end))
	}
	return k, nil
}

func (k *key) of(e Event) (string, bool) {
	if k == nil {
		return "", false
	}
	var text strings.Builder
	found := k.template.lookup.find(e.Payload)
	text.WriteString(k.template.literals[0])
	for i, p := range k.template.placeholders {
		part, ok := keyPart(p.value(e, found))
		if !ok {
			return "", false
		}
		if i < len(k.escapers) {
			part = k.escapers[i].Replace(part)
		}
		text.WriteString(part)
		text.WriteString(k.template.literals[i+1])
	}
	return text.String(), true
}

// keyPart returns a value's text, or false if the value identifies nothing.
func keyPart(value gjson.Result) (string, bool) {
	text := oneLine(value)
	switch {
	case value.Type == gjson.Null, strings.TrimSpace(text) == "":
		return "", false
	case value.Type == gjson.JSON:
		return text, text != "{}" && text != "[]"
	case value.Type == gjson.String && resemblesJSON(text):
		return strconv.Quote(text), true
	default:
		return text, true
	}
}

// resemblesJSON reports whether a string needs quotes to differ from a value of another type.
func resemblesJSON(text string) bool {
	_, number := parseDecimal(text)
	return number || text == "true" || text == "false" || strings.ContainsAny(text[:1], `"{[`)
}
