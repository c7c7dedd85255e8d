package model

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// fit is how an API's own parameter can carry a schema.
type fit int

const (
	unfit  fit = iota // not at all
	loose             // as guidance
	strict            // as a rule that the provider enforces
)

// The providers want a name for the schema.
const schemaName = "answer"

func (m *Model) formatFor(request Request) fit {
	// Local servers such as Ollama hold all output to the schema, which leaves no way to call a tool.
	blocksTools := m.cfg.API == defaultAPI && !m.atMaker && len(request.Tools) > 0 && !request.NoMoreTools
	if len(request.Schema) == 0 || blocksTools {
		return unfit
	}
	known, ok := m.fits.get(request.Schema)
	if !ok {
		known = m.api.fit(request.Schema)
		m.fits.set(request.Schema, known)
	}
	return known
}

// instructions is the system prompt. It spells the schema out unless the maker's service gets it as
// a parameter: other servers ignore that, or enforce it without showing it to the model.
func (m *Model) instructions(q question) string {
	if len(q.Schema) == 0 || m.atMaker && q.format != unfit || strings.Contains(q.System, string(q.Schema)) {
		return q.System
	}
	return strings.TrimLeft(q.System+"\n\n", "\n") + SchemaRule(q.Schema)
}

// SchemaRule asks in words for an answer that fits a schema.
func SchemaRule(schema []byte) string {
	return "Your final answer must be JSON alone, with no code fence, and valid against this JSON Schema:\n" + string(schema)
}

// strictRules is the part of JSON Schema that a provider enforces. Both want every object closed.
type strictRules struct {
	keywords []string
	// allRequired forbids optional properties.
	allRequired bool
}

var commonKeywords = []string{
	"$schema", "$defs", "$ref", "title", "description", "type", "enum", "const", "anyOf",
	"properties", "required", "additionalProperties", "items",
}

// admit errs towards false, which costs only the provider's enforcement.
func (r strictRules) admit(schema gjson.Result) bool {
	keywords := schema.Map()
	for keyword := range keywords {
		if !slices.Contains(commonKeywords, keyword) && !slices.Contains(r.keywords, keyword) {
			return false
		}
	}
	types := texts(keywords["type"])
	switch {
	case len(types) == 0 && !keywords["anyOf"].Exists() && !keywords["$ref"].Exists(),
		slices.Contains(types, "array") && !keywords["items"].Exists(),
		slices.Contains(types, "object") && keywords["additionalProperties"].Type != gjson.False:
		return false
	}

	inner, required := keywords["anyOf"].Array(), texts(keywords["required"])
	for name, property := range keywords["properties"].Map() {
		if r.allRequired && !slices.Contains(required, name) {
			return false
		}
		inner = append(inner, property)
	}
	for _, definition := range keywords["$defs"].Map() {
		inner = append(inner, definition)
	}
	if keywords["items"].Exists() {
		inner = append(inner, keywords["items"])
	}
	return !slices.ContainsFunc(inner, func(schema gjson.Result) bool { return !r.admit(schema) })
}

// texts reads a string, or a list of them.
func texts(list gjson.Result) (all []string) {
	for _, item := range list.Array() {
		all = append(all, item.Str)
	}
	return all
}

// fitCache remembers how each schema fits, which is partly learnt from the server's refusals.
type fitCache struct {
	mu   sync.Mutex
	fits map[[sha256.Size]byte]fit
}

const maxCachedFits = 1024

func (c *fitCache) get(schema json.RawMessage) (fit, bool) {
	key := sha256.Sum256(schema)
	c.mu.Lock()
	defer c.mu.Unlock()
	known, ok := c.fits[key]
	return known, ok
}

func (c *fitCache) set(schema json.RawMessage, known fit) {
	key := sha256.Sum256(schema)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fits == nil || len(c.fits) >= maxCachedFits {
		c.fits = map[[sha256.Size]byte]fit{}
	}
	c.fits[key] = known
}
