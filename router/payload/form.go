package payload

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/url"
	"slices"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding"
)

// field is one value of a form, in the body's charset.
type field struct {
	name, content []byte
	file          *file
}

// file stands in the payload for an uploaded file, whose content is not kept.
type file struct {
	Name        string `json:"filename"`
	ContentType string `json:"content_type"`
	Size        int    `json:"size"`
}

var (
	errTooManyFields = fmt.Errorf("the form has more than %d fields; send fewer, or send JSON", MaxFields)
	// The library's own errors quote lines of the body.
	errMultipart = errors.New("invalid multipart form: it is cut short, or does not match the boundary in Content-Type")
)

// opensForm reports whether text starts with a field's name and "=". The name holds nothing
// that JSON or XML would, however broken, and no control character, as Avro or Protobuf would.
func opensForm(text []byte) bool {
	end := bytes.IndexAny(text, `={}"':,<`+whitespace)
	return end > 0 && text[end] == '=' && !bytes.ContainsFunc(text[:end], unicode.IsControl)
}

func parseForm(body []byte, charset encoding.Encoding) ([]byte, error) {
	var fields []field
	for pair := range bytes.SplitSeq(bytes.TrimRight(body, "\r\n"), []byte("&")) {
		if len(pair) == 0 {
			continue
		}
		if len(fields) == MaxFields {
			return nil, errTooManyFields
		}
		rawName, rawContent, _ := bytes.Cut(pair, []byte("="))
		name, nameErr := url.QueryUnescape(string(rawName))
		content, contentErr := url.QueryUnescape(string(rawContent))
		if nameErr != nil || contentErr != nil {
			return nil, fmt.Errorf("invalid form: field %d has a %% without two hex digits; write it as %%25", len(fields)+1)
		}
		fields = append(fields, field{name: []byte(name), content: []byte(content)})
	}
	return formJSON(fields, charset, "payload")
}

func parseMultipart(body []byte, boundary string, charset encoding.Encoding) ([]byte, error) {
	if !bytes.Contains(body, []byte("--"+boundary+"--")) { // the reader takes a cut in a part's header for the end
		return nil, errMultipart
	}
	var fields []field
	reader := multipart.NewReader(bytes.NewReader(body), boundary)
	for {
		part, err := reader.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF means that the body is cut short
			return formJSON(fields, charset, "payload", "data")
		}
		if err != nil {
			return nil, errMultipart
		}
		if len(fields) == MaxFields {
			return nil, errTooManyFields
		}
		next := field{name: []byte(part.FormName())}
		if next.content, err = io.ReadAll(part); err != nil {
			return nil, errMultipart
		}
		if name := part.FileName(); name != "" {
			next.file = &file{Name: name, ContentType: part.Header.Get("Content-Type"), Size: len(next.content)}
		}
		fields = append(fields, next)
	}
}

// formJSON writes a form as an object, unless its only field is an envelope that holds JSON.
func formJSON(fields []field, charset encoding.Encoding, envelopes ...string) ([]byte, error) {
	if len(fields) == 1 && slices.Contains(envelopes, string(fields[0].name)) {
		text, err := toUTF8(fields[0].content, charset)
		if err != nil {
			return nil, err
		}
		if opensContainer(text) {
			if text, err = parseJSON(text); err != nil {
				return nil, fmt.Errorf("form field %s: %w", fields[0].name, err)
			}
			return text, nil
		}
	}

	var names []string
	values := map[string][][]byte{}
	for i, field := range fields {
		name, nameErr := quote(field.name, charset)
		value, valueErr := field.json(charset)
		if nameErr != nil || valueErr != nil {
			return nil, fmt.Errorf("invalid form: field %d has %s", i+1, notUTF8)
		}
		if values[string(name)] == nil {
			names = append(names, string(name))
		}
		values[string(name)] = append(values[string(name)], value)
	}

	members := make([][]byte, len(names))
	for i, name := range names {
		value := values[name][0]
		if len(values[name]) > 1 {
			value = enclose("[", values[name], "]")
		}
		members[i] = append([]byte(name+":"), value...)
	}
	return enclose("{", members, "}"), nil
}

func (f field) json(charset encoding.Encoding) ([]byte, error) {
	if f.file != nil {
		return json.Marshal(f.file, lenient...)
	}
	return quote(f.content, charset)
}

func quote(raw []byte, charset encoding.Encoding) ([]byte, error) {
	text, err := toUTF8(raw, charset)
	if err != nil {
		return nil, err
	}
	return jsontext.AppendQuote(nil, text)
}

func enclose(opening string, items [][]byte, closing string) []byte {
	return slices.Concat([]byte(opening), bytes.Join(items, []byte(",")), []byte(closing))
}
