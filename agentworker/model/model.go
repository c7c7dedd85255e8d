// Package model asks a language model for an answer. Each API is one file and one row of apis.
package model

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hookline/hookline/internal/outbound"
	"github.com/hookline/hookline/internal/secret"
	"github.com/hookline/hookline/internal/setting"
	hooklinev1 "github.com/hookline/hookline/proto/hookline/v1"
)

const (
	defaultAPI = "openai-chat"
	// Several times the longest answer that a model writes, reasoning included.
	maxReply = 8 << 20
)

var apis = map[string]api{
	"openai-chat": {baseURL: openAIBaseURL, dialect: openAIProblem, open: openOpenAIChat},
}

// api is a protocol that models are served over.
type api struct {
	// baseURL is the maker's own service, which needs a key.
	baseURL string
	dialect func(outbound.Reply) outbound.Problem
	open    func(Config, *outbound.Endpoint) (provider, error)
}

type provider interface {
	ask(ctx context.Context, request Request) (Answer, error)
	probe(ctx context.Context) error
}

// Config is one entry under `models`. Nothing is read from the environment.
type Config struct {
	// API is openai-chat by default.
	API string `yaml:"api"`
	// BaseURL is the API maker's own by default. A gateway's may hold a token.
	BaseURL secret.Value `yaml:"base_url"`
	// APIKey may be left out for a server that asks for none.
	APIKey secret.Value `yaml:"api_key"`
	// Model is the name that the server knows the model by.
	Model string `yaml:"model"`
}

// Request is one question.
type Request struct {
	// System is the operator's instructions, if any.
	System string
	Prompt string
}

// Answer is a whole answer: never empty, cut short or refused.
type Answer struct {
	Text  string
	Usage *hooklinev1.Usage
}

// Model is one model at one server. It is safe for concurrent use.
type Model struct {
	provider provider
	name     string
	host     string
}

// New checks cfg, and connects to nothing.
func New(cfg Config, client *outbound.Client) (*Model, error) {
	row, ok := apis[cmp.Or(cfg.API, defaultAPI)]
	if !ok {
		known := strings.Join(slices.Sorted(maps.Keys(apis)), ", ")
		return nil, setting.Errorf("api", "%q is not a model API; use one of: %s", cfg.API, known)
	}
	if cfg.Model == "" {
		return nil, setting.Errorf("model", "is missing; give the name that the server knows the model by")
	}
	if cfg.BaseURL.IsZero() {
		if cfg.APIKey.IsZero() {
			return nil, setting.Errorf("api_key", "is missing, and %s needs one; set it, or set base_url to your own server", row.baseURL)
		}
		cfg.BaseURL = secret.New(row.baseURL)
	}
	if err := outbound.CheckHeaderValue(cfg.APIKey); err != nil {
		return nil, setting.At(err, "api_key")
	}
	endpoint, err := client.Endpoint(cfg.BaseURL, outbound.Options{
		MaxReply: maxReply, Secrets: []secret.Value{cfg.APIKey}, Dialect: row.dialect,
	})
	if err != nil {
		return nil, setting.At(err, "base_url")
	}
	opened, err := row.open(cfg, endpoint)
	if err != nil {
		return nil, err
	}
	return &Model{provider: opened, name: cfg.Model, host: endpoint.Host()}, nil
}

// Ask makes one call, and never retries. It waits until the deadline of ctx, or
// [outbound.DefaultTimeout] without one. An error carries a verdict, unless it wraps that of ctx.
func (m *Model) Ask(ctx context.Context, request Request) (Answer, error) {
	return m.provider.ask(ctx, request)
}

// Probe checks the address and the key by listing the server's models. It spends no tokens.
func (m *Model) Probe(ctx context.Context) error { return m.provider.probe(ctx) }

// String names the model and its host, and holds no secret.
func (m *Model) String() string { return m.name + " at " + m.host }
