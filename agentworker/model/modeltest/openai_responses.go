package modeltest

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	hooklinev1 "github.com/hookline/hookline/proto/hookline/v1"
)

const (
	leastResponsesCap  = 16
	maxResponsesCallID = 64
	encryptedReasoning = "reasoning.encrypted_content"
)

type responsesRequest struct {
	Model        string          `json:"model"`
	Store        *bool           `json:"store"`
	Stream       bool            `json:"stream"`
	Include      []string        `json:"include"`
	Instructions string          `json:"instructions"`
	Input        []responsesItem `json:"input"`
	Tools        []struct {
		Type string `json:"type"`
		openAIFunction
	} `json:"tools"`
	ToolChoice      string   `json:"tool_choice"`
	MaxOutputTokens int64    `json:"max_output_tokens"`
	Temperature     *float64 `json:"temperature"`
	Reasoning       struct {
		Effort string `json:"effort"`
	} `json:"reasoning"`
	Text *struct {
		Format struct {
			Type string `json:"type"`
			openAISchema
		} `json:"format"`
	} `json:"text"`
}

type responsesItem struct {
	Type    string `json:"type"`
	ID      string `json:"id"`
	Status  string `json:"status"`
	Role    string `json:"role"`
	Phase   string `json:"phase"`
	Content []struct {
		Type        string            `json:"type"`
		Text        string            `json:"text"`
		Annotations []json.RawMessage `json:"annotations"`
	} `json:"content"`
	CallID           string            `json:"call_id"`
	Name             string            `json:"name"`
	Arguments        *string           `json:"arguments"`
	Output           *string           `json:"output"`
	Summary          []json.RawMessage `json:"summary"`
	EncryptedContent string            `json:"encrypted_content"`
}

func readResponses(call *Call) error {
	var request responsesRequest
	if err := decode(call.Body, &request); err != nil {
		return err
	}
	if request.Store == nil || *request.Store {
		return errors.New("store: must be false for an organization with zero data retention")
	}
	if request.MaxOutputTokens != 0 && request.MaxOutputTokens < leastResponsesCap {
		return fmt.Errorf("max_output_tokens: must be %d or more", leastResponsesCap)
	}
	call.model, call.System, call.NoMoreTools = request.Model, request.Instructions, request.ToolChoice == "none"
	call.MaxOutputTokens, call.Temperature, call.ReasoningEffort = request.MaxOutputTokens, request.Temperature, request.Reasoning.Effort
	for i, tool := range request.Tools {
		if tool.Type != "function" || tool.Strict == nil {
			return fmt.Errorf("tools[%d] needs the type function, and strict", i)
		}
		call.Tools = append(call.Tools, tool.tool())
	}
	for i, item := range request.Input {
		if err := item.read(call); err != nil {
			return fmt.Errorf("input[%d]: %w", i, err)
		}
	}
	if request.Text != nil {
		return request.Text.Format.read(call, request.Text.Format.Type)
	}
	return nil
}

func (item responsesItem) read(call *Call) error {
	text, kind := "", ""
	for _, part := range item.Content {
		text, kind = text+part.Text, part.Type
	}
	switch {
	case len(item.CallID) > maxResponsesCallID:
		return errors.New("the call_id is too long")
	case item.Type == "message" && item.Role == "user" && kind == "input_text":
		call.addUser(text)
	case item.Type == "message" && item.Role == "assistant" && kind == "output_text":
		call.open(hooklinev1.Role_ROLE_ASSISTANT).Text += text
	case item.Type == "function_call" && item.Arguments != nil:
		call.addCall(item.CallID, item.Name, *item.Arguments)
	case item.Type == "function_call_output" && item.Output != nil:
		call.addOutput(item.CallID, *item.Output)
	case item.Type == "reasoning" && item.Summary != nil:
		thinking, _ := base64.StdEncoding.DecodeString(item.EncryptedContent) // what is no base64 fails the next check
		if item.ID != "rs_"+seal(string(thinking)) {
			return fmt.Errorf("the encrypted content of %q could not be verified, and items are not persisted", item.ID)
		}
		call.open(hooklinev1.Role_ROLE_ASSISTANT).Native = thinking
	default:
		return fmt.Errorf("the item of type %q lacks a field, or has the wrong kind of content", item.Type)
	}
	return nil
}

func writeResponses(a Answer, call Call) object {
	output := []object{}
	if a.Thinking != "" {
		item := object{"type": "reasoning", "id": "rs_" + seal(a.Thinking), "summary": []object{}}
		if slices.ContainsFunc(gjson.GetBytes(call.Body, "include").Array(), func(r gjson.Result) bool { return r.Str == encryptedReasoning }) {
			item["encrypted_content"] = []byte(a.Thinking)
		}
		output = append(output, item)
	}
	part := object{"type": "output_text", "text": a.Text, "annotations": []object{}}
	if a.Refusal != "" {
		part = object{"type": "refusal", "refusal": a.Refusal}
	}
	if a.Text != "" || a.Refusal != "" {
		output = append(output, object{"type": "message", "id": "msg_" + rand.Text(), "status": "completed", "role": "assistant", "content": []object{part}})
	}
	for _, made := range a.Calls {
		output = append(output, object{
			"type": "function_call", "id": "fc_" + rand.Text(), "status": "completed",
			"call_id": made.GetId(), "name": made.GetName(), "arguments": made.GetArguments(),
		})
	}
	response := object{
		"id": "resp_1", "object": "response", "model": Model, "status": "completed", "error": nil, "incomplete_details": nil,
		"output": output, "usage": a.Usage.openAI("input_tokens", "output_tokens"),
	}
	if a.FinishReason != "" {
		reason := cmp.Or(map[string]string{"length": "max_output_tokens"}[a.FinishReason], a.FinishReason)
		response["status"], response["incomplete_details"] = "incomplete", object{"reason": reason}
	}
	return response
}
