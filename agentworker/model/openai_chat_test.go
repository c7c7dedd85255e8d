package model_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/hookline/hookline/agentworker/model"
	"github.com/hookline/hookline/agentworker/model/modeltest"
	"github.com/hookline/hookline/internal/fault"
	"github.com/hookline/hookline/internal/fault/faulttest"
	"github.com/hookline/hookline/internal/secret"
)

var hello = model.Request{Prompt: "hello"}

func TestAskReturnsTextAndUsage(t *testing.T) {
	t.Parallel()
	server := modeltest.Start(t)
	request := model.Request{System: "Be brief.", Prompt: "disk < 5% \"é\"\n"}

	answer, err := open(t, server.Config()).Ask(t.Context(), request)
	if err != nil || answer.Text != "echo: "+request.Prompt {
		t.Fatalf("got %q, %v", answer.Text, err)
	}
	if u := answer.Usage; u.GetModel() != modeltest.Model || u.GetInputTokens() != 6 || u.GetOutputTokens() != 5 {
		t.Errorf("got usage %v", u)
	}
	if calls := server.Calls(); len(calls) != 1 || calls[0].System != request.System {
		t.Errorf("got calls %v", calls)
	}
}

func TestAskTakesASparseAnswer(t *testing.T) {
	t.Parallel()
	server := modeltest.Start(t)
	server.Script(modeltest.Answer{
		Header: http.Header{"Content-Type": {"text/plain"}},
		Body:   `{"error":null,"usage":null,"choices":[{"finish_reason":null,"message":{"content":"ok ` + "\xff" + `","tool_calls":[]}}]}`,
	})
	if answer, err := open(t, server.Config()).Ask(t.Context(), hello); err != nil || answer.Text != "ok \uFFFD" {
		t.Errorf("got %q, %v", answer.Text, err)
	}
}

func TestFailuresGetTheirVerdictsInOneCall(t *testing.T) {
	t.Parallel()
	body := func(status int, text string) modeltest.Answer { return modeltest.Answer{Status: status, Body: text} }
	choice := func(text string) modeltest.Answer { return body(200, `{"choices":[`+text+`]}`) }
	ended := func(reason string) modeltest.Answer { return modeltest.Answer{Text: "The cau", FinishReason: reason} }
	for name, test := range map[string]struct {
		answer  modeltest.Answer
		verdict fault.Verdict
		cause   fault.Cause
		phrase  string
	}{
		"throttled":     {modeltest.Failure(429, "rate_limit_exceeded", "Slow down"), fault.Wait, fault.Throttled, "Requests: Slow down"},
		"quota by code": {modeltest.Failure(429, "insufficient_quota", "Pay up"), fault.Hold, fault.Quota, "Pay up"},
		"quota by type": {body(429, `{"error":{"type":"insufficient_quota","code":"new"}}`), fault.Hold, fault.Quota, "429"},
		"overloaded":    {modeltest.Answer{Status: 503}, fault.Hold, fault.Unavailable, "503"},
		"proxy's page":  {body(502, "<h1>Bad\ngateway</h1>"), fault.Hold, fault.Unavailable, "<h1>Bad gateway</h1>"},
		"bad request":   {body(400, `{"error":"no such role"}`), fault.Permanent, fault.Rejected, "Request: no such role"},

		"overflow, OpenAI":    {modeltest.Failure(400, "context_length_exceeded", "Long"), fault.Permanent, fault.TooLarge, "Long"},
		"overflow, llama.cpp": {body(400, `{"error":{"code":400,"type":"exceed_context_size_error"}}`), fault.Permanent, fault.TooLarge, "400"},
		"overflow, vLLM":      {body(400, `{"message":"The maximum context length is 4096"}`), fault.Permanent, fault.TooLarge, "4096"},
		"above the allowance": {modeltest.Failure(429, "rate_limit_exceeded", "Request too large for m"), fault.Permanent, fault.TooLarge, "429"},

		"200 with a status":    {body(200, `{"error":{"code":402,"message":"No credit"}}`), fault.Hold, fault.Quota, "No credit"},
		"200 with a code":      {modeltest.Failure(200, "rate_limit_exceeded", "Slow"), fault.Wait, fault.Throttled, "with an error"},
		"200 with words":       {body(200, `{"error":"out of memory"}`), fault.Hold, fault.Unavailable, "out of memory"},
		"200 with a bad end":   {choice(`{"message":{"content":"The"},"error":{"code":502}}`), fault.Hold, fault.Unavailable, "502"},
		"200 from a web page":  {body(200, "<title>Sign in</title>"), fault.Hold, fault.Unavailable, "check base_url"},
		"200 from another API": {body(200, `{"ok":true}`), fault.Hold, fault.Unavailable, "check base_url"},

		"blank":      {modeltest.Answer{Text: " \n"}, fault.Retry, fault.BadAnswer, "empty"},
		"no choices": {choice(""), fault.Retry, fault.BadAnswer, "empty"},
		"broken off": {ended("abort"), fault.Retry, fault.BadAnswer, "broke off"},
		"tool call":  {choice(`{"message":{"content":"Let me look","tool_calls":[{"id":"1"}]}}`), fault.Retry, fault.BadAnswer, "tool"},
		"cut short":  {ended("length"), fault.Permanent, fault.BadAnswer, "cut short"},
		"filtered":   {ended("content_filter"), fault.Permanent, fault.BadAnswer, "content filter"},
		"refused":    {choice(`{"message":{"content":null,"refusal":"I cannot"}}`), fault.Permanent, fault.BadAnswer, "I cannot"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := modeltest.Start(t)
			server.Script(test.answer, modeltest.Answer{Text: "a retry would succeed"})
			_, err := open(t, server.Config()).Ask(t.Context(), hello)
			faulttest.Want(t, err, test.verdict, test.cause, test.phrase)
		})
	}
}

