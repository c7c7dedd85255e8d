package model

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// Tool is what a model is told about a tool.
type Tool struct {
	// Name has 64 letters, digits, underscores and hyphens at most.
	Name        string
	Description string
	// Parameters is the JSON Schema of an object, or empty for a tool that takes nothing.
	Parameters json.RawMessage
}

// parameters adds the two keywords that providers require, and that JSON Schema does not.
func (t Tool) parameters() json.RawMessage {
	var missing []string
	if !gjson.GetBytes(t.Parameters, "type").Exists() {
		missing = append(missing, `"type":"object"`)
	}
	if !gjson.GetBytes(t.Parameters, "properties").Exists() {
		missing = append(missing, `"properties":{}`)
	}
	if missing == nil {
		return t.Parameters
	}
	gjson.ParseBytes(t.Parameters).ForEach(func(key, value gjson.Result) bool {
		if key.Type == gjson.String {
			missing = append(missing, key.Raw+":"+value.Raw)
		}
		return true
	})
	return json.RawMessage("{" + strings.Join(missing, ",") + "}")
}

// toolChoice is empty without tools, since servers then refuse it.
func (q question) toolChoice() string {
	if q.NoMoreTools && len(q.Tools) > 0 {
		return "none"
	}
	return ""
}
