package config

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/hookline/hookline/internal/config/tree"
)

// doubtfulNumber matches what some YAML readers take for a number and JSON does not: 0123, +1, 0x1F, 1_000, .5.
var doubtfulNumber = regexp.MustCompile(`^[-+]?(0x[\dA-Fa-f]+|0o[0-7]+|(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?)$`)

// json appends node as JSON, with its keys in order and its numbers as spelled.
func (d *decoder) json(out []byte, node *tree.Node, path []string) []byte {
	switch node.Kind {
	case tree.Scalar:
		return d.jsonScalar(out, node, path)
	case tree.List:
		out = append(out, '[')
		for index, item := range node.Items {
			out = d.json(separate(out, index), item, under(path, strconv.Itoa(index)))
		}
		return append(out, ']')
	case tree.Map:
		out = append(out, '{')
		for index, entry := range d.entries(node, path) {
			out = append(appendString(separate(out, index), entry.Key), ':')
			out = d.json(out, entry.Value, under(path, entry.Key))
		}
		return append(out, '}')
	default:
		return append(out, "null"...)
	}
}

// jsonScalar types a value without quotes by its look, after references are replaced.
func (d *decoder) jsonScalar(out []byte, node *tree.Node, path []string) []byte {
	text, _ := d.text(node, path, false)
	lower := strings.ToLower(text)
	switch {
	case !node.Plain:
	case tree.IsNumber(text):
		return append(out, text...)
	case lower == "true" || lower == "false":
		return append(out, lower...)
	case doubtfulNumber.MatchString(text):
		d.addf(node.Line, path, "%q could be a number or text; put it in quotes, or write the number as JSON does", text)
	}
	return appendString(out, text)
}

func separate(out []byte, index int) []byte {
	if index == 0 {
		return out
	}
	return append(out, ',')
}

func appendString(out []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // a string always marshals
	return append(out, quoted...)
}
