package router

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/hookline/hookline/internal/setting"
)

// redacted takes a value's place, so that a list keeps its indexes and a reader sees the gap.
const redacted = `"[redacted]"`

// minimiser is a route's keep and redact.
type minimiser struct{ keep, redact patterns }

// patterns are what is left of some paths at one place in a payload.
type patterns []path

func newMinimiser(keep, redact []string) (m minimiser, err error) {
	if m.keep, err = parsePatterns(keep); err != nil {
		return m, setting.At(err, "keep")
	}
	m.redact, err = parsePatterns(redact)
	return m, setting.At(err, "redact")
}

func parsePatterns(texts []string) (patterns, error) {
	parsed := make(patterns, len(texts))
	for i, text := range texts {
		var err error
		if parsed[i], err = parsePattern(text); err != nil {
			return nil, setting.At(err, strconv.Itoa(i))
		}
	}
	return parsed, nil
}

// under returns the patterns that go on into the member at key, and whether one ends there.
func (p patterns) under(key gjson.Result) (rest patterns, ends bool) {
	for _, pattern := range p {
		if !pattern[0].matches(key) {
			continue
		}
		if len(pattern) == 1 {
			return nil, true
		}
		rest = append(rest, pattern[1:])
	}
	return rest, false
}

func (m minimiser) apply(payload []byte) []byte {
	if len(m.keep) > 0 {
		payload = m.keep.appendKept(nil, view(payload))
	}
	if len(m.redact) > 0 {
		payload = m.redact.appendRedacted(make([]byte, 0, len(payload)), view(payload))
	}
	return payload
}

func (p patterns) appendKept(out []byte, value gjson.Result) []byte {
	if value.Type != gjson.JSON {
		return append(out, "null"...)
	}
	out = append(out, value.Raw[0])
	gap := 0 // dropped elements; null stands in for them before a kept one, which so keeps its index
	value.ForEach(func(key, member gjson.Result) bool {
		rest, whole := p.under(key)
		if !whole && (len(rest) == 0 || member.Type != gjson.JSON) {
			if key.Type == gjson.Number {
				gap++
			}
			return true
		}
		for ; gap > 0; gap-- {
			out = append(out, "null,"...)
		}
		if out = appendKey(out, key); whole {
			out = append(out, member.Raw...)
		} else {
			out = rest.appendKept(out, member)
		}
		out = append(out, ',')
		return true
	})
	return appendClosing(out, value)
}

func (p patterns) appendRedacted(out []byte, value gjson.Result) []byte {
	if len(p) == 0 || value.Type != gjson.JSON {
		return append(out, value.Raw...)
	}
	out = append(out, value.Raw[0])
	value.ForEach(func(key, member gjson.Result) bool {
		out = appendKey(out, key)
		if rest, whole := p.under(key); whole {
			out = append(out, redacted...)
		} else {
			out = rest.appendRedacted(out, member)
		}
		out = append(out, ',')
		return true
	})
	return appendClosing(out, value)
}

func appendKey(out []byte, key gjson.Result) []byte {
	if key.Type == gjson.Number {
		return out
	}
	return append(append(out, key.Raw...), ':')
}

func appendClosing(out []byte, container gjson.Result) []byte {
	if last := len(out) - 1; out[last] == ',' {
		out = out[:last]
	}
	if container.IsArray() {
		return append(out, ']')
	}
	return append(out, '}')
}

// checkReadable refuses a template that reads what is never stored.
func (m minimiser) checkReadable(t *Template) error {
	for _, p := range t.placeholders {
		if p.eventType {
			continue
		}
		if len(m.keep) > 0 && !slices.ContainsFunc(m.keep, p.path.overlaps) {
			return fmt.Errorf("%s reads what keep leaves out; add its path to keep, or remove the placeholder", p.written)
		}
		if slices.ContainsFunc(m.redact, p.path.within) {
			return fmt.Errorf("%s reads what redact removes; take its path out of redact, or remove the placeholder", p.written)
		}
	}
	return nil
}
