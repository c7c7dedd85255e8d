package model_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/hookline/hookline/agentworker/model"
	"github.com/hookline/hookline/internal/outbound"
	"github.com/hookline/hookline/internal/secret"
	"github.com/hookline/hookline/internal/setting"
)

func open(t testing.TB, cfg model.Config) *model.Model {
	t.Helper()
	client := outbound.New()
	t.Cleanup(client.Close)
	m, err := model.New(cfg, client)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestBaseURLDefaultsToOpenAI(t *testing.T) {
	t.Parallel()
	m := open(t, model.Config{APIKey: secret.New("sk-unused"), Model: "gpt"})
	if got := m.String(); got != "gpt at api.openai.com" {
		t.Errorf("got %q", got)
	}
}

func TestBadConfigNamesItsKey(t *testing.T) {
	t.Parallel()
	local := secret.New("http://127.0.0.1/v1")
	for want, cfg := range map[string]model.Config{
		`api: "gemini" is not a model API; use one of: openai-chat`: {API: "gemini", BaseURL: local, Model: "m"},
		"model: is missing":                   {BaseURL: local},
		"api_key: is missing":                 {Model: "m"},
		"api_key: holds a line break":         {BaseURL: local, APIKey: secret.New("MARKER\n"), Model: "m"},
		"base_url: must begin with https://":  {BaseURL: secret.New("localhost:11434/MARKER"), Model: "m"},
		"base_url: ends in /chat/completions": {BaseURL: secret.New("http://127.0.0.1/MARKER/chat/completions/"), Model: "m"},
	} {
		_, err := model.New(cfg, outbound.New())
		if _, ok := errors.AsType[*setting.Error](err); !ok || !strings.HasPrefix(err.Error(), want) ||
			strings.Contains(err.Error(), "MARKER") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
