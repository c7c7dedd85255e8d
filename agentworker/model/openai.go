package model

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/tidwall/gjson"

	"github.com/hookline/hookline/internal/outbound"
)

// This file holds what OpenAI's two APIs share.

const openAIBaseURL = "https://api.openai.com/v1"

var openAIStrictRules = strictRules{allRequired: true, keywords: []string{
	"pattern", "format", "multipleOf", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minItems", "maxItems",
}}

type openAIFunction struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters"`
}

type openAISchema struct {
	Name   string          `json:"name"`
	Schema json.RawMessage `json:"schema"`
	Strict bool            `json:"strict"`
}

type openAIInputDetails struct {
	CachedTokens     int64 `json:"cached_tokens"`
	CacheWriteTokens int64 `json:"cache_write_tokens"`
}

func connectOpenAI(cfg Config, endpoint *outbound.Endpoint, header http.Header) transport {
	// openai.NewClient would add the OPENAI_* variables, and so send an ambient key to any base_url.
	client := &openai.Client{Options: []option.RequestOption{
		option.WithHTTPClient(endpoint),
		option.WithBaseURL(cfg.BaseURL.Reveal()),
		option.WithAPIKey(cfg.APIKey.Reveal()),
		option.WithMaxRetries(0),
	}}
	client.Options = append(client.Options, extras(endpoint, header, option.WithQueryAdd, option.WithHeader)...)
	return over(client.Execute)
}

// extras gives an SDK the configured headers, and the base's query, which it would drop. Gateways
// take an API version there.
func extras[Option any](endpoint *outbound.Endpoint, header http.Header, withQuery, withHeader func(key, value string) Option) []Option {
	var options []Option
	base := endpoint.URL()
	for key, values := range base.Query() {
		for _, value := range values {
			options = append(options, withQuery(key, value))
		}
	}
	for name := range header {
		options = append(options, withHeader(name, header.Get(name)))
	}
	return options
}

func over[Option any](execute func(ctx context.Context, method, path string, body, into any, options ...Option) error) transport {
	return func(ctx context.Context, method, path string, body []byte) (answered []byte, err error) {
		if body == nil {
			err = execute(ctx, method, path, nil, &answered)
		} else {
			err = execute(ctx, method, path, body, &answered)
		}
		return answered, err
	}
}

func fitOpenAI(schema json.RawMessage) fit {
	switch root := gjson.ParseBytes(schema); {
	case root.Get("type").Str != "object":
		return unfit
	case !root.Get("anyOf").Exists() && openAIStrictRules.admit(root):
		return strict
	}
	return loose
}

func (t Tool) openAIFunction() openAIFunction {
	return openAIFunction{Name: t.Name, Description: t.Description, Parameters: t.parameters()}
}

func (q question) openAISchema() openAISchema {
	return openAISchema{Name: schemaName, Schema: q.Schema, Strict: q.format == strict}
}

// toolChoice is empty without tools, since servers then refuse it.
func (q question) toolChoice() string {
	if q.NoMoreTools && len(q.Tools) > 0 {
		return "none"
	}
	return ""
}