func TestRetryAfterReachesTheCaller(t *testing.T) {
	t.Parallel()
	server := modeltest.Start(t)
	server.Script(modeltest.Answer{Status: 429, Header: http.Header{"Retry-After-Ms": {"1500"}}}, modeltest.Answer{Text: "ok"})
	m := open(t, server.Config())

	_, err := m.Ask(t.Context(), hello)
	if got := faulttest.Want(t, err, fault.Wait, fault.Throttled); got != 1500*time.Millisecond {
		t.Errorf("got a pause of %s", got)
	}
	if _, err := m.Ask(t.Context(), hello); err != nil {
		t.Error(err)
	}
}

func TestWrongKeyHoldsAndIsNotQuoted(t *testing.T) {
	t.Parallel()
	cfg := modeltest.Start(t).Config()
	cfg.APIKey = secret.New("sk-MARKER")
	m := open(t, cfg)

	_, err := m.Ask(t.Context(), hello)
	faulttest.Want(t, err, fault.Hold, fault.Credentials, "provided: Bearer [secret]")
	faulttest.Want(t, m.Probe(t.Context()), fault.Hold, fault.Credentials, "provided: Bearer [secret]")
}

func TestUnknownModelHolds(t *testing.T) {
	t.Parallel()
	cfg := modeltest.Start(t).Config()
	cfg.Model = "gpt-typo"
	_, err := open(t, cfg).Ask(t.Context(), hello)
	faulttest.Want(t, err, fault.Hold, fault.Unavailable, "gpt-typo")
}

func TestCancelledCallWrapsTheContextsError(t *testing.T) {
	t.Parallel()
	server := modeltest.Start(t)
	ctx, cancel := context.WithCancel(t.Context())
	server.AnswerWith(func(modeltest.Call) modeltest.Answer {
		cancel()
		return modeltest.Answer{Delay: time.Hour}
	})
	if _, err := open(t, server.Config()).Ask(ctx, hello); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestProbeSpendsNothing(t *testing.T) {
	t.Parallel()
	server := modeltest.Start(t)
	cfg := server.Config()
	if err := open(t, cfg).Probe(t.Context()); err != nil || len(server.Calls()) > 0 {
		t.Errorf("got %v after %d calls", err, len(server.Calls()))
	}

	cfg.BaseURL = secret.New(strings.TrimSuffix(server.URL, "/v1"))
	faulttest.Want(t, open(t, cfg).Probe(t.Context()), fault.Hold, fault.Unavailable, "404")
}

// recordRequests starts a web server that is no model, and returns what it sees of a call and a probe.
func recordRequests(t *testing.T, basePath string) string {
	t.Helper()
	seen := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		seen <- fmt.Sprintln(r.Method, r.URL, r.Header)
	}))
	t.Cleanup(server.Close)
	m := open(t, model.Config{BaseURL: secret.New(server.URL + basePath), Model: "m"})

	_, err := m.Ask(t.Context(), hello)
	faulttest.Want(t, err, fault.Hold, fault.Unavailable, "check base_url")
	faulttest.Want(t, m.Probe(t.Context()), fault.Hold, fault.Unavailable, "check base_url")
	return <-seen + <-seen
}

func TestBaseURLKeepsItsPathAndQuery(t *testing.T) {
	t.Parallel()
	for basePath, want := range map[string]string{
		"":                         "POST /chat/completions ",
		"/v1/":                     "POST /v1/chat/completions ",
		"/openai/v1?api-version=1": "POST /openai/v1/chat/completions?api-version=1 ",
	} {
		if got := recordRequests(t, basePath); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s", basePath, got)
		}
	}
}

func TestAmbientVariablesAreIgnored(t *testing.T) {
	other := modeltest.Start(t)
	t.Setenv("OPENAI_BASE_URL", other.URL)
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Token: MARKER")
	for _, name := range []string{"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"} {
		t.Setenv(name, "MARKER")
	}
	if got := recordRequests(t, "/v1"); strings.Contains(got, "MARKER") || strings.Contains(got, "Authorization") {
		t.Errorf("the server saw %s", got)
	}
}
