package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// MaxValues bounds the values in a document, each of which the validator holds in memory.
	MaxValues = 500_000
	// MaxDigits bounds a number's length and exponent. The validator computes with exact
	// fractions, so the eight bytes of 1e999999 would cost it a million digits.
	MaxDigits = 1000
)

var (
	errTooManyValues = fmt.Errorf("it has more than %d values, which a schema cannot check; send less at once", MaxValues)
	errHugeNumber    = fmt.Errorf("a number's length or exponent is over %d, which a schema cannot check; send it as a string", MaxDigits)
)

// reader builds the tree that the validator takes, and stops at the limits before spending memory.
type reader struct {
	*jsontext.Decoder
	values int
}

func decode(document []byte) (any, error) {
	// Repeated keys show in the maps, which is cheaper than the decoder's own check.
	r := reader{Decoder: jsontext.NewDecoder(bytes.NewBuffer(document), jsontext.AllowDuplicateNames(true))}
	value, err := r.value()
	if errors.Is(err, errTooManyValues) || errors.Is(err, errHugeNumber) {
		return nil, err
	}
	if err == nil {
		if _, err = r.ReadToken(); errors.Is(err, io.EOF) {
			return value, nil
		}
	}
	return nil, fmt.Errorf("not one valid JSON value with unique keys: see after byte offset %d", r.InputOffset())
}

func (r *reader) value() (any, error) {
	token, err := r.ReadToken()
	if err != nil {
		return nil, err
	}
	if r.values++; r.values > MaxValues {
		return nil, errTooManyValues
	}
	switch token.Kind() {
	case '{':
		return r.object()
	case '[':
		return r.list()
	case '"':
		return token.String(), nil
	case '0':
		return number(token.String())
	case 'n':
		return nil, nil //nolint:nilnil // nil is JSON's null
	default:
		return token.Bool(), nil
	}
}

func (r *reader) object() (map[string]any, error) {
	members := map[string]any{}
	for {
		token, err := r.ReadToken()
		if err != nil || token.Kind() == '}' {
			return members, err
		}
		key := token.String()
		if _, repeated := members[key]; repeated {
			return nil, jsontext.ErrDuplicateName
		}
		if members[key], err = r.value(); err != nil {
			return nil, err
		}
	}
}

func (r *reader) list() ([]any, error) {
	items := []any{}
	for r.PeekKind() != ']' {
		item, err := r.value()
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := r.ReadToken()
	return items, err
}

func number(text string) (json.Number, error) {
	if len(text) > MaxDigits {
		return "", errHugeNumber
	}
	if e := strings.IndexAny(text, "eE"); e >= 0 {
		if exponent, err := strconv.Atoi(text[e+1:]); err != nil || exponent > MaxDigits || exponent < -MaxDigits {
			return "", errHugeNumber
		}
	}
	return json.Number(text), nil
}
