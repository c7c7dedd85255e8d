package model

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/hookline/hookline/internal/fault"
	"github.com/hookline/hookline/internal/outbound"
	"github.com/hookline/hookline/internal/setting"
	hooklinev1 "github.com/hookline/hookline/proto/hookline/v1"
)

// openAIChat speaks Chat Completions. It sends only the model and the messages, because servers
// agree on no other parameter.
type openAIChat struct {
	model       string
	endpoint    *outbound.Endpoint
	options     []option.RequestOption
	completions openai.ChatCompletionService
}

// chatCompletion is the part of an answer that is used. The SDK's own type allocates far more.
type chatCompletion struct {
	Choices []chatChoice `json:"choices"`
	Usage   struct {
		PromptTokens     int64 `json:"prompt_tokens"`
		CompletionTokens int64 `json:"completion_tokens"`
	} `json:"usage"`
}

type chatChoice struct {
	FinishReason string `json:"finish_reason"`
	Message      struct {
		Content   string     `json:"content"`
		Refusal   string     `json:"refusal"`
		ToolCalls []struct{} `json:"tool_calls"`
	} `json:"message"`
}

func openOpenAIChat(cfg Config, endpoint *outbound.Endpoint) (provider, error) {
	if strings.HasSuffix(strings.TrimRight(endpoint.URL().Path, "/"), "/chat/completions") {
		return nil, setting.Errorf("base_url", "ends in /chat/completions, which is added to it; remove that part")
	}
	options := openAIOptions(cfg, endpoint)
	return &openAIChat{
		model: cfg.Model, endpoint: endpoint, options: options, completions: openai.NewChatCompletionService(options...),
	}, nil
}

func (c *openAIChat) probe(ctx context.Context) error {
	return listOpenAIModels(ctx, c.endpoint, c.options)
}

func (c *openAIChat) ask(ctx context.Context, request Request) (Answer, error) {
	params := openai.ChatCompletionNewParams{Model: c.model}
	if request.System != "" {
		params.Messages = append(params.Messages, openai.SystemMessage(request.System))
	}
	params.Messages = append(params.Messages, openai.UserMessage(request.Prompt))

	var body []byte
	if _, err := c.completions.New(ctx, params, option.WithResponseBodyInto(&body)); err != nil {
		return Answer{}, err
	}
	var completion chatCompletion
	if err := json.Unmarshal(body, &completion); err != nil || completion.Choices == nil {
		return Answer{}, notTheAPI(c.endpoint, "a chat completion", body)
	}
	var choice chatChoice
	if len(completion.Choices) > 0 {
		choice = completion.Choices[0]
	}
	if err := c.checkWhole(choice); err != nil {
		return Answer{}, err
	}
	return Answer{Text: choice.Message.Content, Usage: &hooklinev1.Usage{
		Model: c.model, InputTokens: completion.Usage.PromptTokens, OutputTokens: completion.Usage.CompletionTokens,
	}}, nil
}

// checkWhole gives up at once where the same prompt would most likely be paid for in vain again.
func (c *openAIChat) checkWhole(choice chatChoice) error {
	switch choice.FinishReason {
	case "length", "model_length":
		return fault.New(fault.Permanent, fault.BadAnswer,
			"the answer was cut short at the model's token limit; ask for less, or give the model a larger context")
	case "content_filter":
		return fault.New(fault.Permanent, fault.BadAnswer, "the provider's content filter withheld the answer")
	case "error", "abort", "insufficient_system_resource":
		return fault.New(fault.Retry, fault.BadAnswer, "the server broke off the answer (%s)", choice.FinishReason)
	}
	switch {
	case choice.Message.Refusal != "":
		return fault.New(fault.Permanent, fault.BadAnswer, "the model refused: %s", c.endpoint.Excerpt(choice.Message.Refusal))
	case len(choice.Message.ToolCalls) > 0:
		return fault.New(fault.Retry, fault.BadAnswer, "the model called a tool, but was offered none")
	case strings.TrimSpace(choice.Message.Content) == "":
		return fault.New(fault.Retry, fault.BadAnswer, "the model's answer is empty")
	}
	return nil
}
