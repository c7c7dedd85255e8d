package modeltest

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	hooklinev1 "github.com/hookline/hookline/proto/hookline/v1"
)

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// checkTurns wants each call answered once, in the very next turn, and the assistant to be next.
func checkTurns(turns []*hooklinev1.Turn) error {
	if len(turns) == 0 || turns[len(turns)-1].GetRole() == hooklinev1.Role_ROLE_ASSISTANT {
		return errors.New("messages: the conversation must end with a user's message or with results")
	}
	seen, open := map[string]bool{}, map[string]bool{}
	for i, turn := range turns {
		for _, result := range turn.GetResults() {
			if !open[result.GetCallId()] {
				return fmt.Errorf("messages.%d: the result %q answers no open call of the turn before", i, result.GetCallId())
			}
			delete(open, result.GetCallId())
		}
		if len(open) > 0 {
			return fmt.Errorf("messages.%d: these calls have no result right after them: %v", i, slices.Sorted(maps.Keys(open)))
		}
		for _, call := range turn.GetCalls() {
			if call.GetId() == "" || seen[call.GetId()] || !toolName.MatchString(call.GetName()) {
				return fmt.Errorf("messages.%d: the call %q of %q needs a unique id and a valid name", i, call.GetId(), call.GetName())
			}
			seen[call.GetId()], open[call.GetId()] = true, true
		}
	}
	return nil
}

func checkTools(call Call) error {
	if call.NoMoreTools && len(call.Tools) == 0 {
		return errors.New("tool_choice: is only allowed when tools are specified")
	}
	names := call.ToolNames()
	for i, tool := range call.Tools {
		var parameters schema
		switch {
		case !toolName.MatchString(tool.Name) || slices.Index(names, tool.Name) != i:
			return fmt.Errorf("tools.%d.name: %q must be unique and match %s", i, tool.Name, toolName)
		case json.Unmarshal(tool.Parameters, &parameters) != nil || !parameters.is("object") || parameters.Properties == nil:
			return fmt.Errorf("tools.%d: the parameters must have the type object, and properties", i)
		}
	}
	return nil
}

// schema is the part of JSON Schema that the rules are about.
type schema struct {
	Type                 any               `json:"type"`
	Ref                  string            `json:"$ref"`
	Defs                 map[string]schema `json:"$defs"`
	AnyOf                []schema          `json:"anyOf"`
	OneOf                []schema          `json:"oneOf"`
	Not                  *schema           `json:"not"`
	Items                *schema           `json:"items"`
	Properties           map[string]schema `json:"properties"`
	Required             []string          `json:"required"`
	AdditionalProperties any               `json:"additionalProperties"`
	Minimum              *float64          `json:"minimum"`
	MaxLength            *int              `json:"maxLength"`
}

// UnmarshalJSON also takes true and false, which are schemas too.
func (s *schema) UnmarshalJSON(raw []byte) error {
	type plain schema
	if raw[0] != '{' {
		return nil
	}
	return json.Unmarshal(raw, (*plain)(s))
}

func (s *schema) is(kind string) bool {
	kinds, _ := s.Type.([]any)
	return s.Type == kind || slices.Contains(kinds, any(kind))
}

// checkStrict holds every part of s to the rules of all strict modes, and to one provider's own.
func (s *schema) checkStrict(own func(schema) error) error {
	switch {
	case s.Type == nil && s.Ref == "" && s.AnyOf == nil:
		return errors.New("a schema must have a type")
	case s.OneOf != nil || s.Not != nil:
		return errors.New("oneOf and not are not permitted")
	case s.is("object") && s.AdditionalProperties != false:
		return errors.New("additionalProperties is required to be supplied and to be false")
	case s.is("array") && s.Items == nil:
		return errors.New("an array must have items")
	}
	inner := slices.Concat(s.AnyOf, slices.Collect(maps.Values(s.Properties)), slices.Collect(maps.Values(s.Defs)))
	if s.Items != nil {
		inner = append(inner, *s.Items)
	}
	errs := []error{own(*s)}
	for _, part := range inner {
		errs = append(errs, part.checkStrict(own))
	}
	return errors.Join(errs...)
}

// seal signs reasoning, so that a change to it is noticed.
func seal(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
