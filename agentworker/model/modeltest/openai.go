package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/hookline/hookline/agentworker/model"
)

// admitOpenAI quotes a wrong key back, as careless servers do.
func admitOpenAI(header http.Header) (Answer, bool) {
	if given := header.Get("Authorization"); given != "Bearer "+Key {
		return Failure(http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided: "+given), false
	}
	return Answer{}, true
}

type openAIFunction struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	Strict      *bool           `json:"strict"`
}

func (f openAIFunction) tool() model.Tool {
	return model.Tool{Name: f.Name, Description: f.Description, Parameters: f.Parameters}
}

type openAISchema struct {
	Name   string          `json:"name"`
	Schema json.RawMessage `json:"schema"`
	Strict bool            `json:"strict"`
}

func (f openAISchema) read(call *Call, kind string) error {
	call.Schema, call.Strict = f.Schema, f.Strict
	var root schema
	err := json.Unmarshal(f.Schema, &root)
	switch {
	case err != nil:
	case kind != "json_schema" || !toolName.MatchString(f.Name):
		err = errors.New("it needs the type json_schema and a name")
	case root.Type != "object":
		err = errors.New("the root must have the type object")
	case f.Strict:
		err = root.checkStrict(requireAll)
	}
	if err != nil {
		return fmt.Errorf("invalid schema for response_format %q: %w", f.Name, err)
	}
	return nil
}

func requireAll(s schema) error {
	for name := range s.Properties {
		if !slices.Contains(s.Required, name) {
			return fmt.Errorf("required must include every key in properties, and lacks %q", name)
		}
	}
	return nil
}

// addOutput undoes the words that stand for a failure in the APIs that have no field for it.
func (c *Call) addOutput(callID, output string) {
	text, failed := strings.CutPrefix(output, "Error: ")
	c.addResult(callID, text, failed)
}

func (u Usage) openAI(input, output string) object {
	if u == (Usage{}) {
		return nil
	}
	return object{
		input: u.Input, output: u.Output, "total_tokens": u.Input + u.Output,
		input + "_details": object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWritten},
	}
}
