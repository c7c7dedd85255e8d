// Package payload turns a request body, as senders really send it, into JSON.
package payload

import (
	"bytes"
	"fmt"
	"mime"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxDepth is how deeply objects and lists may nest.
	MaxDepth = 128
	// MaxFields is how many fields a form may have.
	MaxFields = 10_000
)

const whitespace = " \t\r\n"

// Parse returns the payload of a body as valid UTF-8 JSON in which no object repeats a key, so
// that every later reader sees the same values. A body that is so already is returned, not copied.
//
// An error is fit to show to the sender and to log: it quotes one character of the body at most.
func Parse(contentType string, body []byte) ([]byte, error) {
	// A malformed Content-Type counts as none, because the body says most of what it is.
	mediaType, params, _ := mime.ParseMediaType(contentType)
	charset, err := charsetNamed(params["charset"])
	if err != nil {
		return nil, err
	}
	text, err := toUTF8(body, charset)
	if err != nil {
		return nil, err
	}

	switch {
	case len(bytes.TrimLeft(text, whitespace)) == 0:
		return []byte("{}"), nil
	case opensContainer(text), strings.HasSuffix(mediaType, "json"):
		return parseJSON(text)
	case mediaType == "multipart/form-data":
		return parseMultipart(body, params["boundary"], charset)
	case opensForm(text):
		return parseForm(bytes.TrimPrefix(body, []byte(byteOrderMark)), charset)
	default:
		return parseJSON(text)
	}
}

func opensContainer(text []byte) bool {
	text = bytes.TrimLeft(text, whitespace)
	return len(text) > 0 && (text[0] == '{' || text[0] == '[')
}

const byteOrderMark = "\uFEFF"

// charsetNamed returns [encoding.Nop] for UTF-8, whose own decoder would hide bad bytes.
func charsetNamed(name string) (encoding.Encoding, error) {
	if name == "" {
		return encoding.Nop, nil
	}
	charset, err := htmlindex.Get(name)
	if err != nil {
		return nil, fmt.Errorf("unknown charset %.40q in Content-Type; send UTF-8", name)
	}
	if charset == unicode.UTF8 {
		return encoding.Nop, nil
	}
	return charset, nil
}

func toUTF8(raw []byte, charset encoding.Encoding) ([]byte, error) {
	if charset == encoding.Nop && utf8.Valid(raw) { // spares the copy
		return bytes.TrimPrefix(raw, []byte(byteOrderMark)), nil
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(charset.NewDecoder()), raw)
	if err != nil {
		return nil, fmt.Errorf("the body is not in its stated charset: %w", err)
	}
	return text, nil
}
