package model

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	hooklinev1 "github.com/hookline/hookline/proto/hookline/v1"
)

// This file makes earlier turns acceptable to a server. Models write ids, names and arguments that
// servers refuse to be shown again, which would fail the run at its next step.

const (
	noArguments = "{}"
	// The strictest of the APIs' limits.
	maxIDBytes   = 40
	maxNameBytes = 64
)

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

func (m *Model) wrote(turn *hooklinev1.Turn) bool { return turn.GetNativeTo() == m.identity }

func (m *Model) native(turn *hooklinev1.Turn) []byte {
	if !m.wrote(turn) {
		return nil
	}
	return turn.GetNative()
}

// callID spells an id from the assistant's turn by, the same for a call and for its result.
func (m *Model) callID(by *hooklinev1.Turn, id string) string {
	if m.wrote(by) || len(id) <= maxIDBytes && !notInName.MatchString(id) {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return "call_" + hex.EncodeToString(sum[:12])
}

func callName(call *hooklinev1.ToolCall) string {
	name := notInName.ReplaceAllString(call.GetName(), "_")
	if name == "" {
		return "_"
	}
	return name[:min(len(name), maxNameBytes)]
}

func callArguments(call *hooklinev1.ToolCall) string {
	if arguments := call.GetArguments(); strings.HasPrefix(arguments, "{") && json.Valid([]byte(arguments)) {
		return arguments
	}
	return noArguments
}

// resultText marks a failure in words, for the APIs that have no field for it.
func resultText(result *hooklinev1.ToolResult) string {
	if result.GetFailed() {
		return "Error: " + result.GetText()
	}
	return result.GetText()
}

// orPlaceholder stands in for blank text, which some servers refuse.
func orPlaceholder(text string) string {
	if isBlank(text) {
		return "(empty)"
	}
	return text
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
