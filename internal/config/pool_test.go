package config_test

import (
	"maps"
	"regexp"
	"slices"
	"testing"

	"github.com/hookline/hookline/internal/config"
)

const pooled = `
models:
  default: {model: m, api_key: "${DEFAULT_KEY}"}
  large: {model: m, api_key: "${LARGE_KEY}"}
  spare: {model: m, api_key: "${SPARE_KEY}"}
  chatty: {model: m, api_key: "${CHAT_KEY}"}
  unnamed: {model: m, api_key: "${UNNAMED_KEY}"}
tools:
  code: {type: github, token: "${CODE_TOKEN}", repositories: [acme/shop]}
routes:
  alerts: {secret: "${ALERTS_SECRET}", model: large, fallback_model: spare, tools: [code], system: "${ALERTS_SYSTEM}"}
  triage: {prompt: "${TRIAGE_PROMPT}", fallback_model: spare}
  relay: {deliver_only: true, concurrency: "${SLOTS}"}
api:
  keys:
    chat: {key: "0123456789abcdef0123", model: chatty, system: "${CHAT_SYSTEM}"}
`

func TestAPoolNeedsOnlyWhatItsRoutesUse(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		pool        config.Pool
		needs, runs []string
	}{
		"no pool": {
			config.Pool{},
			[]string{"ALERTS_SYSTEM", "CHAT_KEY", "CHAT_SYSTEM", "CODE_TOKEN", "DEFAULT_KEY", "LARGE_KEY", "SLOTS", "SPARE_KEY", "TRIAGE_PROMPT", "UNNAMED_KEY"},
			[]string{"alerts", "triage", "relay", "api-chat", "subscribed"},
		},
		"one route": {
			config.Pool{Routes: []string{"alerts"}},
			[]string{"ALERTS_SYSTEM", "CODE_TOKEN", "LARGE_KEY", "SLOTS", "SPARE_KEY"},
			[]string{"alerts"},
		},
		"the rest": {
			config.Pool{ExceptRoutes: []string{"alerts", "api-chat"}},
			[]string{"DEFAULT_KEY", "SLOTS", "SPARE_KEY", "TRIAGE_PROMPT", "UNNAMED_KEY"},
			[]string{"triage", "relay", "subscribed"},
		},
		"the rest, where only subscribed routes have the default model": {
			config.Pool{ExceptRoutes: []string{"alerts", "triage", "api-chat"}},
			[]string{"DEFAULT_KEY", "SLOTS", "UNNAMED_KEY"},
			[]string{"relay", "subscribed"},
		},
		"an API key":         {config.Pool{Routes: []string{"api-chat"}}, []string{"CHAT_KEY", "CHAT_SYSTEM", "SLOTS"}, []string{"api-chat"}},
		"no model":           {config.Pool{Routes: []string{"relay"}}, []string{"SLOTS"}, []string{"relay"}},
		"a subscribed route": {config.Pool{Routes: []string{"subscribed"}}, []string{"DEFAULT_KEY", "SLOTS"}, []string{"subscribed"}},
	} {
		t.Run(name, func(t *testing.T) {
			variables := env{}
			opts := options(config.Needs{Worker: true}, variables)
			opts.Pool = c.pool
			_, err := config.Parse("hookline.yaml", []byte(pooled), t.TempDir(), opts)
			if err == nil {
				t.Fatal("the config loads with no variable set")
			}
			for _, unset := range regexp.MustCompile(`variable (\w+) is unset`).FindAllStringSubmatch(err.Error(), -1) {
				variables[unset[1]] = "1000"
			}
			if needs := slices.Sorted(maps.Keys(variables)); !slices.Equal(needs, c.needs) {
				t.Fatalf("it needs %v, want %v", needs, c.needs)
			}

			loaded := mustParse(t, pooled, opts)
			subscribed, err := loaded.BuildRoute("subscribed", config.RouteConfig{})
			if err != nil {
				t.Fatal(err)
			}
			var runs []string
			for _, route := range append(slices.Concat(loaded.Routes, loaded.API.Routes), subscribed) {
				if route.Agent != nil {
					runs = append(runs, route.Name)
				}
			}
			if !slices.Equal(runs, c.runs) {
				t.Errorf("it runs %v, want %v", runs, c.runs)
			}
		})
	}
}

func TestAPoolLeavesTheOtherRolesWhole(t *testing.T) {
	t.Parallel()
	opts := options(allRoles, env{"SLOTS": "4"})
	opts.Pool.Routes = []string{"relay"}
	_, err := config.Parse("hookline.yaml", []byte(pooled), t.TempDir(), opts)
	wantProblems(t, err, "11: routes.alerts.secret: the environment variable ALERTS_SECRET is unset")
}
